{{- $name := include "credd.name" . -}}
# A mistake in these would serve everyone or nobody in silence, or crash the sidecar.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  failurePolicy: Fail
  matchConstraints: {{- include "credd.match" (list . "CREATE") | nindent 4 }}
  variables:
    {{- include "credd.settings" . | nindent 4 }}
    - name: unknown
      expression: >-
        variables.settings.filter(name, name.lowerAscii().startsWith("credd/") &&
          !name.matches("^credd/(containers|allow-uids|home|git-scope|config|vault-ca|host-ca-[0-9])$"))
    - name: labels
      expression: >-
        object.metadata.labels.filter(name, name.startsWith("credd/") && !(name in ["credd/inject", "credd/config-hash"]))
    - name: containers
      expression: >-
        (object.spec.?initContainers.orValue([]) + object.spec.containers).map(c, string(c.name)).filter(name, name != "credd")
    - name: missing
      expression: variables.chosen.filter(name, !(name in variables.containers))
  validations:
    - expression: variables.unknown.size() == 0
      messageExpression: >-
        "unknown annotation " + variables.unknown.join(", ") +
        "; use credd/containers, credd/allow-uids, credd/home or credd/git-scope"
    - expression: variables.labels.size() == 0
      messageExpression: >-
        "unknown label " + variables.labels.join(", ") + "; all of credd's settings but credd/inject are annotations"
    - expression: variables.missing.size() == 0
      messageExpression: >-
        "credd/containers names " + strings.quote(variables.missing.join(",")) + ", which the pod lacks; it has " +
        variables.containers.join(", ")
    - expression: >-
        variables.settings[?"credd/allow-uids"].orValue("").matches(r"^(([0-9]{1,10}|\*)( *, *([0-9]{1,10}|\*))*)?$")
      message: credd/allow-uids must be numbers with commas between them, or * for any uid
    - expression: variables.settings[?"credd/git-scope"].orValue("host") in ["host", "path"]
      message: credd/git-scope must be host or path
    - expression: variables.settings[?"credd/home"].orValue("").matches("^(/|$)")
      message: credd/home must be an absolute path
---
{{ include "credd.binding" (list $name "Deny") }}
---
# A release cannot know the others' labels. But every mutation has run by now, so a
# pod that asks for credd and lacks it is one that no release serves.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}.unserved
spec:
  failurePolicy: Ignore # it sees pods that have nothing to do with credd
  matchConstraints:
    {{- include "credd.matchAll" (list . "CREATE") | nindent 4 }}
    objectSelector:
      matchExpressions: [{key: credd/inject, operator: NotIn, values: ["false"]}]
  matchConditions: {{- include "credd.lacksSidecar" . | nindent 4 }}
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({}).filter(name, name.startsWith("credd/"))
  validations:
    - expression: '!("credd/inject" in variables.labels)'
      messageExpression: >-
        "no release of credd serves the label credd/inject: " + strings.quote(string(object.metadata.labels["credd/inject"])) +
        " in this namespace; use a release's label, or \"false\" to run without credd"
    - expression: variables.labels.size() == 0
      messageExpression: >-
        "unknown label " + variables.labels.join(", ") + "; the label that asks for credd is credd/inject"
    - expression: object.metadata.?annotations[?"credd/inject"].orValue("false") == "false"
      message: credd/inject is among the pod's annotations; move it to the labels
---
{{ include "credd.binding" (list (print $name ".unserved") "Deny") }}
---
# A running sidecar reloads its config from the pod's annotations, and restarts for a new
# image, so whoever could change either could take the pod's token. The labels are held
# too, since they select this policy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}.updates
spec:
  failurePolicy: Fail
  matchConstraints: {{- include "credd.match" (list . "UPDATE") | nindent 4 }}
  variables:
    {{- range $variable, $pod := dict "before" "oldObject" "after" "object" }}
    - name: {{ $variable }}
      expression: >-
        [{{ $pod }}.metadata.?labels.orValue({}), {{ $pod }}.metadata.?annotations.orValue({})]
          .map(all, all.transformMap(name, text, name.startsWith("credd/"), text))
    - name: {{ $variable }}Image
      expression: {{ $pod }}.spec.?initContainers.orValue([]).filter(c, c.name == "credd").map(c, c.image)
    {{- end }}
  validations:
    - expression: variables.before == variables.after
      message: a pod's credd/ labels and annotations are fixed when it is created; change its template, and replace the pod
    - expression: variables.beforeImage == variables.afterImage
      message: the image of a pod's credd is fixed when it is created; upgrade the chart, and replace the pod
---
{{ include "credd.binding" (list (print $name ".updates") "Deny") }}
---
# This one only warns: the container may have wired that client itself.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}.variables
spec:
  failurePolicy: Ignore
  matchConstraints: {{- include "credd.match" (list . "CREATE") | nindent 4 }}
  variables:
    - name: served
      expression: >-
        (object.spec.?initContainers.orValue([]) + object.spec.containers)
          .filter(c, c.name != "credd" && c.?volumeMounts.orValue([]).exists(m, m.name == "credd"))
  validations:
    {{- /* Each variable, with a pattern for the values that leave its client wired, and the remedy. */}}
    {{- range list
      (list "CREDD_SOCKET" "^/credd/run/credd.sock$" "its clients do not reach the sidecar; remove it")
      (list "GIT_CONFIG_PARAMETERS" "/credd/gitconfig" "git does not ask credd; add 'include.path=/credd/gitconfig' to it")
      (list "DOCKER_CONFIG" "^/credd/docker/?$" "docker does not ask credd; remove it, or copy credd's keys from /credd/docker/config.json")
      (list "TF_CLI_CONFIG_FILE" "^/credd/tofurc$" "tofu does not ask credd; remove it, or add the credentials_helper block of /credd/tofurc to that file")
      (list "XDG_DATA_HOME" "^/credd(-data|/share)$" "tofu does not find credd's helper; name the HOME in the annotation credd/home")
      (list "AWS_CONFIG_FILE" "^/credd/aws/config$" "AWS clients do not see credd's profiles; remove it") }}
    {{- $variable := first . }}
    {{- if or (eq $variable "XDG_DATA_HOME") (contains $variable (include "credd.env" $)) }}
    {{- $unwired := printf `variables.served.filter(c, c.?env.orValue([]).exists(e, e.name == %q && !e.?value.orValue("").matches(%q)))` $variable (index . 1) }}
    - expression: >-
        {{ $unwired }}.size() == 0
        {{- if eq $variable "XDG_DATA_HOME" }} || object.metadata.?annotations[?"credd/home"].orValue("") != ""{{ end }}
      messageExpression: >-
        "the container " + {{ $unwired }}[0].name + {{ printf " sets its own %s, so %s" $variable (last .) | quote }}
    {{- end }}
    {{- end }}
---
{{ include "credd.binding" (list (print $name ".variables") "Warn") }}
