# Values of `teardown`, for comparing the chart's checks with the API server's.

accepted:
- {}
- labels: {example.com/team: a.b_c-D, empty: "", number: 12000000, flag: true}
  annotations: {Example.COM/Note: "any text\n{{ }}", controller.kubernetes.io/pod-deletion-cost: -5}
  nodeSelector: {node-role.kubernetes.io/control-plane: "", kubernetes.io/os: null}
- {image: {registry: "[::1]:5000", tag: 7, pullPolicy: Never}, imagePullSecrets: [a, {name: a}, Not_A_Name, ""]}
- tolerations:
  - {operator: Exists}
  - {operator: Exists}
  - {key: a, operator: "", value: "", effect: "", tolerationSeconds: null}
  - {key: a/b, operator: Equal, value: c, effect: NoExecute, tolerationSeconds: -1}
- resources: {requests: {cpu: 0.1, memory: 1Gi, ephemeral-storage: 1e3}, limits: {cpu: 100m, memory: 1073741824, ephemeral-storage: 1k}}
- resources: {requests: {cpu: "+.5", memory: 1G, example.com/gpu: 2000m}, limits: {cpu: "1.", memory: 1Gi, example.com/gpu: 2}}
- resources: {requests: {cpu: 0, memory: "12E3"}, limits: {memory: 1E, hugepages-2Mi: 4Mi}, claims: []}
- securityContext:
    runAsUser: 1000660000
    runAsGroup: 0
    fsGroup: 2147483647
    fsGroupChangePolicy: OnRootMismatch
    supplementalGroups: [0, 0, 1000660000]
    supplementalGroupsPolicy: Strict
    seLinuxChangePolicy: Recursive
    seLinuxOptions: {level: "s0:c1,c2"}
    seccompProfile: {type: Localhost, localhostProfile: profiles/a..b.json}
    appArmorProfile: {type: Localhost, localhostProfile: own}
    sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}, {name: kernel/shm_rmid_forced}]
    windowsOptions: {runAsUserName: someone, hostProcess: false}
- containerSecurityContext: {capabilities: {add: [SYS_ADMIN]}, privileged: false, procMount: Default, seccompProfile: {type: Unconfined}}
- containerSecurityContext: {capabilities: {add: [CAP_SYS_ADMIN]}, allowPrivilegeEscalation: null, runAsUser: 0, runAsNonRoot: false}
- affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - {}
        - matchExpressions: [{key: a, operator: In, values: [""]}, {key: a, operator: Exists, values: []}, {key: b, operator: Gt, values: ["1"]}]
          matchFields: [{key: metadata.name, operator: NotIn, values: [node]}]
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {}}
      - {weight: 100, preference: {matchExpressions: [{key: a, operator: In, values: [any text]}]}}
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: zone, labelSelector: {}, namespaceSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [b]}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 50
        podAffinityTerm: {topologyKey: kubernetes.io/hostname, namespaces: [a], labelSelector: {matchLabels: {a: ""}}}

