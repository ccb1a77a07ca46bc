namespace: production
resources: [../base]
transformers: [../teardown]
