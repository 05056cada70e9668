apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "slipway.name" . }}
  labels: {{- include "slipway.labels" . | nindent 4 }}
data:
  slipway.yaml: | {{- include "slipway.settings" . | nindent 4 }}
