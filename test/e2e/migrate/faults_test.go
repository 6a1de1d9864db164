//go:build e2e

package migrate

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"credd/test/lab"
)

// Each run is killed at its first step that the runs before it had not taken: when
// Vault has stored a secret and has yet to say so, or when a file in the home,
// temporary or not, appears or is replaced.
func TestKilledAtEachStep(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	uses := h.moveIn(t, newSite(t))

	steps := make(chan string, 1000)
	release := make(chan struct{})
	h.Proxy.Handle(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || !strings.Contains(r.URL.Path, h.KV+"/") {
			h.Proxy.Forward(w, r)
			return
		}
		h.Proxy.Forward(httptest.NewRecorder(), r)
		steps <- "a write to " + r.URL.Path
		select {
		case <-r.Context().Done():
		case <-release:
		}
	})
	defer close(release)
	watch(t, steps, h.Path(".config/credd"), h.Path(".docker"), h.Path(".terraform.d"), h.Home)

	taken := map[string]bool{}
	for killed := true; killed; {
		for len(steps) > 0 {
			<-steps
		}
		run := h.Start(t, "credd", h.importArgs("--remove")...)
		killed = killAtNewStep(t, run, steps, taken)
		h.mustLogInAs(t, uses...)
	}
	t.Logf("killed at %d steps", len(taken))
	h.mustFinish(t, uses)
}

// killAtNewStep returns false if the run ends without taking one.
func killAtNewStep(t *testing.T, run *lab.Process, steps <-chan string, taken map[string]bool) bool {
	t.Helper()
	defer run.Kill()
	poll, deadline := time.Tick(10*time.Millisecond), time.After(lab.Patience)
	for !run.Exited() {
		select {
		case step := <-steps:
			if !taken[step] {
				taken[step] = true
				return true
			}
		case <-poll:
		case <-deadline:
			t.Fatal("import neither took a step nor ended")
		}
	}
	return false
}

// watch sends the name of each file that appears in the folders.
func watch(t *testing.T, names chan<- string, dirs ...string) {
	t.Helper()
	watcher, err := fsnotify.NewWatcher()
	lab.Must(t, err)
	t.Cleanup(func() { watcher.Close() })
	for _, dir := range dirs {
		lab.Must(t, os.MkdirAll(dir, 0o700))
		lab.Must(t, watcher.Add(dir))
	}
	go func() {
		for event := range watcher.Events {
			if event.Has(fsnotify.Create) {
				names <- strings.TrimRight(filepath.Base(event.Name), "0123456789")
			}
		}
	}()
}

// A limit on the size of files stands in for a full disk: writes fail in the same
// places, and it needs no mount.
func TestAFullDisk(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	uses := h.moveIn(t, newSite(t))
	importWithRoomFor := func(blocks int) {
		t.Helper()
		script := fmt.Sprintf(`ulimit -f %d; exec credd "$@"`, blocks)
		result := h.MustFail(t, "sh", append([]string{"-c", script, "sh"}, h.importArgs("--remove")...)...)
		lab.MustContain(t, result.Stderr, "file too large")
		h.mustLogInAs(t, uses...)
	}
	padding := strings.Repeat("\n", 64<<10)

	importWithRoomFor(0) // no room for the config
	h.WriteFile(t, dockerFile, h.read(t, dockerFile)+padding)
	importWithRoomFor(16) // for git's wiring, but not for docker's
	h.mustImport(t)
	h.WriteFile(t, tofuFile, h.read(t, tofuFile)+padding)
	before := lab.Files{dockerFile: h.read(t, dockerFile), tofuFile: h.read(t, tofuFile)}
	importWithRoomFor(16) // for one cleaned file of three
	h.mustHold(t, before)
	h.mustFinish(t, uses)
}

func TestADeniedWrite(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	uses := h.moveIn(t, s)
	h.Vault.SetPolicy(t, h.Policy, fmt.Sprintf(`
		path "%s/*" { capabilities = ["create", "read", "update"] }
		path "%[1]s/data/me/%s/git" { capabilities = ["read"] }`, h.KV, s.Host))
	before := h.read(t, ".git-credentials")

	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stderr, "denied", s.Host+"/git", "policy")
	h.mustHold(t, lab.Files{".git-credentials": before})
	h.MustNotLeak(t, uses[1].password, uses[2].password)
	h.mustLogInAs(t, uses...)

	h.Allow(t)
	h.mustFinish(t, uses)
}

func TestAValueThatIsThereAlready(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		h, s := newHome(t), newSite(t)
		h.KV = h.Vault.MountKV(t, version)
		h.prefix = h.KV + "/me"
		h.Allow(t)
		uses := h.moveIn(t, s)
		taken, same, other := h.prefix+"/"+s.Host+"/docker", h.prefix+"/"+s.Host+"/git", lab.Canary()
		h.Vault.Put(t, taken, lab.Data{"username": "dora", "password": other})
		h.Vault.Put(t, same, lab.Data{"username": "alice", "password": uses[0].password, "note": "mine"})
		before := h.read(t, dockerFile)

		lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stderr, taken+" holds something else")
		if h.Vault.Get(t, taken)["password"] != other || h.Vault.Get(t, same)["note"] != "mine" {
			t.Fatal("a secret was overwritten")
		}
		h.mustHold(t, lab.Files{dockerFile: before, ".git-credentials": ""})
		h.mustLogInAs(t, uses...)

		h.Vault.Remove(t, taken)
		h.mustFinish(t, uses)
	}
}

