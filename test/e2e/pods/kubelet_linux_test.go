//go:build e2e && root

package pods

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"credd/test/e2e/pods/container"
	"credd/test/lab"
)

// A pod is a runner's, started as a kubelet would.
type pod struct {
	runner
	spec        podSpec
	annotations map[string]string
	disk        string // holds every volume and root folder
	secrets     map[string]lab.Files

	forge, registry *lab.Forge
	fill            *strings.Replacer // turns the manifests' hosts into those two
	vault           *lab.Proxy

	sidecar, consumer container.Container
	credd             *lab.Process
}

// newPod returns the pod of a runner's manifest, with its volumes filled and nothing running.
func newPod(t *testing.T, r runner) *pod {
	t.Helper()
	kube, vault := cluster(t)
	p := &pod{runner: r, spec: specOf(t, r.pod(t)), forge: lab.NewForge(t), registry: lab.NewForge(t), vault: vault.Proxy(t)}

	names := []string{"gitlab.example.com", p.forge.Host, "registry.example.com", p.registry.Host}
	p.fill = strings.NewReplacer(names...)
	vault.Put(t, "secret/"+r.namespace+"/gitlab", lab.Data{"username": "ci", "token": p.forge.SetPassword(forgePassword)})
	vault.Put(t, "secret/shared/registry", lab.Data{"username": "ci", "password": p.registry.SetPassword(registryPassword)})

	dir := common(t, p.vault.Endpoint, p.forge.CA, names...)
	if r.name == crossplane.name {
		lab.Must(t, os.Rename(dir+"/crossplane.hcl", dir+"/credd.hcl"))
	}
	p.secrets = map[string]lab.Files{}
	for document := range strings.SplitSeq(kube.Kubectl(t, "", "kustomize", dir).Must(t).Stdout, "\n---\n") {
		secret := fromYAML[struct {
			Metadata named
			Data     map[string][]byte
		}](t, document)
		files := lab.Files{}
		for name, content := range secret.Data {
			files[name] = string(content)
		}
		p.secrets[secret.Metadata.Name] = files
	}
	return p.prepare(t)
}

// prepare makes the volumes and the containers of the pod's spec.
func (p *pod) prepare(t *testing.T) *pod {
	p.disk = lab.Dir(t)
	for _, v := range p.spec.Volumes {
		p.makeVolume(t, v)
	}
	p.sidecar = p.container(t, p.spec.InitContainers[0], p.creddImage(t))
	p.consumer = p.container(t, p.spec.Containers[0], p.runnerImage(t))
	return p
}

// Pods share namespaces, and so their secrets.
var forgePassword = lab.Canary()

func (p *pod) volume(name string) string { return filepath.Join(p.disk, "volumes", name) }

func (p *pod) makeVolume(t *testing.T, v volume) {
	dir := p.volume(v.Name)
	lab.Must(t, os.MkdirAll(dir, 0o755))
	switch {
	case v.EmptyDir != nil && v.EmptyDir.Medium == "Memory":
		lab.Must(t, os.Chmod(dir, 0o777|os.ModeSticky)) // as the top of a tmpfs is
	case v.EmptyDir != nil:
		lab.Must(t, os.Chmod(dir, 0o777))
	case v.Secret != nil:
		p.secret(t, v.Secret.SecretName).Write(t, dir)
	}
	for _, source := range append(v.Projected.Sources, projection{DownwardAPI: v.DownwardAPI}) {
		if source.Secret != nil {
			p.secret(t, source.Secret.Name).Write(t, dir)
		}
		for _, item := range source.DownwardAPI.Items {
			annotation := strings.Split(item.FieldRef.FieldPath, "'")[1]
			lab.WriteFile(t, filepath.Join(dir, item.Path), p.annotations[annotation])
		}
		if token := source.ServiceAccountToken; token != nil {
			lab.WriteFile(t, filepath.Join(dir, token.Path), accountToken(t, p.namespace, p.spec.ServiceAccountName, token.Audience))
		}
	}
}

func (p *pod) secret(t *testing.T, name string) lab.Files {
	if p.secrets[name] == nil {
		t.Fatalf("there is no Secret %s", name)
	}
	return p.secrets[name]
}

// container adds what the manifest says to what the image does.
func (p *pod) container(t *testing.T, spec containerSpec, c container.Container) container.Container {
	c.UID = *cmp.Or(spec.SecurityContext.RunAsUser, p.spec.SecurityContext.RunAsUser, &c.UID)
	c.ReadOnlyRoot = spec.SecurityContext.ReadOnlyRootFilesystem
	for _, source := range spec.EnvFrom {
		for name, value := range p.secret(t, source.SecretRef.Name) {
			c = c.With(name + "=" + value)
		}
	}
	fields := map[string]string{"metadata.namespace": p.namespace}
	for _, v := range spec.Env {
		c = c.With(v.Name + "=" + v.Value + fields[v.ValueFrom.FieldRef.FieldPath])
	}
	for _, m := range spec.VolumeMounts {
		c.Mounts = append(c.Mounts, container.Mount{Source: filepath.Join(p.volume(m.Name), m.SubPath), Path: m.MountPath, ReadOnly: m.ReadOnly})
	}
	return c
}

