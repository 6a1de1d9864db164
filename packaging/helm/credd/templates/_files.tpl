{{/*
The values reach a pod as annotations, which the downward API turns into files.
So its namespace needs no object of credd's.
*/}}

{{/* credd.annotations is those annotations, as JSON. */}}
{{- define "credd.annotations" -}}
  {{- $annotations := dict "credd/config" (include "credd.config" .) -}}
  {{- with .Values.vaultCA -}}
    {{- $_ := set $annotations "credd/vault-ca" (include "credd.certificates" (list "vaultCA" .)) -}}
  {{- end -}}
  {{- range $i, $host := .Values.hostCAs | default dict | keys | sortAlpha -}}
    {{- $pem := include "credd.certificates" (list (printf "hostCAs.%s" $host) (get $.Values.hostCAs $host)) -}}
    {{- $_ := set $annotations (printf "credd/host-ca-%d" $i) $pem -}}
  {{- end -}}
  {{- toJson $annotations -}}
{{- end -}}

{{/*
credd.annotate takes a name and a text, and returns the expression that sets that annotation.
CEL has all of Go's escapes. JSON would leave characters bare that YAML refuses or changes.
*/}}
{{- define "credd.annotate" -}}
(has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
[JSONPatch{op: "add", path: "/metadata/annotations/{{ first . | replace "/" "~1" }}", value: {{ last . | quote }}}]
{{- end -}}

{{/*
credd.config is the config, and then the line that reads a namespace's own rules.
That line comes last, so that line numbers in credd's messages stay true. It
matches nothing in a pod outside namespaceRules, which lacks that folder.
*/}}
{{- define "credd.config" -}}
  {{- $config := required "config is not set: pass --set-file config=credd.hcl" .Values.config -}}
  {{- if contains "\x00" $config -}}
    {{- fail "config is not UTF-8 text, and may be UTF-16: save it as UTF-8" -}}
  {{- else if not (contains "{" $config) -}}
    {{- fail "config must be the HCL itself, and not a file's name: pass --set-file config=credd.hcl" -}}
  {{- /* `credd validate` only warns of this, since the kubelet's config needs no token. */ -}}
  {{- else if and (regexMatch `(?m)^\x{FEFF}?\s*auth\s+"(?i:jwt)"` $config) (not (regexMatch `jwt_(file|env)` $config)) -}}
    {{- fail "config has an auth \"jwt\" block with no token: add jwt_file = \"/etc/credd/token\"" -}}
  {{- end -}}
  {{- $config -}}
  {{- if not (regexMatch `(?m)^\x{FEFF}?\s*include_rules\s*=` $config) -}}
    {{- "\ninclude_rules = [\"/etc/credd-namespace/*.hcl\"]\n" -}}
  {{- end -}}
{{- end -}}

{{/* credd.configFiles is the source of a projected volume that has the config and Vault's CA. */}}
{{- define "credd.configFiles" -}}
downwardAPI:
  items:
    - {path: credd.hcl, fieldRef: {fieldPath: "metadata.annotations['credd/config']"}}
    {{- if .Values.vaultCA }}
    - {path: vault-ca.pem, fieldRef: {fieldPath: "metadata.annotations['credd/vault-ca']"}}
    {{- end }}
{{- end -}}

{{/* credd.certificates takes a value's name and its PEM, and returns the PEM if it is fit to publish. */}}
{{- define "credd.certificates" -}}
  {{- $name := first . -}}
  {{- $pem := last . -}}
  {{- if contains "PRIVATE KEY" $pem -}}
    {{- fail (printf "%s holds a private key, which every pod would show: pass the certificate alone" $name) -}}
  {{- else if not (contains "-----BEGIN CERTIFICATE-----" $pem) -}}
    {{- fail (printf "%s holds no PEM certificate: pass a file with --set-file" $name) -}}
  {{- end -}}
  {{- trimPrefix "\ufeff" $pem -}}
{{- end -}}

{{/* credd.setting takes a key of the config's auth block and the config, and returns the key's value. */}}
{{- define "credd.setting" -}}
  {{- $block := regexFind `(?m)^\x{FEFF}?\s*auth\s+"[^"]*"\s*\{[^}]*` (last .) -}}
  {{- regexFind (printf `(?m)(^|\{)\s*%s\s*=\s*"[\w./-]+"` (first .)) $block | regexFind `".*` | trimAll `"` -}}
{{- end -}}
