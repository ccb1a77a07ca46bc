resources: [teardown.yaml]
