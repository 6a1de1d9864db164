//go:build e2e

package pods

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	gocmp "github.com/google/go-cmp/cmp"

	"credd/test/lab"
)

const (
	chartImage  = "registry.example.test/credd:1"
	includeLine = "\ninclude_rules = [\"/etc/credd-namespace/*.hcl\"]\n"
	smallConfig = `rule "a.example.test" { path = "secret/a" }`
)

// awkwardConfig has what YAML, CEL, helm or Kubernetes could take for its own.
const awkwardConfig = "# \"quoted\" 'single' \\n \\ `tick` <&> $(HOME) {{ .Values }} %s é 🔑 \u2028 ---\r\n" +
	"# \a \x7f \u0085 \U000e0001\n" + `
vault { address = "https://vault.example.test" }

auth "kubernetes" {
	mount = "chart"
	role  = "runners"
}

rule "*.example.test" {` + "  " + `
  path = "secret/${env.POD_NAMESPACE}/${host}"
}


`

// values are the chart's. Each test that installs it has a label of its own.
type values struct {
	Release string            `json:"-"` // by default the label
	Label   string            `json:"label,omitempty"`
	Image   string            `json:"image,omitempty"`
	Config  string            `json:"-"` // passed with --set-file
	VaultCA string            `json:"vaultCA,omitempty"`
	HostCAs map[string]string `json:"hostCAs,omitempty"`
}

func helm(t *testing.T, v values, args ...string) lab.Result {
	t.Helper()
	user := lab.NewUserWithoutCredd(t).Env("KUBECONFIG=" + lab.SharedKube(t).Config)
	file := user.WriteFile(t, "values.json", string(raw(t, v)))
	return user.Run(t, "helm", append(args, cmp.Or(v.Release, v.Label, "credd"), lab.Checkout(t)+"/packaging/helm/credd",
		"--values", file, "--set-file", "config="+user.WriteFile(t, "credd.hcl", v.Config))...)
}

type kubeNamespace string

// newRestrictedNamespace returns one that admits only pods that meet Pod Security "restricted".
func newRestrictedNamespace(t *testing.T) kubeNamespace {
	t.Helper()
	kube := lab.SharedKube(t)
	name := kube.Namespace(t)
	kube.Kubectl(t, "", "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted").Must(t)
	kube.ServiceAccount(t, name, "default")
	return kubeNamespace(name)
}

func (n kubeNamespace) dryRun(t *testing.T, manifest string) lab.Result {
	t.Helper()
	return lab.SharedKube(t).Kubectl(t, manifest,
		"create", "--dry-run=server", "--output=json", "--filename=-", "--namespace", string(n))
}

func (n kubeNamespace) create(t *testing.T, manifest string) {
	t.Helper()
	lab.SharedKube(t).Kubectl(t, manifest, "create", "--filename=-", "--namespace", string(n)).Must(t)
}

// admit returns a pod as the API server would store it.
func (n kubeNamespace) admit(t *testing.T, manifest string) admitted {
	t.Helper()
	result := n.dryRun(t, manifest).Must(t)
	if result.Stderr != "" {
		t.Errorf("the API server warned: %s", result.Stderr)
	}
	pod := lab.Decode[admitted](t, result.Stdout)
	pod.text = result.Stdout
	return pod
}

type admitted struct {
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     podSpec
	text     string
}

// podYAML returns a pod that meets "restricted", given that each container has SAFE in it.
func podYAML(metadata, spec string) string {
	const safe = `image: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: app, %s}, spec: {
  securityContext: {runAsNonRoot: true, runAsUser: 1000660000, seccompProfile: {type: RuntimeDefault}}, %s}}`,
		metadata, strings.ReplaceAll(spec, "SAFE", safe))
}

const (
	label        = `labels: {credd/inject: chart}`
	oneContainer = `containers: [{name: app, SAFE}]`
)

func labelled(word string) string { return "labels: {credd/inject: " + word + "}" }

// installChart returns once the API server applies these values. No kubelet is
// here to run the hook.
func installChart(t *testing.T, namespace kubeNamespace, v values, flags ...string) (notes string) {
	t.Helper()
	notes = helm(t, v, append([]string{"upgrade", "--install", "--no-hooks"}, flags...)...).Must(t).Stdout
	namespace.awaitImage(t, v.Label, v.Image)
	return notes
}