func TestASecretWrittenMeanwhileIsNotOverwritten(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	line, other := storeLine("alice", lab.Canary(), "git.test"), lab.Canary()
	h.WriteFile(t, ".git-credentials", line)
	h.Proxy.Handle(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			h.Vault.Put(t, h.prefix+"/git.test/git", lab.Data{"password": other})
		}
		h.Proxy.Forward(w, r)
	})
	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stderr, "holds something else")
	h.mustHold(t, lab.Files{".git-credentials": line})
	if h.Vault.Get(t, h.prefix+"/git.test/git")["password"] != other {
		t.Fatal("it was overwritten")
	}
}

// VAULT_TOKEN lets import write, but a daemon that starts by itself does not see it.
func TestNothingIsWiredOrRemovedUnlessTheDaemonReadsItBack(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	uses := h.moveIn(t, newSite(t))
	token := h.read(t, ".vault-token")
	lab.Must(t, os.Remove(h.Path(".vault-token")))
	before := h.snapshot(t)

	result := h.Env("VAULT_TOKEN="+token).MustFail(t, "credd", h.importArgs("--remove")...)
	lab.MustContain(t, result.Stderr, "cannot read the login", "nothing was removed", "login`")
	h.mustHold(t, before)
	h.mustLogInAs(t, uses...)

	h.VaultLogin(t)
	h.mustFinish(t, uses)
}

func TestADaemonOnAnotherConfigProvesNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.WriteFile(t, ".git-credentials", storeLine("alice", lab.Canary(), "git.test"))
	h.Serve(t, "--rule", "git.test="+h.prefix+"/git.test/git")
	before := h.snapshot(t)
	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stderr, "does not run on", "credd stop")
	h.mustHold(t, before)
}

func TestAnEntryStaysWhileItsClientWouldNotAskCredd(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	uses := h.moveIn(t, s)
	podman := auths(s.Host, auth("dora", uses[1].password))
	kept := lab.Files{
		".git-credentials": h.read(t, ".git-credentials"), "podman.json": podman,
		"own.tfrc": tokenBlock(s.Host, uses[2].password),
	}
	kept.Write(t, h.Home)
	h.User = h.Env("TF_CLI_CONFIG_FILE="+h.Path("own.tfrc"), "REGISTRY_AUTH_FILE="+h.Path("podman.json"),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=0",
		"GIT_CONFIG_SYSTEM="+h.WriteFile(t, "system", "[credential]\n\thelper = store\n"))

	result := h.mustImport(t, "--remove")
	lab.MustContain(t, result.Stdout, "git does not call credd", "REGISTRY_AUTH_FILE makes podman", "TF_CLI_CONFIG_FILE names")
	h.mustHold(t, kept)
	h.mustLogInAs(t, append(uses, use{s, "skopeo", "dora", uses[1].password})...)
}

// As when credd is run from the folder that it was built in.
func TestDockerKeepsItsLoginWhileItCannotFindTheHelper(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	uses := h.moveIn(t, s)
	onlyGit := lab.Dir(t)
	h.MustRun(t, "sh", "-ec", `ln -s "$(command -v git)" "$0"`, onlyGit)
	before := lab.Files{dockerFile: h.read(t, dockerFile)}

	script := `credd=$(command -v credd); PATH=$0; exec "$credd" "$@"`
	result := h.MustRun(t, "sh", append([]string{"-c", script, onlyGit}, h.importArgs("--remove")...)...)
	h.mustHold(t, before)
	lab.MustContain(t, result.Stdout, "docker-credential-vault is not on PATH")
	h.mustFinish(t, uses)
}

func TestVaultDownChangesNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.WriteFile(t, ".git-credentials", storeLine("alice", lab.Canary(), "git.test"))
	before := h.snapshot(t)
	h.Proxy.Refuse()
	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stdout, "fail", "alice at git.test")
	plan := h.MustFail(t, "credd", h.importArgs("--dry-run")...)
	lab.MustContain(t, plan.Stdout+plan.Stderr, "import ", h.prefix+"/git.test/git", "not checked against Vault")
	h.mustBeAsBefore(t, before)
}

func TestTheCacheIsNoProof(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	password := lab.Canary()
	h.WriteFile(t, ".git-credentials", storeLine("alice", password, s.Host))
	h.mustImport(t)
	before := h.snapshot(t)

	h.Proxy.Refuse()
	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stderr, "Vault cannot confirm it")
	h.mustLogInAs(t, use{s, "git", "alice", password})

	h.Proxy.Restore(t)
	lab.Eventually(t, "Vault to be tried again", func() bool { return h.Run(t, "credd", "ready", "--vault").Code == 0 })
	h.Vault.Remove(t, h.prefix+"/"+s.Host+"/git")
	h.Run(t, "credd", h.importArgs("--remove")...)
	h.mustBeAsBefore(t, before)
}
