apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations:
    config.kubernetes.io/local-config: "true"
    config.kubernetes.io/function: |
      exec: {path: krm-teardown}
spec:
  release: {name: shop, namespace: shop}
  appliedBy: argocd
  postDelete:
  - deleteHookLeftovers: {}
  - delete: {apiVersion: v1, kind: Secret, selector: {app: $(release)}}
