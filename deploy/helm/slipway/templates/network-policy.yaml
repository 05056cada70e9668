{{- if .Values.networkPolicy.enabled }}
{{- $installation := (include "slipway.settings" . | fromYaml).kubernetes.installation | quote }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "slipway.name" . }}-models
  labels: {{- include "slipway.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: { slipway/installation: {{ $installation }}, slipway/role: model }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8080 }]
      from:
        - podSelector:
            matchLabels: {{- include "slipway.selector" . | nindent 14 }}
        # The load generator is a job.
        - podSelector:
            matchLabels: { slipway/installation: {{ $installation }}, slipway/role: job }
        {{- with .Values.networkPolicy.alsoFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
