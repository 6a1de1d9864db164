//go:build e2e

package laptop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"credd/test/lab"
)

func mustLeaveNothing(t *testing.T, u lab.User) {
	t.Helper()
	for _, dir := range []string{u.RuntimeDir, u.TempDir} {
		if left, _ := filepath.Glob(dir + "/credd*"); len(left) > 0 {
			t.Fatalf("run left %v", left)
		}
	}
}

func TestRunInEmptyHome(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	before := snapshot(t, l.Home)
	prefix := []string{"credd", "run", "--rule", l.rule, "--"}
	lab.MustContain(t, run(t, l.User, prefix, "true").Stderr, ".terraform.d")
	if again := run(t, l.User, prefix, "true"); again.Stderr != "" {
		t.Fatalf("a second run is not silent:\n%s", again)
	}
	l.doMainJob(t, prefix...)
	run(t, l.User, prefix, "credd", "doctor")
	mustLeaveNothing(t, l.User)
	l.MustNotLeak(t, l.forge.Password())

	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
}

func TestRunInLivedInHome(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	stillWorks := l.liveIn(t)
	stillWorks()
	l.User = l.Env("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=own.key", "GIT_CONFIG_VALUE_0=kept")
	before := snapshot(t, l.Home)
	prefix := []string{"credd", "run", "--rule", l.rule, "--"}

	l.doMainJob(t, prefix...)
	stillWorks(prefix...)
	stillWorks(append(prefix, prefix...)...)
	lab.MustContain(t, run(t, l.User, prefix, "git", "config", "own.key").Stdout, "kept")
	private := run(t, l.User, prefix, "sh", "-c", `cat "$DOCKER_CONFIG/config.json"`).Stdout
	if lab.MustContain(t, private, "psFormat"); lab.Redact(private) != private {
		t.Fatal("the private docker config holds the user's password")
	}
	mustLeaveNothing(t, l.User)
	l.MustNotLeak(t, l.forge.Password())

	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
}

func TestRunLendsTofuItsOCIBlocks(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	blocks := func() string { return l.Run(t, "sh", "-c", "cat .terraform.d/*.tfrc").Stdout }
	first := l.Start(t, "credd", "run", "--rule", l.rule, "sh", "-c", "echo waiting; exec sleep 600")
	first.Await(t, func() bool { return strings.Contains(first.Log(), "waiting") })
	l.MustRun(t, "credd", "run", "--rule", l.rule, "--rule", "r.example.test=secret/r", "true")
	if got := strings.Count(blocks(), `oci_credentials "`+l.forge.Host); got != 1 {
		t.Fatalf("a run that is under way has %d blocks for its host", got)
	}
	first.Stop(t)
	if left := blocks(); left != "" {
		t.Fatalf("after the last run, tofu has:\n%s", left)
	}
}

func TestRunEndsAsItsCommandDoes(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	u.WriteFile(t, ".docker/config.json", "not JSON, which docker too puts up with")
	u.Env("PATH=/usr/bin:/bin").MustRun(t, lab.Bin(t)+"/credd", "run", "--remember", "1m", "credd", "ready")
	for script, want := range map[string]int{"exit 0": 0, "exit 2": 2, "exit 42": 42, "kill -KILL $$": 137} {
		if got := u.Run(t, "credd", "run", "--remember", "1m", "sh", "-c", script); got.Code != want {
			t.Errorf("want exit code %d: %s", want, got)
		}
	}
	if got := u.Run(t, "credd", "run", "--remember", "1m", "no-such-program"); got.Code != 127 {
		t.Errorf("want exit code 127: %s", got)
	}
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1} {
		script := fmt.Sprintf(`trap 'exit 7' %d; echo waiting; while :; do sleep 0.05; done`, sig)
		p := u.Start(t, "credd", "run", "--remember", "1m", "sh", "-c", script)
		p.Await(t, func() bool { return strings.Contains(p.Log(), "waiting") })
		if p.Signal(t, sig); p.Wait(t).Code != 7 {
			t.Errorf("%v did not reach the command: %s", sig, p.Log())
		}
	}
	mustLeaveNothing(t, u)
}

