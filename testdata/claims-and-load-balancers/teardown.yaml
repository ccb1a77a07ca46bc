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
        selector: {app.kubernetes.io/instance: $(release)}
        where: {spec.type: LoadBalancer}
  postDelete:
    # After Helm has removed the StatefulSet, whose pods hold the claims.
    - delete:
        apiVersion: v1
        kind: PersistentVolumeClaim
        selector: {app.kubernetes.io/instance: $(release)}
