# Removes the copies of a Secret that the release's controller made in other namespaces.
apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: shop}
  postDelete:
    - delete:
        apiVersion: v1
        kind: Secret
        allNamespaces: true
        annotations: {example.com/copied-from: $(namespace)/$(release)}
