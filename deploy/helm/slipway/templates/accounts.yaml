{{- range $role := list "worker" "server" "workloads" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "slipway.name" $ }}-{{ $role }}
  labels: {{- include "slipway.labels" $ | nindent 4 }}
  {{- with (get $.Values $role).serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- /* Jobs and models have no role, and no token. */}}
automountServiceAccountToken: {{ ne $role "workloads" }}
{{- end }}
