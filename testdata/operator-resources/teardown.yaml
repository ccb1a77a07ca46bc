apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: tenant-a}
  preDelete:
    # Before Helm removes the operator that clears their finalizers.
    - delete:
        apiVersion: cassandra.datastax.com/v1beta1
        kind: CassandraDatacenter
        selector: {app.kubernetes.io/instance: $(release)}
