{{/* It leaves room for "-workloads". */}}
{{- define "slipway.name" -}}
{{ contains "slipway" .Release.Name | ternary .Release.Name (printf "%s-slipway" .Release.Name) | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "slipway.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "slipway.selector" -}}
app.kubernetes.io/name: slipway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "slipway.labels" -}}
{{ include "slipway.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* slipway.yaml: the values' settings over what the chart knows. */}}
{{- define "slipway.settings" -}}
{{- $given := deepCopy .Values.settings }}
{{- if $given.database }}
  {{- fail "settings.database would be kept in a ConfigMap. Put the address in the Secret that database.secret names." }}
{{- end }}
{{- range list "namespace" "kubeconfig" "context" }}
  {{- if dig "kubernetes" . "" $given }}
    {{- fail (printf "Remove settings.kubernetes.%s: the chart's roles hold only in the release's own namespace." .) }}
  {{- end }}
{{- end }}
{{- if and (gt (len ($given.hardware | default dict)) 1) (not $given.default_hardware) }}
  {{- fail "Set settings.default_hardware: Helm sorts the hardware classes by name, so the first may not be yours." }}
{{- end }}
{{- $known := dict
  "image" (include "slipway.image" .)
  "image_pull_policy" .Values.image.pullPolicy
  "image_pull_secrets" .Values.image.pullSecrets
  "installation" .Release.Name
  "service_account" (printf "%s-workloads" (include "slipway.name" .))
}}
{{- /* The names under which the cluster knows the Service. */}}
{{- $hosts := dig "server" "allowed_hosts" list $given }}
{{- range list "" (printf ".%s" .Release.Namespace) (printf ".%s.svc" .Release.Namespace) (printf ".%s.svc.cluster.local" .Release.Namespace) }}
  {{- $hosts = append $hosts (print (include "slipway.name" $) .) }}
{{- end }}
{{- toYaml (mergeOverwrite (dict "kubernetes" $known) $given (dict "server" (dict "allowed_hosts" $hosts))) }}
{{- end }}

{{/* The environment of the worker and the server. */}}
{{- define "slipway.env" -}}
{{- $temporal := .Values.temporal }}
{{- $plain := dict
  "SLIPWAY_HOME" "/tmp/slipway"
  "TEMPORAL_ADDRESS" $temporal.address
  "TEMPORAL_NAMESPACE" $temporal.namespace
  "TEMPORAL_TLS" (or $temporal.tls $temporal.apiKey.secret $temporal.caSecret $temporal.clientCertSecret $temporal.serverName | empty | ternary "" "true")
  "TEMPORAL_TLS_SERVER_NAME" $temporal.serverName
  "SLIPWAY_TEMPORAL_UI" $temporal.ui
}}
{{- if $temporal.caSecret }}
  {{- $_ := set $plain "TEMPORAL_TLS_SERVER_CA_CERT_PATH" "/etc/temporal/ca/ca.crt" }}
{{- end }}
{{- if $temporal.clientCertSecret }}
  {{- $_ := set $plain "TEMPORAL_TLS_CLIENT_CERT_PATH" "/etc/temporal/client/tls.crt" }}
  {{- $_ := set $plain "TEMPORAL_TLS_CLIENT_KEY_PATH" "/etc/temporal/client/tls.key" }}
{{- end }}
{{- range $name, $value := merge $plain (dig "kubernetes" "env" dict .Values.settings) }}
{{- if toString $value }}
{{- /* The kubelet would expand $(NAME), and a whole number may come out as 1e+06. */}}
- name: {{ $name | quote }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
- name: SLIPWAY_DATABASE_URL
  valueFrom: { secretKeyRef: { name: {{ .Values.database.secret | quote }}, key: {{ .Values.database.key | quote }} } }
{{- if $temporal.apiKey.secret }}
- name: TEMPORAL_API_KEY
  valueFrom: { secretKeyRef: { name: {{ $temporal.apiKey.secret | quote }}, key: {{ $temporal.apiKey.key | quote }} } }
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
