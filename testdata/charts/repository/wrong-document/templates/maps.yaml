apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-first
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation
data:
  sample: |
    {{- .Files.Get "sample.txt" | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-second
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  sample: |
    seat0: free
    seat1: free
    seat2: free
    seat3: free
    seat4: free
    seat5: free
    seat6: free
    seat7: free
    seat8: free
    seat9: free
    seat10: free
    seat11: free
    seat12: free
    seat13: free
    seat14: free
    seat15: free
    seat16: free
    seat17: free
    seat18: free
    seat19: free
    seat20: free
    seat21: free
    seat22: free
    seat23: free
    seat24: free
    seat25: free
    seat26: free
    seat27: free
    seat28: free
    seat29: free
