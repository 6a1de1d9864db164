//go:build e2e

package pods

import (
	"slices"
	"strings"
	"testing"

	"credd/test/lab"
)

// The pods are admitted under "restricted", so no value here takes them out of it.
func TestEachValueArrivesInThePod(t *testing.T) {
	t.Parallel()
	kube := lab.SharedKube(t)
	listed, other, unselected := newRestrictedNamespace(t), newRestrictedNamespace(t), newRestrictedNamespace(t)
	kube.Kubectl(t, "", "label", "namespace", string(listed), string(other), "runners=values").Must(t)
	v := values{Label: "values", Image: chartImage, Config: smallConfig}
	file := "--values=" + lab.TempFile(t, "more.yaml", `
metrics: ":9464"
extraEnv:
  - {name: NO_PROXY, value: "a \"b\"\n c"}
  - {name: VAULT_HEADERS, valueFrom: {secretKeyRef: {name: gateway, key: headers}}}
imagePullSecrets: [{name: credd}, {name: both}]
securityContext: {runAsUser: 1000660001, runAsGroup: 7}
namespaceSelector: {matchLabels: {runners: values}}
namespaceRules: [`+string(listed)+`]
`)
	installChart(t, listed, v, file)
	admit := func(t *testing.T, n kubeNamespace, spec string) admitted {
		return n.admit(t, podYAML(labelled(v.Label), spec+oneContainer))
	}
	pod := admit(t, listed, "")
	sidecar := pod.Spec.InitContainers[0]

	t.Run("metrics", func(t *testing.T) {
		if !slices.Contains(sidecar.Args, "--metrics=:9464") || len(sidecar.Ports) != 1 || sidecar.Ports[0].ContainerPort != 9464 {
			t.Errorf("the sidecar runs with %q and has the ports %v", sidecar.Args, sidecar.Ports)
		}
	})
	t.Run("extraEnv", func(t *testing.T) {
		last := sidecar.Env[len(sidecar.Env)-1]
		if sidecar.variables()["NO_PROXY"] != "a \"b\"\n c" || last.ValueFrom.SecretKeyRef.Name != "gateway" {
			t.Errorf("the sidecar has %+v", sidecar.Env)
		}
		if _, has := pod.Spec.Containers[0].variables()["VAULT_HEADERS"]; has {
			t.Error("the runner has the sidecar's variable")
		}
	})
	t.Run("securityContext", func(t *testing.T) {
		if c := sidecar.SecurityContext; *c.RunAsUser != 1000660001 || *c.RunAsGroup != 7 || !c.ReadOnlyRootFilesystem {
			t.Errorf("the sidecar runs as %d:%d, with %+v", *c.RunAsUser, *c.RunAsGroup, c)
		}
	})
	t.Run("imagePullSecrets", func(t *testing.T) {
		listed.create(t, "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: account}]}")
		for spec, want := range map[string][]named{
			"": {{"credd"}, {"both"}},
			"imagePullSecrets: [{name: own}, {name: both}], ": {{"own"}, {"both"}, {"credd"}},
			"serviceAccountName: puller, ":                    {{"account"}, {"credd"}, {"both"}},
		} {
			if got := admit(t, listed, spec).Spec.ImagePullSecrets; !slices.Equal(got, want) {
				t.Errorf("with %q the pod has %v", spec, got)
			}
		}
	})
	t.Run("namespaceSelector", func(t *testing.T) {
		// Another test's release may cover that namespace, and then refuses the pod.
		result := unselected.dryRun(t, podYAML(labelled(v.Label), oneContainer))
		if !strings.Contains(result.Stderr, noRelease) && len(specOf(t, result.Must(t).Stdout).InitContainers) > 0 {
			t.Errorf("a pod in another namespace is served: %v", result)
		}
	})
	t.Run("namespaceRules", func(t *testing.T) {
		if source := pod.Spec.volume(sidecar.mounts()["/etc/credd-namespace"]).ConfigMap; source == nil || source.Name != "credd" {
			t.Errorf("in a listed namespace the sidecar has the mounts %v", sidecar.mounts())
		}
		// Nor may a volume of the pod's own take the ConfigMap's place.
		got := admit(t, other, "volumes: [{name: credd-namespace, emptyDir: {}}], ").Spec.InitContainers[0]
		if got.mounts()["/etc/credd-namespace"] != "" {
			t.Errorf("in another the sidecar has the mounts %v", got.mounts())
		}
	})
	t.Run("the hook's pod is admitted, and needs no Secret of the runners'", func(t *testing.T) {
		job := fromYAML[object](t, helm(t, v, "template", file, "--show-only=templates/hook.yaml").Must(t).Stdout)
		hook := job.at(t, "spec", "template")
		hook["apiVersion"], hook["kind"], hook["metadata"] = raw(t, "v1"), raw(t, "Pod"), raw(t, named{"hook"})
		lab.MustContain(t, listed.admit(t, string(raw(t, hook))).text, `"optional": true`, `"validate"`)
	})

	t.Run("an upgrade changes the hash, and can leave the uid to the cluster", func(t *testing.T) {
		v.Image += "-next"
		notes := installChart(t, listed, v, "--set=securityContext.runAsUser=null")
		next := admit(t, listed, "")
		before, after := pod.Metadata.Labels["credd/config-hash"], next.Metadata.Labels["credd/config-hash"]
		if before == "" || before == after || !strings.Contains(notes, "credd/config-hash!="+after+"'") {
			t.Errorf("the hash went from %q to %q, and the notes say %s", before, after, notes)
		}
		if uid := next.Spec.InitContainers[0].SecurityContext.RunAsUser; uid != nil {
			t.Errorf("the sidecar runs as %d", *uid)
		}
		if strings.Contains(next.text, `"credd-namespace"`) {
			t.Error("by default the pod has its namespace's ConfigMap")
		}
	})
}

