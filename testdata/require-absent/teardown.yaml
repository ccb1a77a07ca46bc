apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: tenant-a}
  preDelete:
    - requireAbsent:
        apiVersion: cassandra.datastax.com/v1beta1
        kind: CassandraDatacenter
        all: true
    - delete:
        apiVersion: v1
        kind: Secret
        names: [$(release)-superuser]
