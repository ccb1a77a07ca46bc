# Deletes the data only if the chart's user asks for that.
apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  globals: true
  lock: [serviceAccountName]
  preDelete:
    - delete:
        unless: $(values.tls.external)
        apiVersion: v1
        kind: Secret
        names: [$(include shop.tlsSecret)]
  postDelete:
    - delete:
        when: $(values.persistence.deleteOnUninstall)
        apiVersion: v1
        kind: PersistentVolumeClaim
        selector: {example.com/store: $(values.persistence.store)}