// A CI job logs in with its ID token, and gives a provider a minted password.
func TestRunWithEnv(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	const leaseTTL = 4 * time.Second
	minter := l.Vault.Minter(t, leaseTTL, time.Hour)
	role := l.Vault.JWTAuth(t, lab.Grant{Policies: []string{l.Vault.ReadPolicy(t, l.KV, minter.Mount)}, TTL: time.Minute})
	jwt, proxy := role.Sign(t, time.Hour), l.Vault.Proxy(t)
	l.WriteConfig(t, proxy.HCL(),
		fmt.Sprintf("auth \"jwt\" {\n mount = %q\n role = %q\n jwt_env = \"ID_TOKEN\"\n}", role.Mount, role.Role),
		fmt.Sprintf("rule \"app.example.test\" {\n path = %q\n username = \"bot\"\n}", minter.Path))
	job := l.Unset("VAULT_ADDR").Env("ID_TOKEN="+jwt, "VAULT_TOKEN="+lab.Canary(), "VAULT_FORMAT=json")

	p := job.Start(t, "credd", "run", "--env", "TFE_TOKEN=app.example.test", "--env", "TFE_USER=app.example.test#username", "--", "sh", "-c",
		`echo "$TFE_USER $TFE_TOKEN ${ID_TOKEN-none} ${VAULT_TOKEN-none} $VAULT_FORMAT $HOME"; until [ -e done ]; do sleep 0.05; done`)
	p.Await(t, func() bool {
		mints := minter.Mints()
		return len(mints) > 0 && time.Since(mints[0].Minted) > 2*leaseTTL
	})
	mints := minter.Mints()
	if len(mints) != 1 || !mints[0].Live() {
		t.Fatalf("want one token, renewed past its ttl; got %v", mints)
	}
	l.WriteFile(t, "done", "")
	lab.MustContain(t, p.Wait(t).Must(t).Stdout, "bot "+mints[0].Token+" none none json "+l.Home)

	lab.Eventually(t, "the lease to be revoked", func() bool { return !minter.Live(mints[0].Token) })
	if proxy.Count("auth/token/revoke-self") != 1 {
		t.Fatalf("the login was not revoked: %v", proxy.Calls())
	}
	mustLeaveNothing(t, l.User)
	l.MustNotLeak(t, mints[0].Token, jwt)

	failed := job.MustFail(t, "credd", "run", "--env", "X=other.example.test", "touch", "ran")
	if _, err := os.Stat(l.Path("ran")); err == nil {
		t.Fatalf("the command ran without its variable: %s", failed)
	}
}

func TestSSHKeysUnderRunSetupAndDoctor(t *testing.T) {
	t.Parallel()
	l, server, key := newLaptop(t), lab.NewSSHServer(t), lab.NewSSHKey(t, "-t", "ed25519")
	server.Authorize(t, key.Public)
	l.Vault.Put(t, l.KV+"/deploy", lab.Data{"ssh_private_key": key.Private})
	l.WriteConfig(t, l.Proxy.HCL(), fmt.Sprintf("ssh_key \"deploy\" {\n path = %q\n}", l.KV+"/deploy"))
	l.Env(server.Env()).MustRun(t, "credd", "run", "git", "clone", server.AddRepo(t, "team/app", nil))

	before := snapshot(t, l.Home)
	lab.MustContain(t, l.MustRun(t, "credd", "setup").Stderr, `IdentityAgent "`+filepath.Dir(l.Socket())+`/ssh.sock"`)
	mustBeUnchanged(t, before, l.Home, "a setup with no rule")
	lab.MustContain(t, l.MustRun(t, "credd", "doctor").Stdout, "ssh-ed25519", "SSH_AUTH_SOCK")

	l.Vault.Put(t, l.KV+"/deploy", lab.Data{"ssh_private_key": "junk"})
	lab.MustContain(t, l.MustFail(t, "credd", "doctor").Stdout, "not a private key")
}
