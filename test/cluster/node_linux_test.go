//go:build cluster

package cluster

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"credd/test/lab"
)

// A cluster has one node, and the hosts that its pods need.
type cluster struct {
	hosts
	kube *lab.Kube
	// admin is root on the node, and administers Vault and the cluster. Its
	// folder has what the manual's commands expect.
	admin   lab.User
	kubelet *lab.Process
}

// newCluster returns a cluster whose kubelet has not started yet.
func newCluster(t *testing.T) *cluster {
	c := &cluster{hosts: startHosts(t), kube: lab.SharedKube(t)}
	c.vault.TrustKube(t, c.kube, "kubernetes")
	c.vault.MountKVAt(t, "aws", 1) // for Crossplane's policy to name
	c.admin = lab.NewUserWithoutCredd(t).OnPath(built(t, "build/linux_"+runtime.GOARCH)).Env(
		"KUBECONFIG="+c.kube.Config, "VAULT_ADDR=https://"+vaultHost+":8200",
		"VAULT_CACERT="+c.vault.CA.File, "VAULT_TOKEN="+c.vault.RootToken)
	c.admin.MustRun(t, "cp", "-R", lab.Checkout(t)+"/packaging", ".")
	c.admin.MustRun(t, "cp", "packaging/kubernetes/common/credd.hcl", "packaging/kubernetes/crossplane.hcl", ".")
	c.admin.MustRun(t, "cp", c.vault.CA.File, "vault-ca.pem")
	c.admin.MustRun(t, "cp", c.forge.CA.File, "host-ca.pem")

	c.startControllers(t)
	startRuntime(t)
	c.admin.MustRun(t, "crane", "push", built(t, "image"), creddImage)
	shellImage(t, c.admin).push(t, c.admin, pauseImage, "sleep", "inf")
	newRunnerImage(t, c.admin).push(t, c.admin, runnerImage, "sh")
	return c
}

func (c *cluster) startControllers(t *testing.T) {
	user := lab.NewUserWithoutCredd(t)
	common := []string{"--kubeconfig=" + c.kube.Config, "--secure-port=0", "--leader-elect=false"}
	user.Start(t, lab.Tool(t, "kube-scheduler"), common...)
	user.Start(t, lab.Tool(t, "kube-controller-manager"), append(common, "--root-ca-file="+c.kube.CA.File,
		"--controllers=job,serviceaccount,root-ca-cert-publisher,nodelifecycle,garbagecollector",
		"--node-monitor-grace-period=10m")...)
}

const runtimeSocket = "/run/containerd/containerd.sock"

// onNode is the environment of the node's services. It has nothing of Vault's.
func onNode(t *testing.T) lab.User {
	return lab.NewUserWithoutCredd(t).Unset("XDG_RUNTIME_DIR").Env(
		"PATH=" + built(t, "runtime/usr/bin") + ":" + built(t, "runtime/usr/sbin") + ":/usr/sbin:/usr/bin:/sbin:/bin")
}

func startRuntime(t *testing.T) {
	lab.Files{
		"cni/net.d/pods.conflist": fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
			"type": "bridge", "bridge": "cni0",
			"ipam": {"type": "host-local", "ranges": [[{"subnet": "10.88.0.0/24", "gateway": %q}]]}}]}`, nodeIP),
		// The box may not change cgroups, so no pod's limits are enforced.
		"containerd/config.toml": fmt.Sprintf(`version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni = { bin_dir = %q, conf_dir = "/etc/cni/net.d" }
`, pauseImage, built(t, "runtime/usr/lib/cni")),
	}.Write(t, "/etc")
	node := onNode(t)
	node.Start(t, "containerd", "--log-level=warn").Await(t, func() bool {
		return node.Run(t, "test", "-S", runtimeSocket).Code == 0
	})
}

// startKubelet returns once the node takes pods.
func (c *cluster) startKubelet(t *testing.T, flags ...string) {
	config := lab.TempFile(t, "kubelet.yaml", `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
