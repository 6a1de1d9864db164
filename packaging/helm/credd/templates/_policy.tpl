{{/* What the chart's admission policies have in common. */}}

{{/* `helm upgrade --reuse-values` from a chart that lacked this value does not give its default. */}}
{{- define "credd.label" -}}
  {{- $label := kindIs "invalid" .Values.label | ternary "true" (toString .Values.label) -}}
  {{- if eq $label "false" -}}
    {{- fail "label cannot be false, which is how a pod declines credd: choose another word" -}}
  {{- end -}}
  {{- $label -}}
{{- end -}}

{{/* The objects are named after the label, so that helm refuses a second release that claims it. */}}
{{- define "credd.name" -}}
  credd-{{ include "credd.label" . }}
{{- end -}}

{{/* credd.hash changes with anything that a served pod gets. */}}
{{- define "credd.hash" -}}
  {{- $parts := list .Values.imagePullSecrets .Values.namespaceRules -}}
  {{- range list "credd.annotations" "credd.sidecar" "credd.volumes" "credd.env" "credd.mounts" -}}
    {{- $parts = append $parts (include . $) -}}
  {{- end -}}
  {{- toJson $parts | sha256sum | trunc 12 -}}
{{- end -}}

{{/*
credd.apiVersion is that of MutatingAdmissionPolicy. A cluster lists the kinds that
it serves. `helm template` lists none, and then the version of Kubernetes decides.
*/}}
{{- define "credd.apiVersion" -}}
  {{- $served := .Capabilities.APIVersions -}}
  {{- $version := $served.Has "apps/v1/Deployment" | ternary "0.0.0" .Capabilities.KubeVersion.Version -}}
  {{- if $served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
    admissionregistration.k8s.io/v1
  {{- else if $served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
    admissionregistration.k8s.io/v1beta1
  {{- else if semverCompare ">=1.36.0-0" $version -}}
    admissionregistration.k8s.io/v1
  {{- else if semverCompare ">=1.34.0-0" $version -}}
    admissionregistration.k8s.io/v1beta1
  {{- else -}}
    {{- fail (join "\n" (list
      "this cluster does not serve MutatingAdmissionPolicy, which the chart needs. Kubernetes 1.36 and later do."
      "On 1.34 and 1.35, start the API server with --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true."
      "Where you cannot, use the manifests in packaging/kubernetes.")) -}}
  {{- end -}}
{{- end -}}

{{/* credd.match takes the chart and an operation, and selects the release's pods. */}}
{{- define "credd.match" -}}
{{ include "credd.matchAll" . }}
objectSelector:
  matchLabels: {credd/inject: {{ include "credd.label" (first .) | quote }}}
{{- end -}}

{{/*
credd.matchAll takes the same, and selects every pod of the release's namespaces. It
writes out the server's defaults, so that a GitOps tool sees no drift.
*/}}
{{- define "credd.matchAll" -}}
matchPolicy: Equivalent
namespaceSelector: {{ (first .).Values.namespaceSelector | default dict | toJson }}
resourceRules:
  {{- /* An update of a pod's status can change its annotations too. */}}
  {{- $resources := eq (last .) "UPDATE" | ternary "pods, pods/status" "pods" }}
  - {operations: [{{ last . }}], apiGroups: [""], apiVersions: [v1], resources: [{{ $resources }}], scope: "*"}
{{- end -}}

{{/* credd.lacksSidecar is the match condition for a pod that has no credd. */}}
{{- define "credd.lacksSidecar" -}}
- name: has-no-credd-yet
  expression: >-
    !(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c, c.name == "credd")
{{- end -}}

{{/* credd.settings is the variables that read a pod's annotations. */}}
{{- define "credd.settings" -}}
- name: settings
  expression: object.metadata.?annotations.orValue({}).transformMap(name, text, text.trim())
- name: chosen # the containers to serve; none means all
  expression: >-
    variables.settings[?"credd/containers"].orValue("").split(",").map(name, name.trim()).filter(name, name != "")
{{- end -}}

{{/* credd.binding takes the name of a validating policy and its action. */}}
{{- define "credd.binding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ first . }}
spec:
  policyName: {{ first . }}
  validationActions: [{{ last . }}]
{{- end -}}
