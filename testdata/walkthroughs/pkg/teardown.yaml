apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: blog, namespace: $(inputNamespace)}
  appliedBy: kubectl
  postDelete:
    - delete:
        apiVersion: v1
        kind: Secret
        selector: {example.com/made-by: $(release)}
