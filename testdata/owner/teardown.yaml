apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: tenant-a}
  owner:
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    name: $(release)
  preDelete:
    - deleteHelmReleases:
        selector: {example.com/cluster: $(release)}
  postDelete:
    - delete:
        apiVersion: v1
        kind: PersistentVolumeClaim
        selector: {app.kubernetes.io/instance: $(release)}
