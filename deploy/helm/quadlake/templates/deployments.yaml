{{- if eq (empty .Values.tls.secret) (not .Values.tls.byMesh) }}
{{- fail "set either tls.secret, or tls.byMesh if a service mesh encrypts the pods' traffic" }}
{{- end }}
{{- $secret := required "set secret to a Secret with postgres-url, service-token and tokens" .Values.secret }}
{{- range $role := include "quadlake.roles" . | splitList " " }}
{{- $own := get $.Values $role }}
{{- $public := and (eq $role "query") (not $.Values.tls.byMesh) $.Values.tls.publicSecret }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "quadlake.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not ($own.autoscaling).enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "quadlake.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quadlake.selector" (list $ $role) | nindent 8 }}
        {{- with $.Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "quadlake.name" $ }}
      automountServiceAccountToken: false
      # Their variables would start with QUADLAKE_ too.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 15 }}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      {{- with pick $own "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "quadlake.selector" (list $ $role) | nindent 14 }}
      containers:
        - name: quadlake
          image: "{{ required "set image.repository" $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, {{ $role }}]
          env:
            {{- include "quadlake.environment" (list $ $role) | nindent 12 }}
          {{- with $.Values.storeSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: grpc, containerPort: {{ $.Values.port }} }
          {{- /* Kubernetes' gRPC probes cannot speak TLS. */}}
          {{- $check := dict "path" "/healthz" "port" "grpc" "scheme" ($.Values.tls.byMesh | ternary "HTTP" "HTTPS") | toJson }}
          startupProbe: { httpGet: {{ $check }}, periodSeconds: 2, failureThreshold: 90 }
          readinessProbe: { httpGet: {{ $check }}, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { httpGet: {{ $check }}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6 }
          lifecycle:
            # Keeps taking calls until Services and DNS have forgotten the pod.
            preStop:
              sleep: { seconds: 5 }
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: spill, mountPath: /tmp }
            - { name: tokens, mountPath: /etc/quadlake/tokens, readOnly: true }
            {{- if $.Values.tls.secret }}
            - { name: tls, mountPath: /etc/quadlake/tls, readOnly: true }
            {{- end }}
            {{- if $public }}
            - { name: public-tls, mountPath: /etc/quadlake/public-tls, readOnly: true }
            {{- end }}
      volumes:
        - name: spill
          emptyDir: { sizeLimit: {{ $.Values.spillSize }} }
        - name: tokens
          secret:
            secretName: {{ quote $secret }}
            defaultMode: 0440
            items: [{ key: tokens, path: tokens }]
        {{- with $.Values.tls.secret }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
        {{- with $public }}
        - name: public-tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
{{- end }}
