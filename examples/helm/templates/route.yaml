{{- if .Values.gateway.name }}
{{- $ownClient := or .Values.gateway.clientID .Values.gateway.clientSecret }}
{{- if $ownClient }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-iap
stringData:
  key: {{ required "Set gateway.clientSecret to the secret of IAP's OAuth client" .Values.gateway.clientSecret | quote }}
---
{{- end }}
# A Gateway ignores BackendConfigs, so here this turns IAP on.
apiVersion: networking.gke.io/v1
kind: GCPBackendPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  default:
    iap:
      enabled: true
      {{- if $ownClient }}
      clientID: {{ required "Set gateway.clientID to IAP's OAuth client" .Values.gateway.clientID | quote }}
      oauth2ClientSecret:
        name: {{ .Release.Name }}-iap
      {{- end }}
  targetRef:
    group: ""
    kind: Service
    name: {{ .Release.Name }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ .Release.Name }}
spec:
  parentRefs:
    - name: {{ .Values.gateway.name }}
      namespace: {{ .Values.gateway.namespace }}
  hostnames:
    - {{ .Values.host | quote }}
  rules:
    - backendRefs:
        - name: {{ .Release.Name }}
          port: 80
{{- end }}
