apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations:
    config.kubernetes.io/function: "exec: {path: krm-teardown}"
spec:
  release: {name: wiki, namespace: $(inputNamespace)}
  appliedBy: argocd
  postDelete:
    - delete: {apiVersion: v1, kind: Secret, selector: {example.com/made-by: $(release)}}
