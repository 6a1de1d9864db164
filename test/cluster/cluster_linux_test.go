//go:build cluster

package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"credd/test/lab"
)

const label = `labels: {credd/inject: "true"}`

// The parts run in turn, since each ends by counting Vault's tokens.
func TestCluster(t *testing.T) {
	c := newCluster(t)
	c.startKubelet(t, c.installProvider(t)...)
	if *hold {
		defer c.hold(t)
	}
	c.installChart(t)

	ci := c.namespace(t, "ci", "ci")
	c.vault.Put(t, "secret/ci/gitlab", lab.Data{"username": "ci", "token": c.forge.Password()})
	c.vault.Put(t, "secret/ci/registry", lab.Data{"username": "ci", "password": c.registry.Password()})
	c.forge.AddRepo(t, "team/module", lab.Module())
	c.forge.AddModule(t, "team/network/aws")
	c.forge.AddRepo(t, "team/app", lab.RootModule(gitHost+"/team/network/aws", "git::https://"+gitHost+"/team/module.git"))

	if !t.Run("a Job with only the label clones, inits and pushes", func(t *testing.T) { c.testJob(t, ci) }) {
		return // the rest would each wait in vain
	}
	t.Run("an upgrade with a bad config fails, and changes no pod", func(t *testing.T) { c.testBadUpgrade(t, ci) })
	t.Run("a job's own login stays off the disk", func(t *testing.T) { c.testDisk(t, ci) })

	c.helm(t, "upgrade credd packaging/helm/credd --reuse-values --set namespaceRules={ci,atlantis} --set metrics=127.0.0.1:9464")
	c.awaitInPods(t, "--metrics")
	t.Run("a neighbour cannot read its secret", c.testNeighbour)
	t.Run("a pod that stays up", func(t *testing.T) { c.testRunningPod(t, ci) })
	t.Run("a container ahead of credd is named as the cause", func(t *testing.T) { testWrongOrder(t, ci) })
	t.Run("Vault decides each pod's image pull", c.testPulls)
	t.Run("the manifests work, and so do those of an earlier release", c.testManifests)
	t.Run("an earlier release's chart is upgraded", func(t *testing.T) { c.testUpgrade(t, ci) })
}

// guide returns the manual's commands that install, and those that check a pod.
func guide(t *testing.T) (install []string, check string) {
	const checkStep = 2
	commands := lab.Examples(t, "docs/kubernetes.md", "sh", 5)
	return slices.Concat(commands[:checkStep], commands[checkStep+1:]), commands[checkStep]
}

// installChart follows the manual.
func (c *cluster) installChart(t *testing.T) {
	install, _ := guide(t)
	for _, commands := range install {
		c.script(t, commands)
	}
	c.awaitInPods(t, creddImage)
}

func (c *cluster) helm(t *testing.T, args string) {
	t.Helper()
	c.admin.MustRun(t, "helm", strings.Fields(args)...)
}

// newPod returns a labelled pod as the API server would store it now.
func (c *cluster) newPod(t *testing.T) string {
	probe := pod("name: probe, "+label, podSpec("default", runnerImage, "true"))
	return c.kube.Kubectl(t, probe, "create", "--dry-run=server", "-oyaml", "-f-").Stdout
}

func (c *cluster) awaitInPods(t *testing.T, text string) {
	t.Helper()
	lab.Eventually(t, "new pods to get "+text, func() bool { return strings.Contains(c.newPod(t), text) })
}

const (
	clone = "git clone https://" + gitHost + "/team/app.git /tmp/app"
	push  = "tar cf /tmp/layer.tar /etc/passwd; " +
		"crane append --oci-empty-base -f /tmp/layer.tar -t " + registryHost + "/team/app:built"
)

func (c *cluster) testJob(t *testing.T, ci namespace) {
	log := ci.runJob(t, "build", clone+"; cd /tmp/app; tofu init; "+push+`
		test ! -s "$HOME/.git-credentials"; mkdir "$XDG_DATA_HOME/own"`)

	attempts := slices.Concat(c.forge.Attempts(), c.registry.Attempts())
	for _, client := range []string{"git", "tofu", "docker"} {
		if !slices.ContainsFunc(attempts, func(a lab.Attempt) bool { return a.Client == client && a.Accepted }) {
			t.Errorf("%s never gave its host the password", client)
		}
	}
	if logins := c.logins(t); !slices.Equal(logins, []string{"ci/ci"}) {
		t.Errorf("Vault has had logins by %q", logins)
	}
	if left := c.tokens(t); left != 0 {
		t.Errorf("%d tokens are left in Vault", left)
	}
	if lab.Reveals(log, c.forge.Password()) || lab.Reveals(log, c.registry.Password()) {
		t.Error("the Job's log holds a password")
	}
}

// logins lists who has ever logged in to Vault, as NAMESPACE/ACCOUNT.
func (c *cluster) logins(t *testing.T) (accounts []string) {
	aliases, _ := c.vault.Read(t, "identity/entity-alias/id?list=true").Data["keys"].([]any)
	for _, id := range aliases {
		metadata, _ := c.vault.Read(t, fmt.Sprint("identity/entity-alias/id/", id)).Data["metadata"].(lab.Data)
		accounts = append(accounts, fmt.Sprint(metadata["service_account_namespace"], "/", metadata["service_account_name"]))
	}
	slices.Sort(accounts)
	return accounts
}