containerRuntimeEndpoint: unix://`+runtimeSocket+`
# The lab's API server has no client certificate, and only the box can reach this port.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
syncFrequency: 5s
`)
	c.kubelet = onNode(t).Start(t, lab.Tool(t, "kubelet"),
		append(flags, "--config="+config, "--kubeconfig="+c.kube.NodeConfig, "--node-ip="+nodeIP)...)
	c.kubelet.Await(t, func() bool {
		return c.admin.Run(t, "kubectl", "wait", "--for=condition=Ready", "node/"+lab.NodeName, "--timeout=2s").Code == 0
	})
}

// script runs commands of the manual.
func (c *cluster) script(t *testing.T, commands string) {
	t.Helper()
	result := c.admin.MustRun(t, "bash", "-euo", "pipefail", "-c", commands)
	if strings.Contains("\n"+result.Stderr, "\ncredd:") {
		lab.Fatalf(t, "credd warned: %v", result)
	}
}

// A namespace is one of the cluster's.
type namespace struct {
	name string
	kube *lab.Kube
}

// namespace makes a namespace that enforces Pod Security "restricted", and
// holds nothing but these service accounts.
func (c *cluster) namespace(t *testing.T, name string, accounts ...string) namespace {
	n := namespace{name, c.kube}
	n.kubectl(t, "create", "namespace", name).Must(t)
	n.kubectl(t, "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted").Must(t)
	for _, account := range accounts {
		c.kube.ServiceAccount(t, name, account)
	}
	return n
}

func (n namespace) kubectl(t *testing.T, args ...string) lab.Result {
	t.Helper()
	return n.kube.Kubectl(t, "", append([]string{"--namespace=" + n.name}, args...)...)
}

func (n namespace) create(t *testing.T, manifest string) {
	t.Helper()
	n.kube.Kubectl(t, manifest, "create", "--filename=-", "--namespace="+n.name).Must(t)
}

// runJob runs a script in a Job with credd's label, and returns the log of all its containers.
func (n namespace) runJob(t *testing.T, name, script string) string {
	t.Helper()
	n.create(t, fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: %s},
 spec: {backoffLimit: 0, template: {metadata: {%s}, spec: %s}}}`, name, label, podSpec("ci", runnerImage, script)))
	n.await(t, "job/"+name, ".status.succeeded", "1")
	return n.kubectl(t, "logs", "job/"+name, "--all-containers").Must(t).Stdout
}

// A runner is a pod with credd's label that stays up.
type runner struct {
	namespace
	pod string
}

func (n namespace) startRunner(t *testing.T, name, annotations string) runner {
	t.Helper()
	metadata := fmt.Sprintf("name: %s, annotations: {%s}, %s", name, annotations, label)
	n.create(t, pod(metadata, podSpec("ci", runnerImage, "trap exit TERM; sleep inf & wait")))
	n.await(t, "pod/"+name, ".status.containerStatuses[0].ready", "true")
	return runner{n, name}
}

// run runs a script in the runner's own container.
func (r runner) run(t *testing.T, script string) lab.Result {
	t.Helper()
	return r.runWith(t, "", script)
}

func (r runner) runWith(t *testing.T, stdin, script string) lab.Result {
	t.Helper()
	return r.kube.Kubectl(t, stdin, "exec", "--namespace="+r.name, r.pod, "--container=app", "--stdin", "--", "sh", "-ec", script)
}

func (r runner) stop(t *testing.T) {
	t.Helper()
	r.kubectl(t, "delete", "pod", r.pod).Must(t)
}

// await waits until a field of an object holds want. If it never does, the
// test shows what went on in the namespace.
func (n namespace) await(t *testing.T, object, field, want string) {
	t.Helper()
	arrived := false
	defer func() {
		if !arrived {
			t.Log(n.kubectl(t, "events"), n.kubectl(t, "logs", object, "--all-containers", "--ignore-errors"))
		}
	}()
	lab.Eventually(t, fmt.Sprintf("%s of %s to be %s", field, object, want), func() bool {
		return n.kubectl(t, "wait", object, "--for=jsonpath={"+field+"}="+want, "--timeout=5s").Code == 0
	})
	arrived = true
}

// podSpec returns the YAML of a pod that meets "restricted" and runs a script.
// The cluster has no DNS, so the pod lists the hosts.
func podSpec(account, image, script string) string {
	return fmt.Sprintf(`{
  serviceAccountName: %s, restartPolicy: Never, terminationGracePeriodSeconds: 10,
  hostAliases: [{ip: %s, hostnames: [%s]}],
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  containers: [{
    name: app, image: %q, imagePullPolicy: Always, command: [sh, -exc, %q],
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}`,
		account, nodeIP, strings.Join(hostNames, ", "), image, script)
}

func pod(metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {%s}, spec: %s}", metadata, spec)
}
