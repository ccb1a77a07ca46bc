apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: orders.shop.example.com
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: shop.example.com
  scope: Namespaced
  names: {kind: Order, plural: orders}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: refunds.shop.example.com
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: shop.example.com
  scope: Namespaced
  names: {kind: Refund, plural: refunds}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: depots.shop.example.com
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: shop.example.com
  scope: Cluster
  names: {kind: Depot, plural: depots}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