// The neighbour may log in, and has a rule of its own that names the other's secret.
func (c *cluster) testNeighbour(t *testing.T) {
	neighbour := c.namespace(t, "atlantis", "atlantis")
	neighbour.kubectl(t, "create", "configmap", "credd",
		"--from-literal=rules.hcl="+lab.Rule("other.example.com", "secret/ci/gitlab")).Must(t)
	c.forge.Reset()
	script := clone + " || /credd/bin/credd get other.example.com"
	neighbour.create(t, pod("name: app, "+label, podSpec("atlantis", runnerImage, script)))
	neighbour.await(t, "pod/app", ".status.phase", "Failed")

	lab.MustContain(t, neighbour.kubectl(t, "logs", "app", "--container=app").Must(t).Stdout, "denied", "secret/data/ci/gitlab")
	if attempts := c.forge.Attempts(); len(attempts) > 0 {
		t.Errorf("it had a credential: %v", attempts)
	}
	if !slices.Contains(c.logins(t), "atlantis/atlantis") {
		t.Error("it never logged in, so its denial shows nothing")
	}
}

func (c *cluster) testRunningPod(t *testing.T, ci namespace) {
	app := ci.startRunner(t, "runner", "credd/home: /home/ci")

	t.Run("the manual's checks pass", func(t *testing.T) {
		_, checks := guide(t)
		c.script(t, strings.NewReplacer("POD", "runner --namespace=ci", "CONTAINER", "app").Replace(checks))
	})
	t.Run("tofu finds its helper under HOME, and can cache plugins there", func(t *testing.T) {
		app.run(t, clone+`; cd /tmp/app; mkdir ~/.terraform.d/plugin-cache
			TF_PLUGIN_CACHE_DIR=~/.terraform.d/plugin-cache tofu init`).Must(t)
	})
	t.Run("the runner can write docker's config in place", func(t *testing.T) {
		app.run(t, `config=$(cat $DOCKER_CONFIG/config.json); echo "$config" >$DOCKER_CONFIG/config.json; `+push).Must(t)
	})
	t.Run("a new ConfigMap adds rules", func(t *testing.T) {
		const get = "/credd/bin/credd get --format=username other.example.com"
		if app.run(t, get).Code == 0 {
			t.Fatal("the host has a rule already")
		}
		ci.kubectl(t, "create", "configmap", "credd",
			"--from-literal=rules.hcl="+lab.Rule("other.example.com", "secret/ci/gitlab")).Must(t)
		lab.Eventually(t, "the rule to arrive", func() bool { return app.run(t, get).Line() == "ci" })
	})
	t.Run("it serves metrics", func(t *testing.T) {
		lab.MustContain(t, app.run(t, "wget -qO- http://127.0.0.1:9464/metrics").Must(t).Stdout, "credd_")
	})
	t.Run("a client waits for a sidecar that restarts", func(t *testing.T) {
		// The container may end before the command has reported.
		ci.kubectl(t, "exec", "runner", "--container=credd", "--", "credd", "stop")
		app.run(t, "git ls-remote https://"+gitHost+"/team/app.git").Must(t)
		ci.await(t, "pod/runner", ".status.initContainerStatuses[0].restartCount", "1")
	})
	t.Run("a ConfigMap cannot name a Vault, and a new pod's status says so", func(t *testing.T) {
		const refusal = "may hold only rule blocks"
		ci.kubectl(t, "patch", "configmap", "credd", `--patch={"data": {"vault.hcl": "vault \"other\" {}"}}`).Must(t)
		defer ci.kubectl(t, "delete", "configmap", "credd")
		lab.Eventually(t, "the sidecar to refuse it", func() bool {
			return strings.Contains(ci.kubectl(t, "logs", app.pod, "--container=credd").Stdout, refusal)
		})
		app.run(t, "git ls-remote https://"+gitHost+"/team/app.git").Must(t)

		ci.create(t, pod("name: late, "+label, podSpec("ci", runnerImage, "true")))
		lab.MustContain(t, ci.lastError(t, "late", 0), "vault.hcl:1", refusal)
	})

	if live := c.tokens(t); live != 1 {
		t.Errorf("Vault has %d tokens while one pod is logged in", live)
	}
	app.stop(t)
	if left := c.tokens(t); left != 0 {
		t.Errorf("%d tokens are left in Vault", left)
	}
}

// testWrongOrder has a pod as someone might merge it by hand from a manifest.
func testWrongOrder(t *testing.T, ci namespace) {
	const safe = `securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`
	ci.create(t, pod("name: misordered", fmt.Sprintf(`{
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  volumes: [{name: credd, emptyDir: {}}],
  initContainers: [
    {name: early, image: %[1]q, command: ["true"], %[3]s, volumeMounts: [
      {name: credd, mountPath: /usr/local/bin/docker-credential-vault, subPath: bin/docker-credential-vault}]},
    {name: credd, image: %[2]q, args: [serve, --install=/credd, --remember=1h], restartPolicy: Always, %[3]s,
     terminationMessagePolicy: FallbackToLogsOnError, volumeMounts: [{name: credd, mountPath: /credd}]}],
  containers: [{name: app, image: %[1]q, command: [sleep, inf], %[3]s}]}`, runnerImage, creddImage, safe)))
	lab.MustContain(t, ci.lastError(t, "misordered", 1), "first in initContainers")
}

// lastError waits for an init container to fail, deletes its pod, and returns what the pod's status said.
func (n namespace) lastError(t *testing.T, name string, container int) string {
	t.Helper()
	defer n.kubectl(t, "delete", "pod", name, "--now", "--wait=false")
	ended := fmt.Sprintf(".status.initContainerStatuses[%d].lastState.terminated", container)
	n.await(t, "pod/"+name, ended+".exitCode", "1")
	return n.kubectl(t, "get", "pod/"+name, "--output=jsonpath={"+ended+".message}").Must(t).Stdout
}
