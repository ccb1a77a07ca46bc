# Stands for an application that makes Secrets while it runs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: wiki
