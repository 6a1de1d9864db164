//go:build e2e

package pods

import (
	"path"
	"slices"
	"strings"
	"testing"

	"credd/test/lab"
)

// These are parts of TestChart, and run while the chart is installed.

func testShapes(t *testing.T, namespace kubeNamespace) {
	for name, spec := range map[string]string{
		"bare":              `automountServiceAccountToken: false, ` + oneContainer,
		"with an API token": oneContainer,
		"init containers": `initContainers: [{name: first, SAFE}, {name: proxy, restartPolicy: Always, SAFE}],
			containers: [{name: app, SAFE}, {name: other, SAFE}]`,
		"volumes": `volumes: [{name: own, emptyDir: {}}, {name: key, secret: {secretName: key, defaultMode: 288}}],
			containers: [{name: app, SAFE, volumeMounts: [{name: own, mountPath: /own, subPath: a}]}]`,
		"a mount where credd has one": `volumes: [{name: own, emptyDir: {}}],
			containers: [{name: app, SAFE, volumeMounts: [{name: own, mountPath: /etc/host-ca}]}]`,
		"such a mount with a final slash": `volumes: [{name: own, emptyDir: {}}],
			containers: [{name: app, SAFE, volumeMounts: [{name: own, mountPath: /etc/host-ca/}]}]`,
		"env and envFrom": `containers: [{name: app, SAFE, envFrom: [{secretRef: {name: own}}], env: [
			{name: A, value: "$(CREDD_SOCKET) \"a\"\n"}, {name: EMPTY},
			{name: B, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]}]`,
		"its own GIT_CONFIG_COUNT": `containers: [{name: app, SAFE, env: [
			{name: GIT_CONFIG_COUNT, valueFrom: {configMapKeyRef: {name: own, key: count}}},
			{name: GIT_CONFIG_KEY_0, value: user.name}, {name: GIT_CONFIG_VALUE_0, value: own}]}]`,
		"its own DOCKER_CONFIG": `containers: [{name: app, SAFE, env: [{name: DOCKER_CONFIG, value: /own}]},
			{name: other, SAFE}]`,
	} {
		t.Run(name, func(t *testing.T) {
			own := namespace.admit(t, podYAML("", spec)).Spec
			result := namespace.dryRun(t, podYAML(label, spec)).Must(t)
			if warned := result.Stderr != ""; warned != strings.Contains(spec, "DOCKER_CONFIG") {
				t.Errorf("the API server's warnings are %q", result.Stderr)
			}
			got := specOf(t, result.Stdout)
			sidecar := got.InitContainers[0]
			if sidecar.Name != "credd" || sidecar.Image != chartImage || sidecar.RestartPolicy != "Always" {
				t.Fatalf("the first init container is %+v", sidecar)
			}
			if sidecar.TerminationMessagePolicy != "FallbackToLogsOnError" {
				t.Error("the sidecar's last error would not be in the pod's status")
			}
			mustKeepOnlyWritesInMemory(t, got, got.Containers[0])
			if len(got.Volumes) != len(own.Volumes)+5 {
				t.Errorf("the volumes are %+v", got.Volumes)
			}
			served := slices.Concat(got.InitContainers[1:], got.Containers)
			for i, before := range slices.Concat(own.InitContainers, own.Containers) {
				mustBeServed(t, served[i])
				mustKeepItsOwn(t, before, served[i])
			}
		})
	}
}

func mustBeServed(t *testing.T, c containerSpec) {
	t.Helper()
	for _, name := range []string{"CREDD_SOCKET", "GIT_CONFIG_PARAMETERS", "DOCKER_CONFIG", "TF_CLI_CONFIG_FILE"} {
		if c.variables()[name] == "" {
			t.Errorf("%s has no %s", c.Name, name)
		}
	}
	if c.mounts()["/credd"] != "credd" {
		t.Errorf("%s has the mounts %v", c.Name, c.mounts())
	}
	for at, volume := range c.mounts() {
		if volume == "credd-private" {
			t.Errorf("%s sees the sidecar's token, in %s", c.Name, at)
		}
	}
}

func mustKeepItsOwn(t *testing.T, before, after containerSpec) {
	t.Helper()
	added := len(after.Env) - len(before.Env)
	if len(after.variables()) != len(after.Env) || !slices.Equal(after.Env[added:], before.Env) {
		t.Errorf("the variables %+v became %+v", before.Env, after.Env)
	}
	if before.Name != after.Name || !slices.Equal(before.EnvFrom, after.EnvFrom) {
		t.Errorf("%+v became %+v", before, after)
	}
	for _, m := range before.VolumeMounts {
		if !slices.Contains(after.VolumeMounts, m) && !strings.HasPrefix(m.Name, "kube-api-access") {
			t.Errorf("%s lost its mount at %s", before.Name, m.MountPath)
		}
		clean := path.Clean(m.MountPath)
		if clean != m.MountPath && after.mounts()[clean] != "" {
			t.Errorf("a mount of credd's hides that of %s at %s", before.Name, m.MountPath)
		}
	}
}

func testAnnotations(t *testing.T, namespace kubeNamespace) {
	const spec = `initContainers: [{name: clone, SAFE}, {name: chown, SAFE}],
		containers: [{name: helper, SAFE}, {name: build, SAFE}]`
	got := namespace.admit(t, podYAML(label+`, annotations: {credd/containers: "build, clone",
		credd/allow-uids: "1000, 1001", credd/home: "/home/ci/\n", credd/git-scope: " path"}`, spec)).Spec

	want := []string{"serve", "--install=/credd", "--writable=/credd-memory", "--allow-uid=1000,1001", "--git-scope=path"}
	if args := got.InitContainers[0].Args; !slices.Equal(args, want) {
		t.Errorf("the sidecar runs with %q", args)
	}
	for _, c := range []containerSpec{got.InitContainers[1], got.Containers[1]} {
		mustBeServed(t, c)
		if c.mounts()["/home/ci/.terraform.d/plugins"] != "credd" || c.variables()["XDG_DATA_HOME"] != "" {
			t.Errorf("%s has the mounts %v and the variables %v", c.Name, c.mounts(), c.variables())
		}
	}
	for _, c := range []containerSpec{got.InitContainers[2], got.Containers[0]} {
		if len(c.Env) > 0 || c.mounts()["/credd"] != "" {
			t.Errorf("%s was not chosen, yet is %+v", c.Name, c)
		}
	}
}

func testQuota(t *testing.T) {
	kube, namespace := lab.SharedKube(t), newRestrictedNamespace(t)
	in := "--namespace=" + string(namespace)
	kube.Kubectl(t, "", "create", "quota", "all", in,
		"--hard=limits.cpu=2,limits.memory=1Gi,requests.cpu=2,requests.memory=1Gi").Must(t)
	// A controller would fill this in.
	kube.Kubectl(t, "", "patch", "quota", "all", in, "--subresource=status", `--patch={"status": {
		"hard": {"limits.cpu": "2", "limits.memory": "1Gi", "requests.cpu": "2", "requests.memory": "1Gi"},
		"used": {"limits.cpu": "0", "limits.memory": "0", "requests.cpu": "0", "requests.memory": "0"}}}`).Must(t)
	lab.Eventually(t, "the quota to refuse a pod with no limits", func() bool {
		return strings.Contains(namespace.dryRun(t, podYAML("", oneContainer)).Stderr, "must specify")
	})
	pod := podYAML(label, `containers: [{name: app, SAFE, resources: {limits: {cpu: 1, memory: 512Mi}}}]`)
	mustBeServed(t, namespace.admit(t, pod).Spec.Containers[0])
}
