//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"credd/test/lab"
)

// released has the chart and some manifests as they were at that commit.
func released(t *testing.T) string { return lab.Checkout(t) + "/test/cluster/testdata/fc4d8a9" }

func (c *cluster) testBadUpgrade(t *testing.T, ci namespace) {
	const typo = "pathh"
	config := c.admin.WriteFile(t, "typo.hcl", strings.Replace(lab.ReadFile(t, c.admin.Path("credd.hcl")), "path =", typo+" =", 1))
	result := c.admin.MustFail(t, "helm", "upgrade", "credd", "packaging/helm/credd", "--reuse-values", "--set-file=config="+config)
	lab.MustContain(t, result.Stderr, "UPGRADE FAILED", "/etc/credd/credd.hcl:", typo)

	ci.runJob(t, "after-typo", clone)
	if strings.Contains(c.newPod(t), typo) {
		t.Error("new pods get the bad config")
	}
}

func (c *cluster) testUpgrade(t *testing.T, ci namespace) {
	c.helm(t, "uninstall credd")
	lab.Eventually(t, "the policy to go", func() bool { return !strings.Contains(c.newPod(t), creddImage) })
	install, _ := guide(t)
	c.script(t, strings.Replace(install[1], "packaging/helm/credd", released(t)+"/chart", 1))
	c.awaitInPods(t, creddImage)
	old := ci.startRunner(t, "old", "")
	defer old.stop(t)

	// With this flag, helm gives the chart none of its new defaults.
	c.helm(t, "upgrade credd packaging/helm/credd --reuse-values")
	c.awaitInPods(t, "credd/config-hash")
	lab.MustContain(t, c.newPod(t), "runAsUser: 65532")
	ci.runJob(t, "upgraded", clone+"; cd /tmp/app; tofu init; "+push)
	old.run(t, clone+"; "+push).Must(t)

	policies := ci.kubectl(t, "get", "mutatingadmissionpolicies", "--output=jsonpath={.items[*].metadata.name}").Must(t).Line()
	if policies != "credd-crossplane credd-true" {
		t.Errorf("the policies are %s", policies)
	}
	stale := ci.kubectl(t, "get", "pods", "--selector=credd/inject,!credd/config-hash", "--output=name").Must(t).Line()
	if stale != "pod/old" {
		t.Errorf("the pods with an old config are %s", stale)
	}
}

// testManifests runs the BuildKit Job's manifest, with the runner's image in place of BuildKit's.
func (c *cluster) testManifests(t *testing.T) {
	n := namespace{"flux-system", c.kube}
	n.kubectl(t, "create", "namespace", n.name).Must(t)
	c.vault.Put(t, "secret/flux-system/gitlab", lab.Data{"username": "ci", "token": c.forge.Password()})
	c.vault.Put(t, "secret/flux-system/registry", lab.Data{"username": "ci", "password": c.registry.Password()})

	for _, m := range []struct{ name, dir string }{{"released", released(t)}, {"current", "packaging/kubernetes"}} {
		patch := fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"template": {"spec": {
			"hostAliases": [{"ip": %q, "hostnames": [%q, %q, %q]}],
			"containers": [{"name": "build", "image": %q, "args": [%q]}]}}}}`,
			m.name, nodeIP, vaultHost, gitHost, registryHost, runnerImage, clone+"; "+push)
		c.admin.MustRun(t, "bash", "-euo", "pipefail", "-c", `
			cp -R "$1/common" "$0"; cp vault-ca.pem host-ca.pem "$0"
			kubectl apply --kustomize "$0" --namespace flux-system
			kubectl patch --local --filename "$1/buildkit-job.yaml" --patch "$2" --output json |
				kubectl create --namespace flux-system --filename -`, m.name, m.dir, patch)
		n.await(t, "job/"+m.name, ".status.succeeded", "1")
	}
}
