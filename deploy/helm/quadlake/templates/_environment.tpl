{{/* A role's variables. Takes (list $ ROLE). */}}
{{- define "quadlake.environment" -}}
{{- $top := first . }}
{{- $role := last . }}
{{- $values := $top.Values }}
{{- $env := dict
  "QUADLAKE_LISTEN" (printf "%s:%v" $values.listenHost $values.port)
  "QUADLAKE_WAREHOUSE" (required "set warehouse, such as s3://BUCKET/PREFIX" $values.warehouse)
  "QUADLAKE_TOKENS_FILE" "/etc/quadlake/tokens/tokens"
  "QUADLAKE_DRAIN_TIME" (printf "%vs" $values.drainSeconds)
  "QUADLAKE_LOG_FORMAT" "json"
}}
{{- with $values.otlpEndpoint }}
  {{- $_ := set $env "OTEL_EXPORTER_OTLP_ENDPOINT" . }}
{{- end }}

{{- if $values.tls.byMesh }}
  {{- $_ := set $env "QUADLAKE_TLS_BY_MESH" "true" }}
{{- else }}
  {{- $served := and (eq $role "query") (not (empty $values.tls.publicSecret)) | ternary "public-tls" "tls" }}
  {{- $_ := set $env "QUADLAKE_TLS_CERT" (printf "/etc/quadlake/%s/tls.crt" $served) }}
  {{- $_ := set $env "QUADLAKE_TLS_KEY" (printf "/etc/quadlake/%s/tls.key" $served) }}
  {{- $_ := set $env "QUADLAKE_TLS_CA" "/etc/quadlake/tls/ca.crt" }}
  {{- $_ := set $env "QUADLAKE_TLS_CLIENT_CERT" "/etc/quadlake/tls/tls.crt" }}
  {{- $_ := set $env "QUADLAKE_TLS_CLIENT_KEY" "/etc/quadlake/tls/tls.key" }}
  {{- if ne $role "query" }}
    {{- $_ := set $env "QUADLAKE_TLS_CLIENT_CA" "/etc/quadlake/tls/ca.crt" }}
  {{- end }}
{{- end }}

{{- if has $role (list "ingest" "query") }}
  {{- $_ := set $env "QUADLAKE_CATALOG" (include "quadlake.url" (list $top "catalog")) }}
{{- end }}
{{- if and (eq $role "ingest") $values.ingest.allowSource }}
  {{- $_ := set $env "QUADLAKE_ALLOW_SOURCE" (join "," $values.ingest.allowSource) }}
{{- end }}
{{- if eq $role "query" }}
  {{- $_ := set $env "QUADLAKE_INGEST" (include "quadlake.url" (list $top "ingest")) }}
  {{- if $values.worker.enabled }}
    {{- $_ := set $env "QUADLAKE_WORKERS" (include "quadlake.url" (list $top "worker")) }}
  {{- end }}
{{- end -}}

- name: POD_IP
  valueFrom:
    fieldRef: { fieldPath: status.podIP }
- name: QUADLAKE_TOKEN
  valueFrom:
    secretKeyRef: { name: {{ $values.secret | quote }}, key: service-token }
{{- if eq $role "catalog" }}
- name: QUADLAKE_CATALOG
  valueFrom:
    secretKeyRef: { name: {{ $values.secret | quote }}, key: postgres-url }
{{- end }}
{{- range $name, $value := mergeOverwrite $env $values.env ((get $values $role).env | default dict) }}
- name: {{ $name | quote }}
  value: {{ $value | quote }}
{{- end }}
{{- end -}}
