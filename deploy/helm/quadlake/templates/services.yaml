{{- range $role := include "quadlake.roles" . | splitList " " }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "quadlake.metadata" (list $ $role) | nindent 2 }}
  {{- if eq $role "query" }}
  annotations: {{ toJson $.Values.query.service.annotations }}
  {{- end }}
spec:
  {{- if eq $role "query" }}
  type: {{ $.Values.query.service.type }}
  {{- else if eq $role "worker" }}
  # Headless: its name resolves to each worker that is ready.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "quadlake.selector" (list $ $role) | nindent 4 }}
  ports:
    - name: grpc
      port: {{ $.Values.port }}
      targetPort: grpc
      appProtocol: {{ $.Values.tls.byMesh | ternary "grpc" "tls" }}
{{- end }}
