//go:build e2e

package laptop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fsnotify/fsnotify"

	"credd/test/lab"
)

// bulkyDockerConfig is larger than anything else that setup writes.
func bulkyDockerConfig(members string, kibibytes int) string {
	return fmt.Sprintf(`{%s, "note": %q}`, members, strings.Repeat("x", kibibytes<<10))
}

func TestUndoAfterASetupThatRanOutOfSpace(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	original := bulkyDockerConfig(`"credHelpers": {"r.example.test": "ecr-login"}, "credsStore": "desktop"`, 64)
	path := l.WriteFile(t, ".docker/config.json", original)
	l.WriteConfig(t, l.Proxy.HCL(), lab.Rule("r.example.test", l.KV+"/forge"), lab.Rule("*.example.test", l.KV+"/forge"))
	l.MustRun(t, "credd", "setup", "--force")

	// The second setup would give both places back, but can write only small files.
	l.WriteConfig(t, l.Proxy.HCL(), lab.Rule("other.test", l.KV+"/forge"))
	lab.MustContain(t, l.MustFail(t, "sh", "-c", "ulimit -f 32; exec credd setup").Stderr, path)
	l.MustRun(t, "credd", "setup", "--undo")
	if lab.ReadFile(t, path) != original {
		t.Fatalf("after undo, docker has %+v", l.dockerKeys(t))
	}
}

func TestASignalDuringAWriteLeavesNoCopyOfTheLogins(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		u := lab.NewUser(t)
		path := u.WriteFile(t, ".docker/config.json",
			bulkyDockerConfig(`"auths": {"own.test": {"auth": "`+lab.BasicAuth("me", "own")+`"}}`, 8<<10))
		watcher, err := fsnotify.NewWatcher()
		lab.Must(t, err)
		t.Cleanup(func() { _ = watcher.Close() })
		lab.Must(t, watcher.Add(filepath.Dir(path)))
		before := snapshot(t, u.Home)

		setup := u.Start(t, "credd", "setup", "--remember", "1h", "--force")
		go func() {
			if _, ok := <-watcher.Events; ok && !setup.Exited() {
				_ = syscall.Kill(setup.Pid(), sig) // the draft has just been made
			}
		}()
		setup.Wait(t)
		left, err := os.ReadDir(filepath.Dir(path))
		if err != nil || sig == syscall.SIGINT && len(left) != 1 {
			t.Fatalf("after Ctrl-C, docker's folder has %v (%v)", left, err)
		}
		u.MustRun(t, "credd", "setup", "--undo") // nothing can clean up after SIGKILL but the next command
		mustBeUnchanged(t, before, u.Home, "undo")
	}
}

func TestUndoKeepsTheUsersOwnIncludes(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	path := u.WriteFile(t, ".gitconfig", "[include]\n\tpath = \"mine\" # credd\n[user]\n\tname = Dev\n")
	u.MustRun(t, "credd", "setup", "--remember", "1h")
	u.MustRun(t, "git", "config", "--global", "--add", "include.path", "added")
	u.WriteFile(t, path, lab.ReadFile(t, path)+"\tpath = appended\n")
	u.MustRun(t, "credd", "setup", "--undo")
	const want = "include.path=mine\nuser.name=Dev\ninclude.path=added\ninclude.path=appended"
	if got := u.MustRun(t, "git", "config", "--file", path, "--list").Line(); got != want {
		t.Fatalf("git's config after undo is:\n%s", got)
	}
}

func TestRunKeepsWhatDockerAddsToItsFolder(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	u.MustRun(t, "credd", "run", "--remember", "1m", "--", "sh", "-ec", `
		(umask 77; mkdir -p "$DOCKER_CONFIG/trust/private"; echo key >"$DOCKER_CONFIG/trust/private/dev.key")
		docker context create staging --docker host=$DOCKER_HOST`)
	u.MustRun(t, "docker", "context", "inspect", "staging")
	keys, _ := filepath.Glob(u.Path(".docker/trust/private/*.key"))
	if len(keys) != 1 {
		t.Fatalf("the signing keys are %v", keys)
	}
	if info, err := os.Stat(keys[0]); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the key is no longer private: %v, %v", info, err)
	}
	mustLeaveNothing(t, u)

	// Where they cannot be moved they stay, and run says where.
	u.MustRun(t, "sh", "-c", "rm -r .docker; touch .docker")
	stuck := u.MustRun(t, "credd", "run", "--remember", "1m", "--", "sh", "-ec",
		`echo key >"$DOCKER_CONFIG/new"; echo "$DOCKER_CONFIG"`)
	lab.MustContain(t, stuck.Stderr, stuck.Line())
	if next := u.MustRun(t, "credd", "run", "--remember", "1m", "true"); strings.Contains(next.Stderr, stuck.Line()) {
		t.Errorf("the next run takes it for a killed run's folder: %s", next)
	}
	lab.MustContain(t, lab.ReadFile(t, stuck.Line()+"/new"), "key")
}

