apiVersion: v1
kind: Service
metadata:
  name: {{ include "slipway.name" . }}
  labels: {{- include "slipway.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "slipway.selector" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports: [{ name: http, port: {{ .Values.service.port }}, targetPort: http }]
