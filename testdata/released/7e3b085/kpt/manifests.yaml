# Stands for the tenant's control plane.
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-control-plane
  namespace: tenant-a
data:
  version: "1.34"
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: demo-cilium
  namespace: tenant-a
  labels: {example.com/cluster: demo}
spec:
  interval: 5m
  chartRef: {kind: OCIRepository, name: cilium}
  kubeConfig:
    secretRef: {name: demo-kubeconfig}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: demo-csi
  namespace: tenant-a
  labels: {example.com/cluster: demo}
spec:
  interval: 5m
  chartRef: {kind: OCIRepository, name: csi}
  kubeConfig:
    secretRef: {name: demo-kubeconfig}
  dependsOn:
    - name: demo-cilium
