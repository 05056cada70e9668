{{- $name := include "slipway.name" . }}
{{- $settings := include "slipway.settings" . }}
{{- $temporalFiles := dict "ca" .Values.temporal.caSecret "client" .Values.temporal.clientCertSecret }}
{{- range $role := list "worker" "server" }}
{{- $values := get $.Values $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $role }}
  labels: {{- include "slipway.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ $values.replicas }}
  {{- /* Two versions must not run together (test/upgrade), so pods overlap only if the image is known to stay. */}}
  {{- $running := lookup "apps/v1" "Deployment" $.Release.Namespace (printf "%s-%s" $name $role) }}
  {{- if and $running (eq (first $running.spec.template.spec.containers).image (include "slipway.image" $)) }}
  strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
  {{- else }}
  strategy: { type: Recreate }
  {{- end }}
  selector:
    matchLabels: {{- include "slipway.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels: {{- include "slipway.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
      # Settings are read at the start, so a change must replace the pods.
      annotations: {{- merge (dict "checksum/settings" (sha256sum $settings)) $values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}-{{ $role }}
      enableServiceLinks: false
      {{- /* The worker leaves within 3.5 s of SIGTERM (worker/main.ts). The server first waits 3 s, below. */}}
      terminationGracePeriodSeconds: {{ eq $role "worker" | ternary 5 10 }}
      securityContext:
        runAsNonRoot: true
        {{- range list "runAsUser" "runAsGroup" "fsGroup" }}
        {{ . }}: {{ dig "kubernetes" "user" 1000 $.Values.settings | int64 }}
        {{- end }}
        seccompProfile: { type: RuntimeDefault }
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: {{ $role }}
          image: {{ include "slipway.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          {{- if eq $role "worker" }}
          # /tmp outlives the container, and the file of an earlier start would pass the probe.
          command: [sh, -c, 'rm -f /tmp/ready && exec slipway "$@"', sh]
          args: [worker, --config, /etc/slipway/slipway.yaml, --ready-file, /tmp/ready]
          startupProbe: { exec: { command: [test, -e, /tmp/ready] }, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600 }
          {{- else }}
          args: [server, --config, /etc/slipway/slipway.yaml, --host, 0.0.0.0, --port, '7480']
          ports: [{ name: http, containerPort: 7480 }]
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600 }
          readinessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6 }
          # It answers until the Service has stopped sending to it.
          lifecycle: { preStop: { exec: { command: [sleep, '3'] } } }
          {{- end }}
          env: {{- include "slipway.env" $ | trim | nindent 12 }}
            {{- if eq $role "server" }}
            - name: SLIPWAY_ADMIN_KEY
              valueFrom: { secretKeyRef: { name: {{ $.Values.adminKey.secret | quote }}, key: {{ $.Values.adminKey.key | quote }} } }
            {{- end }}
          {{- with dig "kubernetes" "secret" "" $.Values.settings }}
          envFrom: [{ secretRef: { name: {{ quote . }} } }]
          {{- end }}
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: settings, mountPath: /etc/slipway, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            {{- range $folder, $secret := $temporalFiles }}
            {{- if $secret }}
            - { name: temporal-{{ $folder }}, mountPath: /etc/temporal/{{ $folder }}, readOnly: true }
            {{- end }}
            {{- end }}
            {{- with $.Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - { name: settings, configMap: { name: {{ $name }} } }
        - { name: scratch, emptyDir: {} }
        {{- range $folder, $secret := $temporalFiles }}
        {{- if $secret }}
        - { name: temporal-{{ $folder }}, secret: { secretName: {{ quote $secret }} } }
        {{- end }}
        {{- end }}
        {{- with $.Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
