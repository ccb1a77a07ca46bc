apiVersion: krm-teardown.dev/v1alpha1
kind: ReleaseJanitor
metadata:
  name: janitor
  namespace: ops
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  schedule: "0 0 * * *"
  namespaces: [dev]
  rules:
    - {names: debug-keep, ttl: forever}
    - {names: "debug-*", ttl: 1h}
    - {selector: "stage in (preview, demo),!pinned", ttl: 90d}
  clusterRole: admin
