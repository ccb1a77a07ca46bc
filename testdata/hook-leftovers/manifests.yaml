apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-setup
  namespace: tenant-a
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: demo-setup-tenant-a
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: v1
kind: Secret
metadata:
  name: demo-bootstrap
  namespace: tenant-a
  annotations: {helm.sh/hook: pre-install}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-migration
  namespace: tenant-a
  annotations: {helm.sh/hook: post-upgrade}
---
# Stays: it is annotated keep.
apiVersion: v1
kind: Secret
metadata:
  name: demo-encryption-key
  namespace: tenant-a
  annotations: {helm.sh/hook: pre-install, helm.sh/resource-policy: keep}
---
# Stays: it holds data.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: demo-data
  namespace: tenant-a
  annotations: {helm.sh/hook: pre-install}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
