apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: tenant-a}
  preDelete:
    - suspendHelmReleases:
        names: [$(release)-cilium, $(release)-csi]
    - deleteHelmReleases:
        selector: {example.com/cluster: $(release)}
        timeout: 2m
  postDelete:
    - deleteDataVolumes:
        selector: {cluster.x-k8s.io/cluster-name: $(release)}
