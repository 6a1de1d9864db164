//go:build e2e

package pods

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"credd/test/lab"
)

// common returns a copy of the shared folder, with Crossplane's config, as someone would fill them in.
func common(t *testing.T, vault lab.Endpoint, hostCA *lab.CA, hosts ...string) string {
	t.Helper()
	fill := strings.NewReplacer(append(hosts, "https://vault.example.com:8200", vault.Addr)...)
	files := lab.Files{"vault-ca.pem": lab.ReadFile(t, vault.CA.File), "host-ca.pem": lab.ReadFile(t, hostCA.File)}
	entries, err := os.ReadDir(filepath.Join(lab.Checkout(t), "packaging/kubernetes/common"))
	lab.Must(t, err)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".pem" {
			files[entry.Name()] = fill.Replace(shipped(t, "common/"+entry.Name()))
		}
	}
	ecrRule := regexp.MustCompile(`rule "\*\.dkr\.ecr[^}]*}`) // package cloud has a stand-in for ECR, and runs it
	files["crossplane.hcl"] = ecrRule.ReplaceAllString(fill.Replace(shipped(t, "crossplane.hcl")), "")
	return files.Write(t, lab.Dir(t))
}

func TestPodsPassAServerSideDryRun(t *testing.T) {
	t.Parallel()
	kube, ca := lab.SharedKube(t), lab.NewCA(t)
	open, restricted := kube.Namespace(t), kube.Namespace(t)
	kube.Kubectl(t, "", "label", "namespace", restricted, "pod-security.kubernetes.io/enforce=restricted").Must(t)
	dir := common(t, lab.Endpoint{Addr: "https://vault.example.test", CA: ca}, ca)
	for _, namespace := range []string{open, restricted} {
		kube.Kubectl(t, "", "apply", "--kustomize", dir, "--namespace", namespace).Must(t)
	}
	kube.ServiceAccount(t, open, "atlantis")
	kube.ServiceAccount(t, open, actionsAccount)
	for _, account := range []string{actionsAccount, "atlantis", "provider-opentofu", "tf-runner"} { // their controllers make these
		kube.ServiceAccount(t, restricted, account)
	}
	dryRun := func(t *testing.T, manifest, namespace string) lab.Result {
		return kube.Kubectl(t, manifest, "create", "--dry-run=server", "--validate=strict", "--filename=-", "--namespace", namespace)
	}

	for _, r := range runners {
		t.Run(r.name, func(t *testing.T) {
			pod := r.pod(t)
			strict := dryRun(t, pod, restricted)
			if r.restricted {
				strict.Must(t)
				return
			}
			dryRun(t, pod, open).Must(t)
			lab.MustContain(t, strict.Stderr, "violates PodSecurity")
			if strings.Contains(strict.Stderr, `"credd`) {
				t.Errorf("credd is among the reasons: %v", strict)
			}
		})
	}
	dryRun(t, shipped(t, buildKit.file), open).Must(t)
}

func TestEveryManifestHasTheSameSidecar(t *testing.T) {
	t.Parallel()
	sidecar := func(pod string) string {
		c := lab.Decode[[]object](t, string(lab.Decode[object](t, pod).at(t, "spec")["initContainers"]))[0]
		return regexp.MustCompile(`,"--(allow-uid|git-scope)=[^"]+"`).ReplaceAllString(string(raw(t, c)), "")
	}
	want := sidecar(crossplane.pod(t))
	for _, r := range runners {
		pod := r.pod(t)
		if diff := cmp.Diff(want, sidecar(pod)); diff != "" {
			t.Errorf("%s differs from crossplane.yaml:\n%s", r.file, diff)
		}
		spec := specOf(t, pod)
		if spec.InitContainers[0].RestartPolicy != "Always" {
			t.Errorf("%s: credd is no native sidecar, so the pod would wait for it to end", r.file)
		}
		mustKeepOnlyWritesInMemory(t, spec, spec.Containers[0])
	}
}

func mustKeepOnlyWritesInMemory(t *testing.T, spec podSpec, served containerSpec) {
	t.Helper()
	for path, medium := range map[string]string{"/credd": "", "/credd/docker": "Memory"} {
		if v := spec.volume(served.mounts()[path]); v.EmptyDir == nil || v.EmptyDir.Medium != medium {
			t.Errorf("%s of %s is not an emptyDir with the medium %q", path, served.Name, medium)
		}
	}
}

// Whoever could write a ConfigMap would decide where the pod's token and its logins
// go. The Secrets of the common folder hold only the config, variables and CAs.
func TestAManifestReadsOnlyTheCommonFoldersSecrets(t *testing.T) {
	t.Parallel()
	reference := regexp.MustCompile(`"(?:secretName"|secret(?:Ref|KeyRef)?":\s*\{[^}]*"name"):\s*"([^"]*)"`)
	for _, r := range runners {
		if strings.Contains(strings.ToLower(shipped(t, r.file)), "configmap") {
			t.Errorf("%s reads a ConfigMap", r.file)
		}
		var secrets []string
		for _, match := range reference.FindAllStringSubmatch(r.pod(t), -1) {
			secrets = append(secrets, match[1])
		}
		slices.Sort(secrets)
		if !slices.Equal(secrets, []string{"credd", "credd-env", "credd-host-ca"}) {
			t.Errorf("%s reads the Secrets %q", r.file, secrets)
		}
	}
}

func TestActionsRunnerKeepsItsOwnAccount(t *testing.T) {
	t.Parallel()
	if account := specOf(t, actions.pod(t)).ServiceAccountName; account != actionsAccount {
		t.Errorf("it runs as %s, which has no Role", account)
	}
}