// sendsToRegistry returns the password that crane finds for a registry. It contacts nobody.
func sendsToRegistry(t *testing.T, u lab.User, prefix []string, host string) (password, notes string) {
	t.Helper()
	got := run(t, u, prefix, "crane", "auth", "get", host)
	return lab.Decode[struct{ Secret string }](t, got.Stdout).Secret, got.Stderr
}

func TestRunPassesOnTheLoginThatDockerWouldUse(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	var entries []string
	for _, key := range []string{
		hubIndex, hubIndex + "access-token", hubIndex + "refresh-token",
		"a.test", "https://a.test", "b.test/team", "b.test",
	} {
		entries = append(entries, fmt.Sprintf(`%q: {"auth": %q}`, key, lab.BasicAuth("me", "for "+key)))
	}
	u.WriteFile(t, ".docker/config.json", `{"auths": {`+strings.Join(entries, ",")+`}}`)
	for host, key := range map[string]string{hub: hubIndex, "a.test": "a.test", "b.test": "b.test"} {
		password, notes := sendsToRegistry(t, u, []string{"credd", "run", "--remember", "1m", "--"}, host)
		if password != "for "+key || strings.Contains(notes, hub) {
			t.Errorf("%s gets the login %s, and run says:\n%s", host, password, notes)
		}
		lab.MustContain(t, notes, "login for https://a.test in", "login for b.test/team in")
	}
}

func TestCraneKeepsPodmansLogins(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	path := l.WriteFile(t, l.RuntimeDir+"/containers/auth.json",
		`{"auths": {"own.test": {"auth": "`+lab.BasicAuth("me", "podman's")+`"}}}`)
	password, _ := sendsToRegistry(t, l.User, []string{"credd", "run", "--rule", l.rule, "--"}, "own.test")
	lab.MustContain(t, password, "podman's")
	lab.MustContain(t, l.MustRun(t, "credd", "setup", "--rule", l.rule).Stderr, "crane", path)

	l.MustRun(t, "credd", "setup", "--undo")
	if got := l.MustRun(t, "credd", "setup", "--rule", "own.test="+l.KV+"/forge"); strings.Contains(got.Stderr, path) {
		t.Fatalf("that file's only host has a rule, and yet: %s", got)
	}
}

func TestSetupBesideARunThatWasKilledOrGoesOn(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	start := func() *lab.Process {
		p := l.Start(t, "credd", "run", "--rule", l.rule, "--rule", "r.example.test="+l.KV+"/forge",
			"sh", "-c", "exec >/dev/null 2>&1; touch started; while kill -0 $PPID; do sleep 0.1; done")
		p.Await(t, func() bool { return os.Remove(l.Path("started")) == nil })
		return p
	}
	check := func(when string, wantRunsBlock bool) {
		t.Helper()
		tofu := l.MustRun(t, "tofu", "version")
		blocks := l.Run(t, "sh", "-c", "cat .terraform.d/*.tfrc").Stdout
		if strings.Contains(tofu.Stdout+tofu.Stderr, "Duplicate") || strings.Contains(blocks, "r.example.test") != wantRunsBlock {
			t.Fatalf("%s, tofu has\n%s\nand says %s", when, blocks, tofu)
		}
	}
	kill := func(p *lab.Process) {
		p.Signal(t, syscall.SIGKILL)
		p.Wait(t)
	}
	kill(start())
	l.MustRun(t, "credd", "setup", "--rule", l.rule, "--dry-run")
	l.Run(t, "credd", "doctor")
	check("after a killed run, a dry run and doctor", true)
	lab.Must(t, os.RemoveAll(l.RuntimeDir)) // as at a reboot
	lab.Must(t, os.Mkdir(l.RuntimeDir, 0o700))
	l.MustRun(t, "credd", "run", "--remember", "1m", "true")
	check("after a killed run and another run", false)

	running := start()
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	check("while a run goes on", true)
	kill(running)
	l.MustRun(t, "credd", "setup")
	check("after a killed run and a setup", false)
}

