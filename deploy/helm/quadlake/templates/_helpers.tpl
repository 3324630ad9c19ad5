{{/* The start of every object's name, short enough to take a role after it. */}}
{{- define "quadlake.name" -}}
{{- $name := contains "quadlake" .Release.Name | ternary .Release.Name (printf "%s-quadlake" .Release.Name) -}}
{{- $name | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{/* The roles that run, separated by spaces. */}}
{{- define "quadlake.roles" -}}
catalog ingest query{{ if .Values.worker.enabled }} worker{{ end }}
{{- end -}}

{{/* These three take (list $ ROLE). */}}
{{- define "quadlake.selector" -}}
app.kubernetes.io/name: quadlake
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "quadlake.metadata" -}}
{{- $top := first . -}}
name: {{ include "quadlake.name" $top }}-{{ last . }}
labels:
  {{- include "quadlake.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $top.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $top.Release.Service }}
{{- end -}}

{{- define "quadlake.url" -}}
{{- $top := first . -}}
{{- eq (last .) "worker" | ternary "dns" "grpc" }}{{ if not $top.Values.tls.byMesh }}+tls{{ end -}}
://{{ include "quadlake.name" $top }}-{{ last . }}.{{ $top.Release.Namespace }}.svc:{{ $top.Values.port }}
{{- end -}}
