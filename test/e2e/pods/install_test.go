//go:build e2e

package pods

import (
	"os"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

// install starts a sidecar, and returns a user who has only its volume.
func install(t *testing.T, owner lab.User, dir string, args ...string) lab.User {
	t.Helper()
	daemon := owner.Start(t, "credd", append([]string{"serve", "--install", dir}, args...)...)
	daemon.Await(t, func() bool { return owner.Run(t, "credd", "ready", "--socket", dir+"/run/credd.sock").Code == 0 })
	return lab.NewUserWithoutCredd(t).OnPath(dir+"/bin").Env(
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=include.path", "GIT_CONFIG_VALUE_0="+dir+"/gitconfig", "DOCKER_CONFIG="+dir+"/docker",
	)
}

func TestReloadRewritesTheInstalledFiles(t *testing.T) {
	t.Parallel()
	vault, forge, dir := lab.SharedVault(t), lab.NewForge(t), lab.Dir(t)
	kv := vault.MountKV(t, 2)
	forge.SetPassword(put(t, vault, kv+"/forge"))
	repo, image := forge.AddRepo(t, "team/app", nil), forge.AddImage(t, "team/app")
	owner := lab.NewUser(t).Env(vault.Env(vault.Reader(t, kv))...)
	owner.WriteConfig(t, lab.Rule("old.example.test", kv+"/forge"))
	user := install(t, owner, dir) // the helpers find the socket from where they are

	user.MustFail(t, "git", "ls-remote", repo)
	user.MustRun(t, "crane", "auth", "login", "own.example.test", "--username=ci", "--password=public")
	owner.WriteConfig(t, lab.Rule(forge.Host, kv+"/forge"))
	lab.Eventually(t, "the files to be rewritten", func() bool {
		return strings.Contains(lab.ReadFile(t, dir+"/docker/config.json"), forge.Host)
	})
	user.MustRun(t, "git", "ls-remote", repo)
	user.MustRun(t, "crane", "digest", image)
	lab.MustContain(t, user.MustRun(t, "crane", "auth", "get", "own.example.test").Stdout, "public")
	for _, name := range []string{"gitconfig", "tofurc", "docker/config.json"} {
		if text := lab.ReadFile(t, dir+"/"+name); strings.Contains(text, "old.example.test") || !strings.Contains(text, forge.Host) {
			t.Errorf("%s was not brought up to date:\n%s", name, text)
		}
	}
}

func TestASpoiledDockerConfigDoesNotStopTheSidecar(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	spoiled := lab.WriteFile(t, dir+"/docker/config.json", "{")
	install(t, lab.NewUser(t), dir, "--remember=1h")
	if text := lab.ReadFile(t, spoiled); text != "{" {
		t.Errorf("the caller's file became %q", text)
	}
}

func TestASecondSidecarLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	dir, owner := lab.Dir(t), lab.NewUser(t)
	user := install(t, owner, dir, "--remember=1h")
	lab.MustContain(t, owner.MustFail(t, "credd", "serve", "--install", dir, "--remember=1h").Stderr, "another credd")
	user.MustRun(t, "credd", "ready")
}

func TestInstallRefusesALinkedFolder(t *testing.T) {
	t.Parallel()
	dir, outside := lab.Dir(t), lab.Dir(t)
	lab.Must(t, os.Symlink(outside, dir+"/run"))
	lab.MustContain(t, lab.NewUser(t).MustFail(t, "credd", "serve", "--install", dir, "--remember=1h").Stderr, "run", "hint:")
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("it wrote %v outside the volume", entries)
	}
}

// The runner has a login of its own in git's `store`, as Atlantis has as a GitHub App.
func TestGitScope(t *testing.T) {
	t.Parallel()
	rig, forge, own := lab.NewRig(t), lab.NewForge(t), lab.Canary()
	vaults := rig.Put(t, "modules")
	rig.VaultLogin(t)
	forge.Accept(func(a lab.Attempt) bool {
		return a.Password == map[string]string{"acme/modules": vaults, "acme/app": own}[a.Repo]
	})
	modules, app := forge.AddRepo(t, "acme/modules", nil), forge.AddRepo(t, "acme/app", nil)
	runner := func(args ...string) lab.User {
		user := install(t, rig.User, lab.Dir(t), append(args, "--rule="+forge.Host+"/acme/modules="+rig.KV+"/modules")...)
		user.WriteFile(t, ".gitconfig", "[credential]\n\thelper = store\n")
		user.WriteFile(t, ".git-credentials", "https://app:"+own+"@"+forge.Host+"\n")
		return user.Old(t, "git") // which would hand credd's password to `store`
	}

	byPath := runner("--git-scope=path")
	byPath.MustRun(t, "git", "ls-remote", modules)
	byPath.MustRun(t, "git", "ls-remote", app)
	byPath.MustNotLeak(t, vaults)

	byHost := runner()
	byHost.MustRun(t, "git", "ls-remote", modules)
	byHost.MustFail(t, "git", "ls-remote", app)

	for _, args := range [][]string{{"--git-scope=path"}, {"--writable", lab.Dir(t)}, {"--git-scope=repo", "--install", lab.Dir(t)}} {
		if result := rig.Run(t, "credd", append([]string{"serve"}, args...)...); result.Code != 2 {
			t.Errorf("want a usage error: %v", result)
		}
	}
}

func TestHelpersWaitOutASidecarsBackOff(t *testing.T) {
	t.Parallel()
	user := install(t, lab.NewUser(t), lab.Dir(t), "--remember=1h")
	user.MustRun(t, "credd", "stop")

	began := time.Now()
	result := user.MustFail(t, "credd", "get", "a.example.test")
	lab.MustContain(t, result.Stderr, "sidecar", "kubectl logs")
	if waited := time.Since(began); waited < 10*time.Second {
		t.Errorf("it gave up after %v, which is less than the kubelet's back-off", waited)
	}
}
