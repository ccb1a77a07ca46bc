## The delete hooks that `krm-teardown chart` generates. Uncomment what you need; as shown, nothing changes.
# teardown:
#   # false leaves the hooks out of the release.
#   enabled: true
#   # true has Helm print the Jobs' logs. Leave it off under Flux.
#   printLogs: false
#   # An image with kubectl and a shell: a string, or a map of registry, repository, tag, digest and pullPolicy.
#   image: ""
#   imagePullSecrets: []
#   podLabels: {}
#   podAnnotations: {}
#   nodeSelector: {}
#   tolerations: []
#   affinity: {}
#   resources: {}
#   # For the pod, and for its container.
#   securityContext: {}
#   containerSecurityContext: {}
#   priorityClassName: ""
#   # An existing ServiceAccount to run as. No RBAC objects are then created.
#   serviceAccountName: ""
