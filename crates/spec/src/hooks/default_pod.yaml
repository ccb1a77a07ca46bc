image: docker.io/clastix/kubectl:v1.36.3
labels:
  sidecar.istio.io/inject: "false"
annotations:
  sidecar.istio.io/inject: "false"
  linkerd.io/inject: disabled
nodeSelector:
  kubernetes.io/os: linux
tolerations:
- {key: CriticalAddonsOnly, operator: Exists}
- {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000  # The image gives its user by name, and runAsNonRoot needs a number.
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {cpu: "1", memory: 512Mi}
