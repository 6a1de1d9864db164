//go:build e2e && root

package pods

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"credd/test/e2e/pods/container"
	"credd/test/lab"
)

const (
	inPod   = "/credd/bin/credd"
	oldPath = "PATH=/usr/local/old:/usr/local/bin:/usr/bin:/bin" // git 2.39, which hands passwords to `store`
)

// cloneAndPush is what every runner must be able to do.
func (p *pod) cloneAndPush(t *testing.T) {
	t.Helper()
	c, repo := p.project(t, nil), p.forge.AddRepo(t, "team/app", lab.Module())
	run(t, c, "git", "clone", repo, "new").Must(t)
	run(t, c.With(oldPath), "git", "clone", repo, "old").Must(t)
	run(t, c, "crane", "copy", p.registry.AddImage(t, "team/base"), p.registry.Host+"/team/app:built").Must(t)
}

// modules returns a root module that needs both the registry and git.
func (p *pod) modules(t *testing.T) lab.Files {
	return lab.RootModule(p.forge.AddModule(t, "team/network/aws"), "git::"+p.forge.AddRepo(t, "team/module", lab.Module()))
}

func (p *pod) mustRefuseUID3000(t *testing.T) {
	t.Helper()
	stranger := p.consumer.As(3000).In("/tmp")
	p.forge.Reset()
	for _, command := range [][]string{
		{"git", "ls-remote", p.forge.URL + "/team/app.git"},
		{"crane", "ls", p.forge.Host + "/team/app"},
		{"/credd/bin/terraform-credentials-vault", "get", p.forge.Host},
		{inPod, "status"},
	} {
		result := run(t, stranger, command...)
		if result.Code == 0 || !strings.Contains(result.Stderr, "allow_uids") || !strings.Contains(result.Stderr, "credd/allow-uids") {
			t.Errorf("not refused with the remedy: %v", result)
		}
	}
	if attempts := p.forge.Attempts(); len(attempts) > 0 {
		t.Errorf("it had a credential: %v", attempts)
	}
}

// mustBeWalledIn checks what keeps the consumer from the sidecar's identity and files.
func (p *pod) mustBeWalledIn(t *testing.T) {
	t.Helper()
	for _, m := range p.consumer.Mounts {
		if strings.HasPrefix(m.Source, p.volume("credd-private")) {
			t.Errorf("the consumer sees the sidecar's token, at %s", m.Path)
		}
	}
	lab.MustContain(t, run(t, p.consumer, "touch", "/credd/planted").Stderr, "Read-only")
}

// workspace does what provider-opentofu does before `tofu init`: it writes the
// inline module, and copies in each credentials file under its own name.
func (p *pod) workspace(t *testing.T) container.Container {
	t.Helper()
	configText, workspaceText, _ := strings.Cut(shipped(t, "crossplane-workspace.yaml"), "\n---\n")
	config := fromYAML[struct {
		Metadata named
		Spec     struct {
			Credentials []struct {
				Filename, Source string
				FS               struct{ Path string }
			}
		}
	}](t, configText)
	workspace := fromYAML[struct {
		Spec struct {
			ProviderConfigRef named
			ForProvider       struct{ Module string }
		}
	}](t, workspaceText).Spec
	if workspace.ProviderConfigRef != config.Metadata {
		t.Fatal("the Workspace names another ProviderConfig")
	}
	c := p.project(t, lab.Files{"main.tf": p.fill.Replace(workspace.ForProvider.Module)})
	for _, file := range config.Spec.Credentials {
		lab.MustContain(t, file.Source, "Filesystem")
		run(t, c, "cp", file.FS.Path, file.Filename).Must(t)
	}
	return c
}

func TestCrossplane(t *testing.T) {
	t.Parallel()
	p := newPod(t, crossplane).start(t)
	if p.sidecar.UID != 65532 || !p.sidecar.ReadOnlyRoot || p.consumer.UID != 2000 {
		t.Fatalf("the sidecar is uid %d (read-only root: %t) and the provider uid %d", p.sidecar.UID, p.sidecar.ReadOnlyRoot, p.consumer.UID)
	}
	p.cloneAndPush(t) // as for `source: Remote`, which sees only the pod's variables
	p.forge.AddModule(t, "team/network/aws")
	const initRC = "TF_CLI_CONFIG_FILE=./.tofurc"

	t.Run("the helper is called by init and by the commands after it", func(t *testing.T) {
		run(t, p.workspace(t).With(initRC), "tofu", "init").Must(t)
		run(t, p.workspace(t).With(oldPath), "tofu", "get").Must(t)
	})
	t.Run("a ProviderConfig's own login keeps the rest of the host", p.testOwnGitLogin)
	t.Run("another uid is refused", func(t *testing.T) {
		p.mustRefuseUID3000(t)
		p.mustBeWalledIn(t)
	})
	t.Run("the caller's pid is not needed", func(t *testing.T) {
		lab.MustContain(t, p.credd.Log(), "uid=2000 pid=0 ")
	})
	t.Run("doctor finds nothing wrong", func(t *testing.T) {
		run(t, p.consumer.In("/tmp"), inPod, "doctor").Must(t)
	})
	p.mustNotLeak(t)

	// Without these, the above could pass in a pod that has no traps.
	t.Run("init fails under any other file name", func(t *testing.T) {
		c := p.workspace(t)
		run(t, c, "mv", ".tofurc", "tofu.rc").Must(t)
		lab.MustContain(t, run(t, c.With(initRC), "tofu", "init").Stderr, "401")
	})
	t.Run("init fails without HOME", func(t *testing.T) {
		lab.MustContain(t, run(t, p.workspace(t).With(initRC, "HOME="), "tofu", "init").Stderr, "401")
	})
	t.Run("the host is not trusted without its CA", func(t *testing.T) {
		lab.MustContain(t, run(t, p.consumer.With("SSL_CERT_DIR="), "crane", "ls", p.forge.Host+"/team/app").Stderr, "certificate")
		lab.MustContain(t, run(t, p.consumer.With("GIT_CONFIG_COUNT=1", "SSL_CERT_DIR="), "git", "ls-remote", p.forge.URL+"/team/app.git").Stderr, "certificate")
	})
	t.Run("the image's store helper still serves other hosts", func(t *testing.T) {
		password := lab.Canary()
		approve := p.consumer.Command("git", "credential", "approve")
		approve.Stdin = strings.NewReader("url=https://ci:" + password + "@other.example.test\n")
		lab.Run(t, approve).Must(t)
		if stored, _ := lab.Search(t, p.disk, password); len(stored) != 1 {
			t.Errorf("the password is in %q", stored)
		}
	})
}

