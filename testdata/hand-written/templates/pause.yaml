{{- /* This hook has three faults, and `lint --fix --unsafe-fixes` mends them. */}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-pause
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "10"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 120
  template:
    spec:
      serviceAccountName: {{ .Release.Name }}-pause
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: pause
          image: docker.io/clastix/kubectl:v1.36
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          command:
            - /bin/sh
            - -c
            - |
              kubectl get --raw /apis/helm.toolkit.fluxcd.io >/dev/null || exit
              kubectl patch helmrelease
                {{ .Release.Name }}-dns
                {{ .Release.Name }}-mesh
                --type=merge -p '{"spec": {"suspend": true}}'
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-pause
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-pause
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
rules:
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, patch]
    resourceNames:
      - {{ .Release.Name }}-dns
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-pause
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-pause}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}-pause
    namespace: {{ .Release.Namespace }}
