apiVersion: v1
name: krm-teardown
version: 0.2.0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: krm-teardown
      args: [render]