// The provider writes a ProviderConfig's .git-credentials for the image's `store` helper.
func (p *pod) testOwnGitLogin(t *testing.T) {
	own := lab.Canary()
	p.forge.Accept(func(a lab.Attempt) bool {
		return a.Password == map[bool]string{true: own, false: forgePassword}[a.Repo == "other/app"]
	})
	c := p.project(t, lab.Files{".git-credentials": "https://own:" + own + "@" + p.forge.Host + "\n"})
	c = c.With("GIT_CRED_DIR=" + c.Dir)
	for _, repo := range []string{p.forge.AddRepo(t, "other/app", nil), p.forge.URL + "/team/app.git"} {
		run(t, c, "git", "ls-remote", repo).Must(t)
		run(t, c.With(oldPath), "git", "ls-remote", repo).Must(t)
	}
}

func TestTofuController(t *testing.T) {
	t.Parallel()
	p := newPod(t, tofuController).start(t)
	lab.MustContain(t, run(t, p.consumer, "touch", "/planted").Stderr, "Read-only")
	if home := run(t, p.consumer, "ls", "-A", p.home).Must(t).Line(); home != ".terraform.d" {
		t.Fatalf("HOME holds %q besides the mount", home)
	}
	lab.MustContain(t, run(t, p.consumer, "terraform", "version").Must(t).Stdout, "v1.3.9")

	p.cloneAndPush(t)
	modules := p.modules(t)
	run(t, p.project(t, modules).With(oldPath), "terraform", "init").Must(t)
	run(t, p.project(t, modules), "tofu", "init").Must(t)
	run(t, p.consumer.In("/tmp"), inPod, "doctor").Must(t)
	p.mustRefuseUID3000(t)
	p.mustBeWalledIn(t)
	p.mustNotLeak(t)
}

func TestOtherRunners(t *testing.T) {
	t.Parallel()
	for _, r := range []runner{gitLab, actions, atlantis, buildKit} {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			p := newPod(t, r).start(t)
			p.cloneAndPush(t)
			if r.name != buildKit.name {
				run(t, p.project(t, p.modules(t)), "terraform", "init").Must(t)
				run(t, p.consumer, "mkdir", p.home+"/.terraform.d/plugin-cache").Must(t)
			}
			run(t, p.sidecar, "credd", "status").Must(t) // as `kubectl exec` would
			// A login for a host without a rule replaces config.json, which must go on working.
			run(t, p.consumer, "crane", "auth", "login", "other.example.test", "--username=ci", "--password=public").Must(t)
			run(t, p.consumer, "crane", "digest", p.registry.Host+"/team/app:built").Must(t)
			if r.name == gitLab.name {
				mustGet(t, run(t, p.consumer.As(3000), inPod, "get", p.forge.Host), forgePassword)
			} else {
				p.mustRefuseUID3000(t)
			}
			p.mustBeWalledIn(t)
			p.mustNotLeak(t)
		})
	}
}

func TestSidecarEndsWithItsJob(t *testing.T) {
	t.Parallel()
	_, vault := cluster(t)
	ending, other := newPod(t, buildKit).start(t), newPod(t, buildKit).start(t)
	for _, p := range []*pod{ending, other} {
		mustGet(t, run(t, p.consumer, inPod, "get", p.forge.Host), forgePassword)
	}
	ending.credd.Stop(t).Must(t) // as pid 1, which ignores a signal that it does not handle
	if vault.TokenLive(t, ending.vaultTokens()[0]) {
		t.Error("its token outlived it")
	}
	if !vault.TokenLive(t, other.vaultTokens()[0]) {
		t.Error("it revoked the token of another pod with the same account")
	}
}

func TestSidecarStartsWithoutVaultAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	p := newPod(t, crossplane)
	p.vault.Refuse()
	p.start(t)
	if result := run(t, p.consumer, inPod, "ready", "--vault"); result.Code != 1 {
		t.Errorf("Vault is down, yet %v", result)
	}
	lab.MustContain(t, run(t, p.consumer, inPod, "get", p.forge.Host).Stderr, "Vault")
	if public := run(t, p.consumer, "/credd/bin/terraform-credentials-vault", "get", "public.example.test").Must(t).Line(); public != "{}" {
		t.Errorf("a host without a rule got %s", lab.Redact(public))
	}

	p.vault.Restore(t)
	p.credd.Await(t, func() bool { return run(t, p.consumer, inPod, "get", p.forge.Host).Line() == forgePassword })

	p.credd.Kill() // which leaves the socket and the lock file behind
	_, err := os.Stat(filepath.Join(p.volume("credd"), "run/credd.sock"))
	lab.Must(t, err)
	p.start(t).cloneAndPush(t)
}
