# Stops the controller that would make its webhook configuration again, and then deletes that.
apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: shop}
  preDelete:
    - scale:
        apiVersion: apps/v1
        kind: Deployment
        names: [$(release)-controller]
        replicas: 0
    - delete:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        names: [$(namespace)-$(release)]