// creddImage has credd's programs and nothing else: no shell, /tmp or passwd.
func (p *pod) creddImage(t *testing.T) container.Container {
	root := filepath.Join(p.disk, "credd")
	lab.Must(t, os.Mkdir(root, 0o755))
	return container.Container{
		Root: root, Env: []string{"PATH=/usr/local/bin"},
		Mounts: []container.Mount{{Source: lab.Bin(t), Path: "/usr/local/bin", ReadOnly: true}},
	}
}

// runnerImage has the clients and this machine's libraries. It has nothing of
// credd's, trusts no CA, and hands every password to git's `store` helper.
func (p *pod) runnerImage(t *testing.T) container.Container {
	root := filepath.Join(p.disk, "runner")
	c := container.Container{Root: root, UID: p.uid, Env: []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "GIT_CRED_DIR=/tmp",
		"GIT_TERMINAL_PROMPT=0", "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS_init=-no-color",
	}}
	lab.Files{
		"etc/passwd":           "root:x:0:0::/root:/bin/sh\n",
		p.home + "/.gitconfig": "[credential]\n\thelper = store --file=$GIT_CRED_DIR/.git-credentials\n",
	}.Write(t, root)
	if p.home != "" {
		c = c.With("HOME=" + p.home)
		lab.Must(t, os.Chown(root+p.home, p.uid, p.uid))
	}
	lab.Must(t, os.Mkdir(root+"/tmp", 0o755))
	lab.Must(t, os.Chmod(root+"/tmp", 0o777|os.ModeSticky))

	programs := map[string]string{
		"bin/git": lab.Tool(t, "git"), "old/git": lab.OldTool(t, "git"), "bin/crane": lab.Tool(t, "crane"), "bin/tofu": lab.Tool(t, "tofu"),
	}
	if p.name != crossplane.name {
		programs["bin/terraform"] = lab.OldTool(t, "terraform")
	}
	for path, program := range programs {
		link := filepath.Join(root, "usr/local", path)
		lab.Must(t, os.MkdirAll(filepath.Dir(link), 0o755))
		lab.Must(t, os.Symlink(resolve(t, program), link))
	}
	for _, dir := range []string{"/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", resolve(t, lab.Checkout(t)+"/.tools")} {
		if _, err := os.Stat(dir); err == nil {
			c.Mounts = append(c.Mounts, container.Mount{Source: dir, Path: dir, ReadOnly: true})
		}
	}
	return c
}

func resolve(t *testing.T, path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	lab.Must(t, err)
	return resolved
}

// start runs the sidecar, and returns once its startup probe passes.
func (p *pod) start(t *testing.T) *pod {
	t.Helper()
	spec := p.spec.InitContainers[0]
	p.credd = lab.Start(t, p.sidecar.Command(append([]string{"credd"}, spec.Args...)...))
	run(t, p.sidecar, spec.StartupProbe.Exec.Command...).Must(t)
	for _, m := range p.consumer.Mounts {
		if _, err := os.Lstat(m.Source); err != nil { // a subPath, which the kubelet then makes
			lab.Must(t, cmp.Or(os.MkdirAll(m.Source, 0o777), os.Chmod(m.Source, 0o777)))
		}
	}
	return p
}

func run(t *testing.T, c container.Container, args ...string) lab.Result {
	t.Helper()
	return lab.Run(t, c.Command(args...))
}

// project returns the consumer, in a new folder of its own that holds files.
func (p *pod) project(t *testing.T, files lab.Files) container.Container {
	t.Helper()
	dir := "/tmp/" + lab.Unique("project")
	run(t, p.consumer, "mkdir", dir).Must(t)
	c := p.consumer.In(dir)
	for name, content := range files {
		write := c.Command("tee", name)
		write.Stdin = strings.NewReader(content)
		lab.Run(t, write).Must(t)
	}
	return c
}

// vaultTokens returns those that the sidecar has used.
func (p *pod) vaultTokens() (tokens []string) {
	for _, call := range p.vault.Calls() {
		if token := call.Token(); token != "" && !slices.Contains(tokens, token) {
			tokens = append(tokens, lab.Hide(token))
		}
	}
	return tokens
}

// mustNotLeak searches the sidecar's log, every volume and both root folders.
func (p *pod) mustNotLeak(t *testing.T) {
	t.Helper()
	for _, secret := range append(p.vaultTokens(), forgePassword, registryPassword) {
		if leaks, searched := lab.Search(t, p.disk, secret); len(leaks) > 0 || searched == 0 {
			t.Errorf("of %d files, these hold a secret: %q", searched, leaks)
		}
		if lab.Reveals(p.credd.Log(), secret) {
			t.Error("the sidecar's log holds a secret")
		}
	}
}
