apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: tenant-a}
  preDelete:
    - purgeFlux:
        cluster: {secret: $(release)-kubeconfig, key: value}
        timeout: 2m
    - drainVolumes:
        cluster: {secret: $(release)-kubeconfig, key: value}
