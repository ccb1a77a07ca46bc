# Once the operator's pods are gone, frees the objects that users made for it. They stay.
apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: shop}
  postDelete:
    - waitAbsent:
        apiVersion: v1
        kind: Pod
        selector: {app.kubernetes.io/instance: $(release)}
        timeout: 2m
    - removeFinalizers:
        apiVersion: cassandra.datastax.com/v1beta1
        kind: CassandraDatacenter
        all: true
        finalizers: [finalizer.cassandra.datastax.com]
