//go:build e2e && root

package pods

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"credd/test/lab"
)

// TestGuide follows the manual: its roles, its two releases, and its lines for each runner.
func TestGuide(t *testing.T) {
	t.Parallel()
	cluster(t)
	vault, forge, registry := lab.NewVault(t), lab.NewForge(t), lab.NewForge(t)
	makeRoles(t, vault)
	installAsTheGuideSays(t, vault, forge, registry)
	metadata := guidesMetadata(t)

	t.Run("each runner is served", func(t *testing.T) {
		for _, r := range runners {
			spec := admitRunner(t, r, metadata[r.name]).spec
			mustBeServed(t, spec.Containers[0])
			plugins := r.home + "/.terraform.d/plugins"
			if r.name == crossplane.name || r.name == gitLab.name {
				plugins = "/credd-data/opentofu/plugins"
			}
			if mounts := spec.Containers[0].mounts(); mounts[plugins] != "credd" {
				t.Errorf("%s has the mounts %v", r.name, mounts)
			}
			for _, other := range spec.Containers[1:] {
				if len(other.Env) > 0 {
					t.Errorf("%s's container %s is served too", r.name, other.Name)
				}
			}
		}
	})

	// Each runner has a repository that only its own password opens.
	tenants, passwords, repos := []runner{gitLab, atlantis, crossplane}, map[string]string{}, map[string]string{}
	for _, r := range tenants {
		passwords["team/"+r.name], repos[r.name] = lab.Canary(), forge.AddRepo(t, "team/"+r.name, lab.Module())
		vault.Put(t, "secret/"+r.namespace+"/gitlab", lab.Data{"username": "ci", "token": passwords["team/"+r.name]})
	}
	forge.Accept(func(a lab.Attempt) bool { return a.Password == passwords[a.Repo] })
	vault.Put(t, "secret/shared/registry", lab.Data{"username": "ci", "password": registry.Password()})
	base := registry.AddImage(t, "team/base")

	for _, r := range tenants {
		t.Run(r.name+" does its own job, and no other's", func(t *testing.T) {
			p := admitRunner(t, r, metadata[r.name]).prepare(t).start(t)
			c := p.project(t, lab.RootModule("git::"+repos[r.name]))
			run(t, c, "tofu", "init").Must(t)
			run(t, c, "crane", "copy", base, registry.Host+"/team/"+r.name).Must(t)
			keys := run(t, c, inPod, "aws", "default")
			if got := strings.Contains(keys.Stdout, awsSecretKey); got != (r.name == crossplane.name) {
				t.Errorf("asking for Crossplane's AWS keys gave %v", keys)
			}

			paths := map[string]bool{"aws/sts/crossplane": r.name == crossplane.name}
			for _, other := range tenants {
				paths["secret/data/"+other.namespace+"/gitlab"] = other.name == r.name
			}
			for path, want := range paths {
				if got := p.mayRead(t, vault, path); got != want {
					t.Errorf("its account may read %s: %t", path, got)
				}
			}
		})
	}

	t.Run("Crossplane's label does not give its keys", func(t *testing.T) {
		p := admitRunner(t, gitLab, metadata[crossplane.name]).prepare(t).start(t)
		if result := run(t, p.consumer, inPod, "aws", "default"); result.Code == 0 || !strings.Contains(result.Stderr, "not authorized") {
			t.Errorf("want Vault's refusal of the login: %v", result)
		}
	})
}

func installAsTheGuideSays(t *testing.T, vault *lab.Vault, forge, registry *lab.Forge) {
	dir := common(t, vault.Endpoint, forge.CA, "gitlab.example.com", forge.Host, "registry.example.com", registry.Host)
	lab.Must(t, os.Symlink(lab.Checkout(t)+"/packaging", dir+"/packaging"))
	commands := lab.Examples(t, manual, "sh", steps)
	script := `helm() { command helm "$@" --no-hooks; } # no kubelet is here to run them` + "\n" +
		strings.ReplaceAll(commands[runnersRelease]+commands[crossplanesRelease], `gitlab\.example\.com`, strings.ReplaceAll(forge.Host, ".", `\.`))
	lab.NewUserWithoutCredd(t).Env("KUBECONFIG="+lab.SharedKube(t).Config).In(dir).MustRun(t, "bash", "-euc", script)
	namespace := newRestrictedNamespace(t)
	for _, word := range []string{"true", "crossplane"} {
		namespace.awaitImage(t, word, "images.example.com/credd")
	}
}

// guidesMetadata returns the labels and annotations that the manual gives each runner, by its name.
func guidesMetadata(t *testing.T) map[string]object {
	examples := lab.Examples(t, manual, "yaml", len(runners))
	at := func(example int, path ...string) object { return fromYAML[object](t, examples[example]).at(t, path...) }
	return map[string]object{
		buildKit.name:       at(0, "spec", "template", "metadata"),
		gitLab.name:         gitLabMetadata(t, at(1, "runners")),
		actions.name:        at(2, "template", "metadata"),
		tofuController.name: at(3, "spec", "runnerPodTemplate", "metadata"),
		atlantis.name:       at(4, "podTemplate"),
		crossplane.name:     at(5, "spec", "deploymentTemplate", "spec", "template", "metadata"),
	}
}

// admitRunner returns a runner's own pod as the API server would store it with this metadata.
func admitRunner(t *testing.T, r runner, metadata object) *pod {
	t.Helper()
	spec := fromYAML[object](t, r.base)
	spec["serviceAccountName"] = raw(t, specOf(t, r.pod(t)).ServiceAccountName)
	spec["automountServiceAccountToken"] = raw(t, false)
	metadata["name"] = raw(t, r.name)
	manifest := raw(t, object{"apiVersion": raw(t, "v1"), "kind": raw(t, "Pod"), "metadata": raw(t, metadata), "spec": raw(t, spec)})
	got := kubeNamespace(r.namespace).admit(t, string(manifest))
	return &pod{runner: r, spec: got.Spec, annotations: got.Metadata.Annotations}
}

// mayRead reports whether any of the manual's roles lets the pod's account read a path.
func (p *pod) mayRead(t *testing.T, vault *lab.Vault, path string) bool {
	t.Helper()
	jwt := lab.ReadFile(t, p.volume("credd-private")+"/token")
	for _, role := range []string{"credd", "crossplane"} {
		login := vault.Call(t, "", http.MethodPost, "auth/kubernetes/login", lab.Data{"role": role, "jwt": jwt})
		if login.Status == http.StatusOK && vault.Call(t, login.Auth.Token, http.MethodGet, path, nil).Status == http.StatusOK {
			return true
		}
	}
	return false
}

func gitLabMetadata(t *testing.T, runners object) object {
	var config struct {
		Runners []struct {
			Kubernetes struct {
				Labels      map[string]string `toml:"pod_labels"`
				Annotations map[string]string `toml:"pod_annotations"`
			}
		}
	}
	lab.Must(t, toml.Unmarshal([]byte(lab.Decode[string](t, string(runners["config"]))), &config))
	pod := config.Runners[0].Kubernetes
	return object{"labels": raw(t, pod.Labels), "annotations": raw(t, pod.Annotations)}
}
