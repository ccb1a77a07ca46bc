{{- if .Values.cleanup.enabled }}
{{- $tlsSecret := .Values.tls.secret | default (printf "%s-tls" .Release.Name) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "shop.fullname" . }}-cleanup
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "shop.fullname" . }}-cleanup
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, secrets, services]
    verbs: [get, list, watch, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "shop.fullname" . }}-cleanup
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "shop.fullname" . }}-cleanup
subjects:
  - kind: ServiceAccount
    name: {{ include "shop.fullname" . }}-cleanup
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "shop.fullname" . }}-cleanup
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        example.com/may-reach-api: "true"
    spec:
      serviceAccountName: {{ include "shop.fullname" . }}-cleanup
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      {{- with .Values.cleanup.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: cleanup
          image: "{{ .Values.cleanup.image.repository }}:{{ .Values.cleanup.image.tag }}"
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          env:
            - name: RELEASE
              value: {{ .Release.Name | quote }}
          command:
            - /bin/sh
            - -c
            - |
              kubectl delete secret {{ $tlsSecret }} {{ include "shop.fullname" . }}-token --ignore-not-found || true
              kubectl delete configmap -l app.kubernetes.io/instance=$RELEASE --timeout=30s
              {{- if .Values.cleanup.claims }}
              kubectl get pvc -o name | grep -E "/data-$RELEASE-[0-9]+$" | xargs -r kubectl delete
              {{- end }}
              for name in $(kubectl get services -o jsonpath='{.items[?(@.spec.type=="NodePort")].metadata.name}'); do
                kubectl label service "$name" example.com/shop-
              done
{{- end }}
