//go:build e2e

package laptop

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

// A farBox is a user with no config and no VAULT_* variable, to whom a real ssh and
// sshd forward the socket of a laptop.
type farBox struct {
	lab.User
	socket  string
	connect func() *lab.Process
}

// newFarBox follows the guide's ssh config. The laptop's daemon need not be running.
func newFarBox(t *testing.T, l laptop) farBox {
	t.Helper()
	server, key := lab.NewSSHServer(t, "DisableForwarding no"), lab.NewSSHKey(t)
	server.Authorize(t, key.Public)
	far := farBox{User: lab.NewUser(t)}
	far.socket = far.Root + "/forwarded.sock"
	far.User = far.Env("CREDD_SOCKET=" + far.socket)

	host, port, _ := strings.Cut(server.Host, ":")
	guide := strings.NewReplacer("box.example.com", host, "/home/me/.credd.sock", far.socket, "/run/user/1000", l.RuntimeDir).
		Replace(lab.Examples(t, "docs/wiring.md", "ssh-config", 1)[0])
	config := lab.TempFile(t, "config", server.Config(t)+guide)
	far.connect = func() *lab.Process {
		ssh := l.Start(t, "ssh", "-F", config, "-N", "-i", key.File, "-p", port, server.User+"@"+host)
		ssh.Await(t, func() bool { return exists(far.socket) })
		return ssh
	}
	return far
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestAFarBoxWorksFromAForwardedSocketAlone(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.Allow(t) // so that only credd stands in the way of `set`
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	lab.Must(t, os.Remove(l.Path(".vault-token")))
	token := l.Vault.Token(t, l.Grant(time.Hour, 0))
	l.Stdin(token).MustRun(t, "credd", "login", "-")
	far := newFarBox(t, l)
	far.connect()

	before := snapshot(t, far.Home)
	lab.MustContain(t, far.MustFail(t, "credd", "doctor").Stdout, "fix: credd setup")
	lab.MustContain(t, far.MustRun(t, "credd", "setup", "--dry-run").Stdout, l.forge.Host)
	lab.MustContain(t, far.MustFail(t, "credd", "setup", "--rule", l.rule).Stderr, "where the daemon runs")
	mustBeUnchanged(t, before, far.Home, "doctor, a dry run and a refusal")

	far.MustRun(t, "credd", "setup")
	lab.MustContain(t, far.MustRun(t, "credd", "doctor").Stdout, "0 warnings")
	there := l
	there.User = far.User
	there.doMainJob(t)
	if far.MustRun(t, "credd", "run", "--env=TOKEN="+l.forge.Host, "printenv", "TOKEN").Line() != l.forge.Password() {
		t.Error("--env gave another password")
	}

	for _, command := range [][]string{{"login", "-"}, {"login"}, {"logout"}, {"stop"}, {"set", l.forge.Host}} {
		lab.MustContain(t, far.Stdin(token).MustFail(t, "credd", command...).Stderr, "where the daemon runs")
	}
	addRule := far.Stdin(token).MustFail(t, "credd", "set", "new.test", "--path", l.KV+"/new")
	lab.MustContain(t, addRule.Stderr, "add the rule to that daemon's config")
	l.MustRun(t, "credd", "flush") // so that `get` shows what Vault holds
	borrow := []string{"run", "--rule", l.rule, "--pass-vault-token", "--", "credd", "version"}
	lab.MustContain(t, far.Env(l.Proxy.Env("")...).MustFail(t, "credd", borrow...).Stderr, "no Vault token")
	l.MustRun(t, "credd", borrow...)
	if far.MustRun(t, "credd", "get", l.forge.Host).Line() != l.forge.Password() {
		t.Error("the login has changed")
	}
	if exists(far.Path(".config/credd/credd.hcl")) || exists(far.Socket()) {
		t.Error("the far box has a config or a daemon of its own")
	}
	far.MustNotLeak(t, token, l.forge.Password())
	l.MustRun(t, "credd", "ready", "--vault")
}

func TestAFarBoxFollowsTheRulesAndKeepsItsOwnHelper(t *testing.T) {
	t.Parallel()
	l, own := newLaptop(t), lab.NewForge(t)
	repo, ownRepo := l.forge.AddRepo(t, "team/app", nil), own.AddRepo(t, "own/app", nil)
	l.MustRun(t, "credd", "setup", "--rule", l.rule, "--rule", own.Host+"="+l.KV+"/own")
	far := newFarBox(t, l)
	far.WriteFile(t, ".gitconfig", "[credential]\n\thelper = store\n")
	stored := far.WriteFile(t, ".git-credentials", fmt.Sprintf("https://me:%s@%s\n", own.Password(), strings.Replace(own.Host, ":", "%3a", 1)))
	lab.Must(t, os.Chmod(stored, 0o600)) // as git leaves it
	// Dotfiles may bring along a config, which the laptop's daemon does not read.
	far.WriteConfig(t, l.Proxy.HCL(), lab.Rule("other.test", l.KV+"/other"))
	before := snapshot(t, far.Home)
	far.connect()

	lab.MustContain(t, far.MustRun(t, "credd", "setup").Stderr, "git is not wired for "+own.Host)
	far.MustRun(t, "git", "ls-remote", repo)
	far.MustRun(t, "git", "ls-remote", ownRepo)

	l.Vault.Put(t, l.KV+"/own", lab.Data{"username": "ci", "password": own.Rotate()})
	l.WriteConfig(t, l.Proxy.HCL(), lab.Rule(own.Host, l.KV+"/own"))
	far.MustFail(t, "credd", "doctor")
	lab.MustContain(t, far.MustRun(t, "credd", "status").Stdout, "is behind the config")
	far.MustRun(t, "credd", "setup")
	far.MustRun(t, "git", "ls-remote", ownRepo)
	for _, file := range []string{".config/credd/gitconfig", ".docker/config.json"} {
		if text := lab.ReadFile(t, far.Path(file)); strings.Contains(text, l.forge.Host) || strings.Contains(text, "other.test") {
			t.Errorf("%s has a host that the daemon does not serve:\n%s", file, text)
		}
	}

	if undone := far.MustRun(t, "credd", "setup", "--undo"); undone.Stderr != "" {
		t.Errorf("undo had something to say: %v", undone)
	}
	mustBeUnchanged(t, before, far.Home, "undo")
	l.MustRun(t, "credd", "ready")
}

func TestAFarBoxSaysWhatIsGone(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	repo := l.forge.AddRepo(t, "team/app", nil)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	far := newFarBox(t, l)
	before := snapshot(t, far.Home)
	lab.MustContain(t, far.MustFail(t, "credd", "setup").Stderr, "connect with `ssh -R`")
	ssh := far.connect()
	far.MustRun(t, "credd", "setup")

	l.MustRun(t, "credd", "stop")
	lab.MustContain(t, far.MustFail(t, "git", "ls-remote", repo).Stderr, "run `credd doctor` at its other end")

	ssh.Stop(t)
	const gone = "the forward is gone: remove that file"
	lab.Eventually(t, "sshd to close the socket", func() bool { return strings.Contains(far.Run(t, "credd", "ready").Stderr, gone) })
	wired := snapshot(t, far.Home)
	lab.MustContain(t, far.MustFail(t, "git", "ls-remote", repo).Stderr, gone)
	lab.MustContain(t, far.MustFail(t, "credd", "doctor").Stdout, gone)
	lab.MustContain(t, far.MustFail(t, "credd", "setup").Stderr, gone)
	lab.MustContain(t, far.Unset("CREDD_SOCKET").MustFail(t, "git", "ls-remote", repo).Stderr, "set CREDD_SOCKET")
	mustBeUnchanged(t, wired, far.Home, "a setup with no daemon")

	lab.Must(t, os.Remove(far.socket))
	ssh = far.connect()
	far.MustRun(t, "git", "ls-remote", repo)
	ssh.Stop(t)
	far.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, far.Home, "an undo with no daemon")
}
