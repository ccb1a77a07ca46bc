# Removes the label and the annotation that the release's agent left on nodes.
apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: shop}
  postDelete:
    - patch:
        apiVersion: v1
        kind: Node
        selector: {example.com/agent: $(namespace).$(release)}
        merge:
          metadata:
            labels: {example.com/agent: null}
            annotations: {example.com/agent-version: null}
