{{/* What a labelled pod gets. packaging/kubernetes has the same, written out for each runner. */}}

{{/* credd.container is what the sidecar has in common with the hook that checks its config. */}}
{{- define "credd.container" -}}
{{- if pick .Values "extraEnv" "resources" "securityContext" | toJson | contains `"$cel":` -}}
  {{- fail "a value has the key $cel, which the chart keeps for its own expressions: remove it" -}}
{{- end -}}
name: credd
image: {{ required "image is not set: pass --set image=REGISTRY/credd:TAG" .Values.image | toJson }}
env:
  - {name: CREDD_SOCKET, value: /credd/run/credd.sock}
  - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
  {{- if .Values.vaultCA }}
  - {name: VAULT_CACERT, value: /etc/credd/vault-ca.pem}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
resources: {{ .Values.resources | default dict | toJson }}
securityContext: {{ include "credd.securityContext" . }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{- define "credd.securityContext" -}}
  {{- $context := dict
    "runAsNonRoot" true "readOnlyRootFilesystem" true "allowPrivilegeEscalation" false
    "capabilities" (dict "drop" (list "ALL")) "seccompProfile" (dict "type" "RuntimeDefault") -}}
  {{- /* `helm upgrade --reuse-values` from a chart that lacked this value does not give its default. */ -}}
  {{- if not (kindIs "map" .Values.securityContext) -}}
    {{- $_ := set $context "runAsUser" 65532 -}}
  {{- end -}}
  {{- range $key, $value := .Values.securityContext -}}
    {{- $_ := set $context $key $value -}}
  {{- end -}}
  {{- toJson $context -}}
{{- end -}}

{{- define "credd.sidecar" -}}
{{- /* --allow-uid adds to the config's socket block, so "*" would undo that block. */ -}}
{{- $uids := regexMatch `(?m)^\x{FEFF}?\s*socket\s*\{` .Values.config | ternary "" "*" -}}
{{ include "credd.container" . }}
args:
  - serve
  - --install=/credd
  - --writable=/credd-memory
  - $cel: '"--allow-uid=" + variables.settings[?"credd/allow-uids"].orValue({{ toJson $uids }}).replace(" ", "")'
  - $cel: '"--git-scope=" + variables.settings[?"credd/git-scope"].orValue("host")'
{{- with .Values.metrics }}
  {{- $port := splitList ":" . | last | int }}
  {{- if gt $port 65535 }}{{ fail "metrics has a port above 65535" }}{{ end }}
  - {{ printf "--metrics=%s" . | toJson }}
ports: [{name: credd-metrics, containerPort: {{ $port }}}]
{{- end }}
restartPolicy: Always
startupProbe:
  exec: {command: [credd, ready, --wait=20s]}
  periodSeconds: 1
  timeoutSeconds: 30
volumeMounts:
  - {name: credd, mountPath: /credd}
  - {name: credd-memory, mountPath: /credd-memory}
  - {name: credd-private, mountPath: /etc/credd, readOnly: true}
  # Here the kubernetes login looks by default. The mount also keeps the API server's token out.
  - {name: credd-private, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end -}}

{{- define "credd.volumes" -}}
- {name: credd, emptyDir: {}}
- {name: credd-memory, emptyDir: {medium: Memory}}
- {name: credd-data, emptyDir: {}}
- name: credd-private
  projected:
    sources:
      - serviceAccountToken: {path: token, audience: vault}
      - {{ include "credd.configFiles" . | fromYaml | toJson }}
{{- with .Values.hostCAs }}
- name: credd-host-ca
  downwardAPI:
    items:
      {{- range $i := until (len .) }}
      - {path: {{ $i }}.pem, fieldRef: {fieldPath: "metadata.annotations['credd/host-ca-{{ $i }}']"}}
      {{- end }}
{{- end }}
{{- end -}}

{{/* The variables of each container that is served. */}}
{{- define "credd.env" -}}
{{- $git := list "'include.path=/credd/gitconfig'" -}}
{{- range $i, $host := .Values.hostCAs | default dict | keys | sortAlpha -}}
  {{- $git = append $git (printf "'http.https://%s.sslCAInfo=/etc/host-ca/%d.pem'" $host $i) -}}
{{- end -}}
- {name: CREDD_SOCKET, value: /credd/run/credd.sock}
- {name: DOCKER_CONFIG, value: /credd/docker}
- {name: TF_CLI_CONFIG_FILE, value: /credd/tofurc}
- {name: GIT_CONFIG_PARAMETERS, value: {{ join " " $git | toJson }}}
{{- if .Values.hostCAs }}
- {name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/host-ca"}
{{- end }}
{{- if regexMatch `(?m)^\x{FEFF}?\s*aws_profile\s` .Values.config }}
- {name: AWS_CONFIG_FILE, value: /credd/aws/config}
{{- end }}
{{- end -}}

{{/* The mounts of a container c that is served. */}}
{{- define "credd.mounts" -}}
- {name: credd, mountPath: /credd, readOnly: true}
# The volume's own top is sticky, so `docker login` could not replace credd's file there.
- {name: credd-memory, mountPath: /credd/docker, subPath: docker}
- {name: credd, mountPath: /usr/local/bin/docker-credential-vault, subPath: bin/docker-credential-vault, readOnly: true}
# Without this, the runtime would make the folder above the plugins, for root alone.
- {name: credd-data, mountPath: {$cel: variables.data}, subPath: {$cel: c.name}}
- {name: credd, mountPath: {$cel: variables.plugins}, subPath: share/opentofu/plugins, readOnly: true}
{{- if .Values.hostCAs }}
- {name: credd-host-ca, mountPath: /etc/host-ca, readOnly: true}
{{- end }}
{{- end -}}
