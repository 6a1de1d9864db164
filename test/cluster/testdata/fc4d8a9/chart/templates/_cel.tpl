{{/*
credd.cel writes a value as a CEL literal, so that what is added to a pod can be
written as YAML. CEL wants one type in a list or a map, hence dyn. A map with the
key $cel stands for that expression.
*/}}
{{- define "credd.cel" -}}
  {{- $parts := list -}}
  {{- if kindIs "slice" . -}}
    {{- range . -}}
      {{- $parts = append $parts (printf "dyn(%s)" (include "credd.cel" .)) -}}
    {{- end -}}
    [{{ join ", " $parts }}]
  {{- else if not (kindIs "map" .) -}}
    {{ toRawJson . }}
  {{- else if hasKey . "$cel" -}}
    {{ get . "$cel" }}
  {{- else -}}
    {{- range $key, $value := . -}}
      {{- $parts = append $parts (printf "%s: dyn(%s)" (toRawJson $key) (include "credd.cel" $value)) -}}
    {{- end -}}
    { {{- join ", " $parts -}} }
  {{- end -}}
{{- end -}}

{{/* credd.celList does the same for the text of a YAML list. */}}
{{- define "credd.celList" -}}
  {{- include "credd.cel" (fromYamlArray .) -}}
{{- end -}}
