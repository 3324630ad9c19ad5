{{- if .Values.networkPolicy.enabled }}
{{- $callers := dict "catalog" (list "ingest" "query") "ingest" (list "query") "worker" (list "query" "worker") "query" (list) }}
{{- range $role := include "quadlake.roles" . | splitList " " }}
{{- $peers := $.Values.networkPolicy.monitoring | default list }}
{{- if eq $role "query" }}
  {{- $peers = concat $peers ($.Values.networkPolicy.clients | default list) }}
{{- end }}
{{- range get $callers $role }}
  {{- $labels := include "quadlake.selector" (list $ .) | fromYaml }}
  {{- $peers = append $peers (dict "podSelector" (dict "matchLabels" $labels)) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "quadlake.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "quadlake.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would let everyone in. */}}
  {{- with $peers }}
  ingress:
    - ports: [{ port: {{ $.Values.port }} }]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
{{- end }}
