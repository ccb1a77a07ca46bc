namespace: staging
resources: [../base]
transformers: [../teardown]
