//go:build e2e

package pods

import (
	"strings"
	"testing"

	"credd/test/lab"
)

// These are parts of TestChart, and run while the chart is installed.

func testMistakes(t *testing.T, namespace kubeNamespace) {
	const spec = `containers: [{name: build, SAFE}]`
	lab.Eventually(t, "the checks to take effect", func() bool {
		return namespace.dryRun(t, podYAML(label+", annotations: {credd/x: x}", spec)).Code != 0
	})
	for annotation, says := range map[string]string{
		`credd/container: build`:           "unknown annotation credd/container;",
		`credd/allow-uid: "1000"`:          "unknown annotation credd/allow-uid;",
		`Credd/containers: build`:          "unknown annotation Credd/containers;",
		`credd/containers: biuld`:          `"biuld", which the pod lacks; it has build`,
		`credd/containers: "build, biuld"`: `"biuld", which the pod lacks`,
		`credd/containers: credd`:          `"credd", which the pod lacks`,
		`credd/allow-uids: runner`:         "credd/allow-uids must be",
		`credd/allow-uids: "1000 1001"`:    "credd/allow-uids must be",
		`credd/git-scope: repo`:            "credd/git-scope must be",
		`credd/home: home/ci`:              "credd/home must be",
	} {
		result := namespace.dryRun(t, podYAML(label+", annotations: {"+annotation+"}", spec))
		if result.Code == 0 || !strings.Contains(result.Stderr, says) {
			t.Errorf("%s: want a refusal that says %s: %v", annotation, says, result)
		}
	}
	asLabel := namespace.dryRun(t, podYAML("labels: {credd/inject: chart, credd/containers: build}", spec))
	lab.MustContain(t, asLabel.Stderr, "unknown label credd/containers;")
}

const noRelease = "no release of credd serves"

func testUnserved(t *testing.T, namespace kubeNamespace) {
	lab.Eventually(t, "the checks to take effect", func() bool {
		return namespace.dryRun(t, podYAML(labelled("chrat"), oneContainer)).Code != 0
	})
	for metadata, says := range map[string]string{
		labelled("chrat"):                    noRelease + ` the label credd/inject: "chrat"`,
		labelled(`"True"`):                   noRelease,
		labelled(`""`):                       noRelease,
		"labels: {credd/injet: chart}":       "unknown label credd/injet;",
		"annotations: {credd/inject: chart}": "move it to the labels",
	} {
		lab.MustContain(t, namespace.dryRun(t, podYAML(metadata, oneContainer)).Stderr, says)
	}
	for _, metadata := range []string{
		labelled(`"false"`) + ", annotations: {credd/inject: chart}",
		`annotations: {credd/inject: "false"}`,
		"labels: {own: a}, annotations: {credd/home: /home/ci}",
	} {
		namespace.admit(t, podYAML(metadata, oneContainer))
	}
}

func testWarnings(t *testing.T, namespace kubeNamespace) {
	warnings := func(annotations, variable string) string {
		spec := `containers: [{name: other, SAFE}, {name: build, SAFE, env: [` + variable + `]}]`
		return namespace.dryRun(t, podYAML(label+", annotations: {"+annotations+"}", spec)).Must(t).Stderr
	}
	lab.Eventually(t, "the warnings to take effect", func() bool { return warnings("", "{name: DOCKER_CONFIG}") != "" })
	for _, name := range []string{"CREDD_SOCKET", "GIT_CONFIG_PARAMETERS", "DOCKER_CONFIG", "TF_CLI_CONFIG_FILE", "XDG_DATA_HOME"} {
		lab.MustContain(t, warnings("", "{name: "+name+", value: /own}"), "the container build sets its own "+name)
	}
	for _, c := range []struct{ annotations, variable string }{
		{"", "{name: DOCKER_CONFIG, value: /credd/docker}"},
		{"", `{name: GIT_CONFIG_PARAMETERS, value: "'a.b=c' 'include.path=/credd/gitconfig'"}`},
		{"", "{name: AWS_CONFIG_FILE, value: /own}"}, // the config has no profile
		{"credd/home: /home/ci", "{name: XDG_DATA_HOME, value: /own}"},
		{"credd/containers: other", "{name: DOCKER_CONFIG, value: /own}"},
	} {
		if got := warnings(c.annotations, c.variable); got != "" {
			t.Errorf("%s leaves no client unwired, yet: %s", c.variable, got)
		}
	}
}

// earlierPod is there before the chart, with a misspelling that a new pod may not have.
var earlierPod = strings.Replace(
	podYAML(label+", annotations: {credd/container: app}", "initContainers: [{name: credd, SAFE}], "+oneContainer),
	"name: app,", "name: earlier,", 1)

func testUpdates(t *testing.T, namespace kubeNamespace) {
	kube, in := lab.SharedKube(t), "--namespace="+string(namespace)
	namespace.create(t, podYAML(label, oneContainer))
	defer kube.Kubectl(t, "", "delete", "pod/app", in)
	change := func(pod, command string) lab.Result {
		return kube.Kubectl(t, "", append(strings.Fields(strings.Replace(command, "POD", "pod/"+pod, 1)), "--dry-run=server", in)...)
	}
	lab.Eventually(t, "the checks to take effect", func() bool { return change("app", "label POD credd/inject-").Code != 0 })
	for _, command := range []string{
		"annotate POD --overwrite credd/config=vault{}",
		"annotate POD --overwrite credd/vault-ca=other",
		"annotate POD credd/allow-uids=1",
		"label POD credd/inject-",
		"label POD --overwrite credd/config-hash=other",
		`patch POD --subresource=status --patch={"metadata":{"annotations":{"credd/config":"vault{}"}}}`,
		"set image POD credd=other",
	} {
		lab.MustContain(t, change("app", command).Stderr, "fixed when it is created")
	}
	// Controllers and the kubelet do these.
	for _, command := range []string{
		"annotate POD own=a",
		"label POD own=a",
		`patch POD --patch={"metadata":{"finalizers":["example.test/own"]}}`,
		`patch POD --subresource=status --patch={"status":{"message":"own"}}`,
		"set image POD app=other",
	} {
		change("app", command).Must(t)
		change("earlier", command).Must(t)
	}
}

func testSecondRelease(t *testing.T, namespace kubeNamespace) {
	second := values{Release: "second", Label: "chart", Image: chartImage + "-second", Config: smallConfig}
	lab.MustContain(t, helm(t, second, "install", "--no-hooks").Stderr, "credd-chart", "cannot be imported")

	second.Label = "second"
	installChart(t, namespace, second)
	for word, image := range map[string]string{"chart": chartImage, "second": second.Image} {
		sidecars := namespace.admit(t, podYAML(labelled(word), oneContainer)).Spec.InitContainers
		if len(sidecars) != 1 || sidecars[0].Image != image {
			t.Errorf("a pod labelled %s got %+v", word, sidecars)
		}
	}
}