func TestTheNextRunClearsAKilledRunsFolder(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	start := func() (p *lab.Process, dir string) {
		p = u.Env("DOCKER_CONFIG="+u.Path("own")).Start(t, "credd", "run", "--remember", "1m", "sh", "-c", `
			exec >/dev/null 2>&1
			for name in key rewritten; do echo "the run's" >"$DOCKER_CONFIG/$name"; done
			ln -s "$DOCKER_CONFIG" started
			while kill -0 $PPID; do sleep 0.1; done`)
		p.Await(t, func() bool {
			dir, _ = os.Readlink(u.Path("started"))
			return dir != ""
		})
		lab.Must(t, os.Remove(u.Path("started")))
		return p, dir
	}
	killed, killedDir := start()
	running, runningDir := start()
	killed.Signal(t, syscall.SIGKILL)
	killed.Wait(t)
	rewritten := u.WriteFile(t, "own/rewritten", "the user's")
	namesake := u.WriteFile(t, u.RuntimeDir+"/credd-1234/notes", "the user's")

	ownersSocket, err := os.Readlink(filepath.Dir(killedDir) + "/credd.sock.owner")
	lab.Must(t, err)
	u.MustRun(t, "credd", "stop")
	if _, err := os.Stat(killedDir); err != nil {
		t.Error("a command other than run and setup looked for killed runs")
	}
	u.MustRun(t, "credd", "run", "--remember", "1m", "true")
	for _, left := range []string{filepath.Dir(killedDir), ownersSocket} {
		if _, err := os.Stat(left); err == nil {
			t.Errorf("the killed run's %s is still there", left)
		}
	}
	for path, want := range map[string]string{
		u.Path("own/key"): "the run's", runningDir + "/key": "the run's",
		rewritten: "the user's", namesake: "the user's",
	} {
		lab.MustContain(t, lab.ReadFile(t, path), want)
	}
	running.Stop(t)
}

func TestRunWithAnAwkwardTMPDIR(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	repo, image := l.forge.AddRepo(t, "team/app", nil), l.forge.AddImage(t, "team/app")
	for _, dir := range []string{"tmp", l.Path(strings.Repeat("long", 30)), l.Path("a:b"), l.Path("gone")} {
		if filepath.Base(dir) != "gone" {
			lab.Must(t, os.Mkdir(l.Path(dir), 0o700))
		}
		l.Unset("XDG_RUNTIME_DIR").Env("TMPDIR="+dir).MustRun(t, "credd", "run", "--rule", l.rule, "--",
			"sh", "-ec", `cd /; git ls-remote "$0"; crane manifest "$1"`, repo, image)
	}
}

func TestRunBesideADryRunThatNobodyReads(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	config := []string{`vault { address = "https://127.0.0.1:1" }`}
	for i := range 1000 { // a diff that is larger than a pipe
		config = append(config, lab.Rule(fmt.Sprintf("host%d.example.test", i), "secret/x"))
	}
	path := u.WriteFile(t, "big.hcl", strings.Join(config, "\n"))
	pager := u.Start(t, "sh", "-c", `credd setup --config "$0" --dry-run | { head -c 3; until [ -e quit ]; do sleep 0.1; done; }`, path)
	pager.Await(t, func() bool { return strings.Contains(pager.Log(), "---") })
	blocks := u.MustRun(t, "credd", "run", "--remember", "1m", "cat", ".terraform.d/credd-run.tfrc").Stdout
	lab.MustContain(t, blocks, "credentials_helper")
	u.WriteFile(t, "quit", "")
	pager.Wait(t)
}

func TestUndoStopsEachDaemon(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.WriteConfig(t, lab.ReadFile(t, l.Path(".config/credd/credd.hcl")), "# mine")
	cron := l.Env("XDG_RUNTIME_DIR=" + l.Path("gone"))
	t.Cleanup(func() { cron.Run(t, "credd", "stop") })
	for _, undoer := range []lab.User{l.User, cron} {
		l.MustRun(t, "credd", "setup")
		l.MustRun(t, "credd", "get", l.forge.Host)
		cron.MustRun(t, "credd", "get", l.forge.Host)
		lab.MustContain(t, cron.MustRun(t, "credd", "status", "--json").Stdout, l.TempDir)

		undoer.MustRun(t, "credd", "setup", "--undo")
		l.MustFail(t, "credd", "ready")
		cron.MustFail(t, "credd", "ready")
	}
}
