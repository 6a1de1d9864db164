//go:build e2e

package cloud

import (
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"credd/test/lab"
)

func manifest(t *testing.T, name string) string {
	t.Helper()
	return lab.ReadFile(t, lab.Checkout(t)+"/packaging/kubernetes/"+name)
}

func TestCrossplanesProviderConfigNamesNoSecret(t *testing.T) {
	t.Parallel()
	// secret_suffix is left: it names where tofu keeps its state.
	reference := regexp.MustCompile(`(?i)secret(s|name|ref|keyref)?\s*:|(kind|source):\s*secret`)
	if found := reference.FindString(manifest(t, "crossplane-workspace.yaml")); found != "" {
		t.Errorf("it has %q", found)
	}
}

// This runs the example's rules, variables and module. Package pods runs its
// containers, mounts and login.
func TestCrossplaneExampleReachesGitTheRegistriesAndAWS(t *testing.T) {
	w := newWorld(t)
	gitlab, ecr, bucket := lab.NewForge(t), w.ECR(t, lab.AWSRegion), w.Bucket(t)
	w.Internet.Handle(t, "gitlab.example.com", gitlab)
	gitlab.AddRepo(t, "team/app", lab.Module())
	gitlab.AddModule(t, "team/network/aws")
	ecr.Registry.AddImage(t, "team/app")
	w.Vault.Put(t, w.KV+"/shared/gitlab", lab.Data{"username": "ci", "password": gitlab.Password()})
	role := w.role(t, "crossplane")
	w.role(t, "ecr")

	_, rules, _ := strings.Cut(manifest(t, "crossplane.hcl"), "\nrule ")
	config := w.here("rule " + rules)
	volume := w.Path("volume")
	w.Env("CREDD_SOCKET="+volume+"/run/credd.sock").
		Serve(t, "--install", volume, "--git-scope=path", "--config", w.WriteFile(t, "sidecar.hcl", config))

	_, workspace, _ := strings.Cut(manifest(t, "crossplane-workspace.yaml"), "\n---\n")
	var parsed struct {
		Spec struct{ ForProvider struct{ Module string } }
	}
	lab.Must(t, yaml.Unmarshal([]byte(workspace), &parsed))
	module := parsed.Spec.ForProvider.Module + s3Backend
	runner := w.Project(t, lab.Files{"main.tf": module}).
		Unset("VAULT_TOKEN", "VAULT_ADDR").Env(runnerVariables(t, volume)...)
	runner.MustRun(t, "sh", "-ec", "tofu init; tofu apply -auto-approve; crane digest "+ecr.Host+"/team/app")

	// With nothing in its state, the provider would never call the Workspace ready.
	lab.MustContain(t, bucket.Object("app.tfstate").Content, "hello")
	w.mustNotLeakKeys(t, role)
	w.MustNotLeak(t, append(ecr.Passwords(), gitlab.Password())...)
}

// runnerVariables returns the provider's variables that lead into the volume.
func runnerVariables(t *testing.T, volume string) []string {
	t.Helper()
	inVolume := regexp.MustCompile(`(?m)(?:^(\w+)=|\{name: (\w+), value: )/credd(/[\w./]+)`)
	variables := []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=include.path"} // as with no private CA
	for _, match := range inVolume.FindAllStringSubmatch(manifest(t, "common/runner.env")+manifest(t, "crossplane.yaml"), -1) {
		variables = append(variables, match[1]+match[2]+"="+volume+match[3])
	}
	return variables
}
