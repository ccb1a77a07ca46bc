cleanup:
  enabled: true
  claims: true
  image: {repository: docker.io/clastix/kubectl, tag: v1.36.3}
  tolerations: [{key: example.com/storage, operator: Exists}]
tls: {secret: ""}
