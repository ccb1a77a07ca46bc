# Stands for an operator's resource. No controller clears its finalizer.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-topic
  labels: {example.com/queue: {{ .Release.Name | quote }}}
  finalizers: [example.com/drain]