# Each with words of the render's error.
refused:
- [{image: " a"}, 'teardown.image " a" is not valid']
- [{imagePullPolicy: always}, Always or IfNotPresent or Never]
- [{imagePullSecrets: [{name: a, namespace: b}]}, "teardown.imagePullSecrets[0].namespace is not a known value"]
- [{imagePullSecrets: a}, teardown.imagePullSecrets must be a list]
- [{priorityClassName: High}, teardown.priorityClassName]
- [{serviceAccountName: a_b}, 'teardown.serviceAccountName "a_b" is not valid']
- [{labels: {a: b c}}, teardown.labels.a]
- [{labels: {a: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}}, up to 63]
- [{labels: {Example.com/a: b}}, 'teardown.labels key "Example.com/a"']
- [{labels: {app: {kubernetes: a}}}, teardown.labels.app must be a string]
- [{labels: {job-name: a}}, is set by Kubernetes]
- [{annotations: {a/b/c: d}}, teardown.annotations key]
- [{annotations: {controller.kubernetes.io/pod-deletion-cost: high}}, a whole number]
- [{annotations: {kubernetes.io/config.mirror: a}}, is set by Kubernetes]
- [{nodeSelector: {a: "-"}}, teardown.nodeSelector.a]
- [{nodeSelector: [a]}, teardown.nodeSelector must be a map]
- [{tolerations: [{}]}, "teardown.tolerations[0] needs a key"]
- [{tolerations: [{key: a, operator: exists}]}, "teardown.tolerations[0].operator"]
- [{tolerations: [{key: a, operator: Gt, value: "1"}]}, Equal or Exists]
- [{tolerations: [{key: a, operator: Exists, value: b}]}, takes no value]
- [{tolerations: [{key: a, value: true}]}, put true in quotes]
- [{tolerations: [{key: a, effect: Never}]}, effect]
- [{tolerations: [{key: a, tolerationSeconds: 0}]}, must be NoExecute]
- [{resources: {request: {cpu: 1}}}, teardown.resources.request is not a known value]
- [{resources: {claims: [{name: a}]}}, teardown.resources cannot have claims]
- [{resources: {limits: {memory: 1GB}}}, teardown.resources.limits.memory]
- [{resources: {limits: {cpu: -1}}}, not negative]
- [{resources: {limits: {gpu: 1}}}, 'teardown.resources.limits key "gpu"']
- [{resources: {requests: {memory: 1Gi}, limits: {memory: 1G}}}, above the limit]
- [{resources: {requests: {cpu: 1001m}, limits: {cpu: 1}}}, above the limit]
- [{resources: {requests: {example.com/gpu: 1}}}, equals the request]
- [{resources: {limits: {example.com/gpu: 0.5}}}, a whole number]
- [{resources: {limits: {hugepages-2Mi: 2Mi}}}, needs cpu or memory]
- [{resources: {limits: {cpu: 1, hugepages-2Mi: 3Mi}}}, whole pages]
- [{securityContext: {readOnlyRootFilesystem: true}}, teardown.securityContext.readOnlyRootFilesystem belongs in containerSecurityContext]
- [{securityContext: {enabled: true}}, teardown.securityContext.enabled is not a known value]
- [{securityContext: {runAsUser: "1000"}}, without quotes]
- [{securityContext: {runAsUser: 2147483648}}, from 0 to 2147483647]
- [{securityContext: {fsGroup: 1.5}}, a whole number]
- [{securityContext: {supplementalGroups: [-1]}}, "supplementalGroups[0]"]
- [{securityContext: {runAsNonRoot: "true"}}, true or false]
- [{securityContext: {seccompProfile: {type: Localhost}}}, needs a localhostProfile]
- [{securityContext: {seccompProfile: {localhostProfile: a}}}, seccompProfile.type is missing]
- [{securityContext: {seccompProfile: {type: Localhost, localhostProfile: ../a}}}, a relative path]
- [{securityContext: {appArmorProfile: {type: Unconfined, localhostProfile: a}}}, must be Localhost]
- [{securityContext: {sysctls: [{name: a, value: "1"}, {name: a, value: "2"}]}}, is given twice]
- [{securityContext: {windowsOptions: {hostProcess: true}}}, hostProcess]
- [{containerSecurityContext: {fsGroup: 1}}, belongs in securityContext]
- [{containerSecurityContext: {privileged: true}}, teardown.containerSecurityContext.privileged needs allowPrivilegeEscalation]
- [{containerSecurityContext: {capabilities: {add: [CAP_SYS_ADMIN]}}}, needs allowPrivilegeEscalation]
- [{containerSecurityContext: {capabilities: {drop: ALL}}}, capabilities.drop must be a list]
- [{containerSecurityContext: {procMount: Unmasked}}, procMount]
- [{affinity: {nodeAffinity: {required: {a: b}}}}, teardown.affinity.nodeAffinity.required is not a known value]
- [{affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 0}]}}}, from 1 to 100]
- [{affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}}, podAffinityTerm is missing]

# The same, for a term of a required node affinity.
refusedNodeTerms:
- [{matchExpressions: [{key: a, operator: In}]}, "nodeSelectorTerms[0].matchExpressions[0] needs values"]
- [{matchExpressions: [{key: a, operator: Exists, values: [b]}]}, takes no values]
- [{matchExpressions: [{key: a, operator: Lt, values: ["1", "2"]}]}, exactly one value]
- [{matchExpressions: [{key: a, operator: In, values: [b c]}]}, "values[0]"]
- [{matchFields: [{key: spec.a, operator: In, values: [b]}]}, metadata.name]
- [{matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}, exactly one value]

# The same, for a term of a required pod affinity.
refusedPodTerms:
- [{topologyKey: "", labelSelector: {}}, topologyKey is missing]
- [{topologyKey: a, namespaces: [a.b]}, the name of a namespace]
- [{topologyKey: a, labelSelector: {app: b}}, labelSelector.app is not a known value]
- [{topologyKey: a, labelSelector: {matchExpressions: [{key: a, operator: Gt, values: ["1"]}]}}, operator]
- [{topologyKey: a, matchLabelKeys: [a]}, needs a labelSelector]
- [{topologyKey: a, labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [a]}, has a in matchLabelKeys]
- [{topologyKey: a, labelSelector: {matchLabels: {job-name: a}}, matchLabelKeys: [job-name]}, has job-name in matchLabelKeys]
