{{- with .Values.releases.keys }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: release-keys
  namespace: {{ $.Release.Namespace | quote }}
data:
  {{- range $index, $key := . }}
  key-{{ add1 $index }}.pub: {{ quote $key }}
  {{- end }}
{{- end }}
