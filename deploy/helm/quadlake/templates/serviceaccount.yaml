apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "quadlake.name" . }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
