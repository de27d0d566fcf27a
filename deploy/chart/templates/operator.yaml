{{- if .Capabilities.APIVersions.Has "config.openshift.io/v1/ClusterVersion" }}
  {{- fail "this cluster has OpenShift's ClusterVersion; OKD needs nothing installed, and `refit install` handles the rest" }}
{{- end }}
{{- $flags := join " " .Values.flags }}
{{- if and (contains "--backup-to" $flags) (not (regexMatch "--backup-to[= ]s3://" $flags)) }}
  {{- fail "a pod has no lasting folder; give --backup-to an s3:// address" }}
{{- end }}
{{- if regexMatch "(^| )(-[iK]|--(inventory|releases|config|kubeadm-config|kubeconfig|machines-kubeconfig|machines-context|node-binary|ask-become-pass)([= ]|$))" $flags }}
  {{- fail "a pod has neither your files nor your terminal; take that out of `flags`" }}
{{- end }}
{{- range $flag, $start := dict "--artifacts" "https?://" "--encrypt-to" "(age1|ssh-)" "--prometheus-token" "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
  {{- if ne (len (regexFindAll (printf "%s[= ]" $flag) $flags -1)) (len (regexFindAll (printf "%s[= ]%s" $flag $start) $flags -1)) }}
    {{- fail (printf "a pod has none of your files; the value of %s must begin with %s" $flag $start) }}
  {{- end }}
{{- end }}
{{- range .Values.flags }}
  {{- if or (hasPrefix "--notify" .) (regexMatch "://.*[@?]" .) }}
    {{- fail "whoever can read pods would see the secret in `flags`; a webhook's URL belongs in the Secret refit-webhook, under `url`" }}
  {{- end }}
{{- end }}

{{- $objects := .Files.Get "files/operator.json" | replace "chart-namespace" .Release.Namespace | fromJsonArray }}
{{- range $objects }}
  {{- $_ := set .metadata.labels "app.kubernetes.io/managed-by" $.Release.Service }}
  {{- if eq .kind "Deployment" }}
    {{- $pod := .spec.template.spec }}
    {{- $container := first $pod.containers }}
    {{- $_ := set .spec "replicas" $.Values.replicas }}
    {{- $_ := set $container "image" (printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion)) }}
    {{- $_ := set $container "args" (concat $container.args $.Values.flags) }}
    {{- $_ := set $container "resources" ($.Values.resources | default $container.resources) }}
    {{- range $.Values.image.pullSecrets }}
      {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
    {{- end }}
  {{- end }}
  {{- $isOff := or (and (eq .metadata.name "refit-releases") (not $.Values.releases.apply)) (and (eq .metadata.name "system-upgrade") (not $.Values.createJobsAccount)) }}
  {{- if not $isOff }}
---
{{ toYaml . }}
  {{- end }}
{{- end }}
