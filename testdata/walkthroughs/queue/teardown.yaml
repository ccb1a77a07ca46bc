apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  preDelete:
    - delete:
        apiVersion: v1
        kind: ConfigMap
        selector: {example.com/queue: $(release)}
        timeout: 10s
