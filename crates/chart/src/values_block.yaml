## The delete hooks that `krm-teardown chart` generates. Uncomment what you need; as shown, nothing changes.
# teardown:
#   # false leaves the hooks out of the release.
#   enabled: true
#   # Under Flux or Argo CD: the namespace of the HelmRelease or Application, such as flux-system or argocd.
#   ownerNamespace: ""
#   # "run" takes an uninstall for meant if the Jobs cannot tell, as in a remote cluster.
#   whenUnsure: ""
#   # true has the Helm CLI print the Jobs' logs.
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
