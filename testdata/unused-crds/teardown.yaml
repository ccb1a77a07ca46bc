apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: tenant-a}
  postDelete:
    - deleteUnusedCRDs: {}