// The sidecar has the config as the chart gives it, and a folder in place of the ConfigMap.
func TestANamespaceCannotSendTheTokenElsewhere(t *testing.T) {
	t.Parallel()
	vault, user, configMap := lab.SharedVault(t), lab.NewUser(t), lab.Dir(t)
	kv, elsewhere := vault.MountKV(t, 2), vault.Proxy(t)
	password := put(t, vault, kv+"/a")
	// With no vault block of its own, the config has none that would win.
	v := values{Image: chartImage, Config: lab.Rule("a.example.test", kv+"/a")}
	job := fromYAML[object](t, helm(t, v, "template", "--show-only=templates/hook.yaml").Must(t).Stdout)
	config := lab.Decode[string](t, string(job.at(t, "spec", "template", "metadata", "annotations")["credd/config"]))
	user.WriteConfig(t, strings.Replace(config, "/etc/credd-namespace", configMap, 1))
	daemon := user.Env(vault.Env(vault.Reader(t, kv))...).Serve(t)

	lab.ReplaceFile(t, configMap+"/rules.hcl", lab.Rule("b.example.test", kv+"/a"))
	daemon.Await(t, func() bool { return user.Run(t, "credd", "get", "b.example.test").Line() == password })

	named := elsewhere.NamedHCL("other", "") + lab.Rule("b.example.test", kv+"/a", `vault = "other"`)
	lab.ReplaceFile(t, configMap+"/rules.hcl", elsewhere.HCL()+named)
	daemon.Await(t, func() bool { return strings.Contains(daemon.Log(), "may hold only rule blocks") })
	user.MustRun(t, "credd", "flush")
	mustGet(t, user.Run(t, "credd", "get", "b.example.test"), password)
	if calls := len(elsewhere.Calls()); calls > 0 {
		t.Errorf("the namespace's Vault had %d calls", calls)
	}
}