// awaitImage returns once pods with this label get this image.
func (n kubeNamespace) awaitImage(t *testing.T, word, image string) {
	t.Helper()
	lab.Eventually(t, "the policy to take effect", func() bool {
		return strings.Contains(n.dryRun(t, podYAML(labelled(`"`+word+`"`), oneContainer)).Stdout, image)
	})
}

// One test has a release from install to uninstall.
func TestChart(t *testing.T) {
	t.Parallel()
	namespace := newRestrictedNamespace(t)
	pem := func() string { return lab.ReadFile(t, lab.NewCA(t).File) }
	v := values{
		Label: "chart", Image: chartImage, Config: awkwardConfig, VaultCA: pem(),
		HostCAs: map[string]string{"git.example.test": pem(), "a.example.test:8443": pem()},
	}
	unlabelled := []string{podYAML("", oneContainer), podYAML(`labels: {credd/inject: "false"}`, oneContainer)}
	before := namespace.admit(t, unlabelled[0])
	namespace.create(t, earlierPod)
	notes := installChart(t, namespace, v)

	t.Run("mistakes are refused by name", func(t *testing.T) { testMistakes(t, namespace) })
	t.Run("a pod that asks in vain is refused", func(t *testing.T) { testUnserved(t, namespace) })
	t.Run("a container's own variable is warned of", func(t *testing.T) { testWarnings(t, namespace) })
	t.Run("a running pod's config cannot be changed", func(t *testing.T) { testUpdates(t, namespace) })
	t.Run("a second release needs its own label", func(t *testing.T) { testSecondRelease(t, namespace) })
	t.Run("pods of every shape are served", func(t *testing.T) { testShapes(t, namespace) })
	t.Run("annotations steer it", func(t *testing.T) { testAnnotations(t, namespace) })
	t.Run("a quota is met", testQuota)
	t.Run("the notes set Vault up", func(t *testing.T) { testNotes(t, notes, v.Config) })

	t.Run("the values arrive exactly", func(t *testing.T) {
		got := namespace.admit(t, podYAML(label+`, annotations: {own: kept, credd/config: replaced}`, oneContainer))
		want := map[string]string{
			"own": "kept", "credd/config": v.Config + includeLine, "credd/vault-ca": v.VaultCA,
			"credd/host-ca-0": v.HostCAs["a.example.test:8443"], "credd/host-ca-1": v.HostCAs["git.example.test"],
		}
		if diff := gocmp.Diff(want, got.Metadata.Annotations); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("credd accepts the config that arrives", func(t *testing.T) {
		config := namespace.admit(t, podYAML(label, oneContainer)).Metadata.Annotations["credd/config"]
		// The pod's folder is not this machine's to read.
		config = strings.Replace(config, "/etc/credd-namespace", lab.Dir(t), 1)
		lab.NewUser(t).Env("POD_NAMESPACE=ci").MustRun(t, "credd", "validate", lab.TempFile(t, "credd.hcl", config))
	})

	t.Run("git reads its variable beside the pod's own", func(t *testing.T) {
		parameters := namespace.admit(t, podYAML(label, oneContainer)).Spec.Containers[0].variables()["GIT_CONFIG_PARAMETERS"]
		include := lab.TempFile(t, "gitconfig", "[credential]\nhelper = credd\n")
		user := lab.NewUserWithoutCredd(t).Env(
			"GIT_CONFIG_PARAMETERS="+strings.Replace(parameters, "/credd/gitconfig", include, 1),
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=own")
		for _, version := range lab.GitVersions {
			lab.MustContain(t, user.Git(t, version).MustRun(t, "git", "config", "--list").Stdout,
				"user.name=own", "credential.helper=credd", "http.https://git.example.test.sslcainfo=/etc/host-ca/1.pem")
		}
	})

	t.Run("a pod with no label is untouched", func(t *testing.T) {
		for _, manifest := range unlabelled {
			mustBeSame(t, before, namespace.admit(t, manifest))
		}
	})

	t.Run("a pod that has credd is untouched", func(t *testing.T) {
		once := namespace.admit(t, podYAML(label, oneContainer))
		mustBeSame(t, once, namespace.admit(t, once.text))
	})

	t.Run("the largest values fit", func(t *testing.T) {
		// Each of these characters is two in an expression.
		fill := func(start string, size int) string {
			return start + strings.Repeat("\"\\\n", size)[utf8.RuneCountInString(start):size]
		}
		const begin = "-----BEGIN CERTIFICATE-----"
		large := values{
			Label: v.Label, Image: chartImage + "-large", Config: fill("\ufeffinclude_rules = []\r\naws_profile \"a\" {", 40000),
			VaultCA: fill(begin, 16000), HostCAs: map[string]string{},
		}
		for i := range 8 {
			large.HostCAs[fmt.Sprint(i)+strings.Repeat("h", 252)] = fill(begin, 8000)
		}
		installChart(t, namespace, large)
		got := namespace.admit(t, podYAML(label, oneContainer))
		if got.Metadata.Annotations["credd/config"] != large.Config {
			t.Error("a config with include_rules of its own was changed")
		}
		lab.MustContain(t, got.Spec.Containers[0].variables()["AWS_CONFIG_FILE"], "/credd/")
	})

	t.Run("any uid is served, unless the config has a socket block", func(t *testing.T) {
		args := func() []string { return namespace.admit(t, podYAML(label, oneContainer)).Spec.InitContainers[0].Args }
		if got := args(); !slices.Contains(got, "--allow-uid=*") {
			t.Errorf("with no block, the sidecar runs with %q", got)
		}
		installChart(t, namespace, values{Label: v.Label, Image: chartImage + "-uids", Config: "socket { allow_uids = [1000] }"})
		if got := args(); !slices.Contains(got, "--allow-uid=") {
			t.Errorf("with a block, the sidecar runs with %q", got)
		}
		lab.NewUser(t).MustRun(t, "credd", "validate", "--allow-uid=", "--rule=a.example.test=secret/a")
	})

	// This is the manual's way out for a release whose record names an API that has gone.
	t.Run("a release whose record is deleted can be installed again", func(t *testing.T) {
		command := regexp.MustCompile("`kubectl (delete secret .*)RELEASE`").FindStringSubmatch(lab.ReadFile(t, lab.Checkout(t)+"/docs/sidecar.md"))
		deleted := lab.SharedKube(t).Kubectl(t, "", strings.Fields(command[1]+v.Label)...).Must(t)
		lab.MustContain(t, deleted.Stdout, "deleted")
		lab.MustContain(t, installChart(t, namespace, v), "REVISION: 1\n")
	})

	t.Run("uninstalling ends it", func(t *testing.T) {
		lab.NewUserWithoutCredd(t).Env("KUBECONFIG="+lab.SharedKube(t).Config).MustRun(t, "helm", "uninstall", v.Label)
		lab.Eventually(t, "the second release to find the pod unserved", func() bool {
			return strings.Contains(namespace.dryRun(t, podYAML(label, oneContainer)).Stderr, noRelease)
		})
	})
}

// mustBeSame compares two pods' specs, but for the random name of the API token's volume.
func mustBeSame(t *testing.T, want, got admitted) {
	t.Helper()
	spec := func(pod admitted) string {
		text := string(lab.Decode[object](t, pod.text)["spec"])
		return regexp.MustCompile(`kube-api-access-\w+`).ReplaceAllString(text, "")
	}
	diff := gocmp.Diff(spec(want), spec(got)) + gocmp.Diff(want.Metadata.Annotations, got.Metadata.Annotations)
	if diff != "" {
		t.Error(diff)
	}
}

func testNotes(t *testing.T, notes, config string) {
	kube, vault := lab.SharedKube(t), lab.SharedVault(t)
	account := kube.ServiceAccount(t, kube.Namespace(t), "ci")
	vault.TrustKube(t, kube, "chart")
	commands := strings.Join(regexp.MustCompile(`(?m)^    .*\n`).FindAllString(notes, -1), "")
	admin := lab.NewUser(t).Env(vault.Env(vault.RootToken)...).Env("ACCOUNTS=ci", "NAMESPACES="+account.Namespace)
	admin.WriteFile(t, "credd.hcl", strings.Replace(config, "https://vault.example.test", vault.Addr, 1))
	admin.MustRun(t, "bash", "-euo", "pipefail", "-c", commands)

	token := vault.Write(t, "auth/chart/login", lab.Data{"role": "runners", "jwt": account.Token(t)}).Auth.Token
	for namespace, want := range map[string]int{account.Namespace: http.StatusOK, "neighbour": http.StatusForbidden} {
		put(t, vault, "secret/"+namespace+"/git.example.test")
		reply := vault.Call(t, token, http.MethodGet, "secret/data/"+namespace+"/git.example.test", nil)
		if reply.Status != want {
			t.Errorf("reading the secret of %s gave %d, want %d", namespace, reply.Status, want)
		}
	}
}

// helm drops a key that a values file leaves blank, and its default with it.
func TestChartTakesBlankValues(t *testing.T) {
	t.Parallel()
	blank := lab.TempFile(t, "blank.yaml", "vaultCA:\nhostCAs:\nresources:\nimagePullSecrets:\nlabel:\n"+
		"namespaceSelector:\nnamespaceRules:\nmetrics:\nextraEnv:\nsecurityContext:\n")
	rendered := helm(t, values{Image: chartImage, Config: awkwardConfig}, "template", "--values", blank).Must(t).Stdout
	lab.MustContain(t, rendered, `{credd/inject: "true"}`, "runAsUser: 65532")
}

func TestChartRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	const config = smallConfig
	cert := lab.NewCA(t).Issue(t, "host")
	pem := lab.ReadFile(t, cert.CertFile)
	for says, v := range map[string]values{
		"--set image=":        {Config: config},
		"config is not set":   {Image: chartImage},
		"not a file's name":   {Image: chartImage, Config: "credd.hcl"},
		"save it as UTF-8":    {Image: chartImage, Config: strings.Join(strings.Split(config, ""), "\x00")},
		"40,000":              {Image: chartImage, Config: config + strings.Repeat("\n", 40000)},
		"add jwt_file":        {Image: chartImage, Config: `auth "jwt" { role = "ci" }`},
		"label cannot be":     {Image: chartImage, Config: config, Label: "false"},
		"/label":              {Image: chartImage, Config: config, Label: "a.b"},
		"no PEM certificate":  {Image: chartImage, Config: config, VaultCA: "ca.pem"},
		"holds a private key": {Image: chartImage, Config: config, VaultCA: pem + lab.ReadFile(t, cert.KeyFile)},
		"does not match":      {Image: chartImage, Config: config, HostCAs: map[string]string{"a' 'core.pager=x": pem}},
	} {
		if result := helm(t, v, "template"); result.Code == 0 || !strings.Contains(result.Stderr, says) {
			t.Errorf("want a refusal that says %q: %v", says, result)
		}
	}
	for flag, says := range map[string]string{
		"metrics=9464": "/metrics", "metrics=:99999": "above 65535", "securityContext.runAsUsr=1": "runAsUsr",
		"namespaceSelector.team=a": "team", "namespaceRules=ci": "/namespaceRules", "extraEnv[0].nam=A": "nam",
		"resources.limits.$cel=request.name": "the key $cel",
	} {
		result := helm(t, values{Image: chartImage, Config: config}, "template", "--set", flag)
		if result.Code == 0 || !strings.Contains(result.Stderr, says) {
			t.Errorf("want a refusal of %s that says %q: %v", flag, says, result)
		}
	}
}

func TestChartPicksTheAPIThatTheClusterHas(t *testing.T) {
	t.Parallel()
	const group = "admissionregistration.k8s.io/"
	const cluster = " --api-versions=apps/v1/Deployment" // a real one lists its kinds
	const beta, stable = "," + group + "v1beta1/MutatingAdmissionPolicy", "," + group + "v1/MutatingAdmissionPolicy"
	for flags, want := range map[string]string{
		"1.33.5": "", "1.34.3": "v1beta1", "1.35.0-gke.100": "v1beta1", "1.36.0-eks-1": "v1", "1.36.3": "v1",
		"1.34.3" + cluster: "", "1.34.3" + cluster + beta: "v1beta1", "1.36.3" + cluster + beta + stable: "v1",
	} {
		result := helm(t, values{Image: chartImage, Config: smallConfig}, strings.Fields("template --kube-version="+flags)...)
		if want == "" {
			lab.MustContain(t, result.Stderr, "does not serve MutatingAdmissionPolicy", "packaging/kubernetes")
			continue
		}
		header := "apiVersion: " + group + want + "\nkind: MutatingAdmissionPolicy"
		lab.MustContain(t, result.Must(t).Stdout, header+"\n", header+"Binding\n")
	}
}
