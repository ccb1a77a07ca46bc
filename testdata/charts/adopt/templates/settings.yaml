apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shop.fullname" . }}
