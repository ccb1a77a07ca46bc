# Cleans up in a cluster that may be gone, and does not wait for a slow load balancer.
apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: shop}
  preDelete:
    - delete:
        apiVersion: v1
        kind: ConfigMap
        names: [registration]
        cluster: {secret: $(release)-kubeconfig, key: value}
        timeout: 10s
        onError: continue
    - delete:
        apiVersion: v1
        kind: Service
        selector: {app.kubernetes.io/instance: $(release)}
        wait: false
