{{- $apiVersion := "" -}}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" -}}
  {{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) -}}
    {{- $apiVersion = . -}}
  {{- end -}}
{{- end -}}
{{- if not $apiVersion -}}
  {{- fail (join "\n" (list
    "this cluster does not serve MutatingAdmissionPolicy, which the chart needs."
    "On Kubernetes 1.34, start the API server with --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true."
    "Where you cannot, use the manifests in packaging/kubernetes."
    "For `helm template`, pass --api-versions admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy.")) -}}
{{- end -}}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ .Release.Name | quote }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector:
      matchLabels: {credd/inject: "true"}
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: has-no-credd-yet
      expression: >-
        !(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c, c.name == "credd")
  variables:
    - name: settings
      expression: object.metadata.?annotations.orValue({}).transformMap(name, text, text.trim())
    - name: chosen # the containers to serve; none means all
      expression: >-
        variables.settings[?"credd/containers"].orValue("").split(",").map(name, name.trim()).filter(name, name != "")

    # terraform looks for its helper only under HOME, which a policy cannot see. tofu also
    # looks under XDG_DATA_HOME, so that serves a pod which does not name its HOME.
    - name: home
      expression: variables.settings[?"credd/home"].orValue("")
    - name: data
      expression: >-
        variables.home == "" ? "/credd-data" :
        variables.home + (variables.home.endsWith("/") ? "" : "/") + ".terraform.d"
    - name: plugins
      expression: >-
        variables.data + (variables.home == "" ? "/opentofu/plugins" : "/plugins")
    - name: env
      expression: >-
        {{ include "credd.env" . | include "credd.celList" }} +
        (variables.home == "" ? [dyn({"name": "XDG_DATA_HOME", "value": string(variables.data)})] : [])

  # These are JSON patches because an apply configuration cannot put a container first.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
          {{- range $list := list "initContainers" "containers" }}
          object.spec.?{{ $list }}.orValue([]).transformList(i, c, variables.chosen.size() == 0 || c.name in variables.chosen,
            JSONPatch{op: "add", path: "/spec/{{ $list }}/" + string(i) + "/env", value:
              variables.env.filter(ours, !c.?env.orValue([]).exists(own, own.name == ours.name)) + c.?env.orValue([])}) +
          object.spec.?{{ $list }}.orValue([]).transformList(i, c, variables.chosen.size() == 0 || c.name in variables.chosen,
            JSONPatch{op: "add", path: "/spec/{{ $list }}/" + string(i) + "/volumeMounts", value:
              c.?volumeMounts.orValue([]) + {{ include "credd.mounts" $ | include "credd.celList" }}
                .filter(ours, !c.?volumeMounts.orValue([]).exists(own,
                  own.mountPath in [string(ours.mountPath), string(ours.mountPath) + "/"]))}) +
          {{- end }}
          {{ include "credd.volumes" . | include "credd.celList" }}
            .map(volume, JSONPatch{op: "add", path: "/spec/volumes/-", value: volume}) +
          [JSONPatch{op: "add", path: "/spec/initContainers/0", value:
            {{ include "credd.sidecar" . | fromYaml | include "credd.cel" }}}]
    {{- range $name, $text := include "credd.annotations" . | fromJson }}
    - patchType: JSONPatch
      jsonPatch:
        expression: {{ include "credd.annotate" (list $name $text) | quote }}
    {{- end }}
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name | quote }}
spec:
  policyName: {{ .Release.Name | quote }}
