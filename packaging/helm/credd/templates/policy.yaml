{{- $apiVersion := include "credd.apiVersion" . -}}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ include "credd.name" . }}
  labels: {credd/config-hash: {{ include "credd.hash" . | quote }}}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints: {{- include "credd.match" (list . "CREATE") | nindent 4 }}
  matchConditions: {{- include "credd.lacksSidecar" . | nindent 4 }}
  variables:
    {{- include "credd.settings" . | nindent 4 }}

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
            {{ include "credd.sidecar" . | fromYaml | include "credd.cel" }}},
           JSONPatch{op: "add", path: "/metadata/labels/credd~1config-hash", value: {{ include "credd.hash" . | quote }}}]
    {{- with .Values.namespaceRules }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !(request.namespace in {{ toJson . }}) ? [] : [
            JSONPatch{op: "add", path: "/spec/volumes/-", value:
              {{ fromYaml "{name: credd-namespace, configMap: {name: credd, optional: true}}" | include "credd.cel" }}},
            JSONPatch{op: "add", path: "/spec/initContainers/0/volumeMounts/-", value:
              {{ fromYaml "{name: credd-namespace, mountPath: /etc/credd-namespace, readOnly: true}" | include "credd.cel" }}}]
    {{- end }}
    {{- with .Values.imagePullSecrets }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
          {{ toJson . }}.filter(ours, !object.spec.?imagePullSecrets.orValue([]).exists(own, own.?name.orValue("") == ours.name))
            .map(secret, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: secret})
    {{- end }}
    {{- range $name, $text := include "credd.annotations" . | fromJson }}
    - patchType: JSONPatch
      jsonPatch:
        expression: {{ include "credd.annotate" (list $name $text) | quote }}
    {{- end }}
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ include "credd.name" . }}
spec:
  policyName: {{ include "credd.name" . }}
