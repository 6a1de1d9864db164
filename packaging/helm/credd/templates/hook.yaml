{{- $container := include "credd.container" . | fromYaml -}}
{{- /* A Secret or ConfigMap that extraEnv names may exist only in the runners' namespaces. */ -}}
{{- range $container.env -}}
  {{- range pick (.valueFrom | default dict) "secretKeyRef" "configMapKeyRef" -}}
    {{- $_ := set . "optional" true -}}
  {{- end -}}
{{- end -}}
# The image checks the config before any pod gets either, so a typo fails in helm.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "credd.name" . }}-validate
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        {{- range $name, $text := include "credd.annotations" . | fromJson }}
        {{ $name }}: {{ quote $text }}
        {{- end }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      imagePullSecrets: {{ .Values.imagePullSecrets | default list | toJson }}
      containers:
        - args: [validate]
          volumeMounts: [{name: config, mountPath: /etc/credd, readOnly: true}]
          {{- toYaml $container | nindent 10 }}
      volumes:
        - name: config
          projected:
            sources: [{{ include "credd.configFiles" . | fromYaml | toJson }}]
