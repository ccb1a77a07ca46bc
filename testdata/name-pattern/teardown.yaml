# Removes a StatefulSet's claims by their names, and the ACME solvers for the release's host.
apiVersion: krm-teardown.dev/v1alpha1
kind: Teardown
metadata:
  name: teardown
  annotations: {config.kubernetes.io/local-config: "true"}
spec:
  release: {name: demo, namespace: shop}
  postDelete:
    - delete:
        apiVersion: v1
        kind: PersistentVolumeClaim
        namePattern: data-$(release)-[0-9]+
    - delete:
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        selector: {acme.cert-manager.io/http01-solver: "true"}
        where:
          spec.rules[0].host: $(release).example.com
