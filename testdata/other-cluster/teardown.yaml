apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: tenant-a}
  preDelete:
    - delete:
        apiVersion: v1
        kind: Service
        namespace: default
        all: true
        where: {spec.type: LoadBalancer}
        cluster: {secret: $(release)-kubeconfig, key: value}
        timeout: 2m
