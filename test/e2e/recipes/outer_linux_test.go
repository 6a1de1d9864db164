//go:build e2e

package recipes

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

// mustGive fails t unless both --env and --netrc give a command the password of a.test.
func mustGive(t *testing.T, user lab.User, password string, flags ...string) {
	t.Helper()
	args := append(append([]string{"run", "--env=TOKEN=a.test", "--netrc=a.test"}, flags...),
		"sh", "-c", `echo "$TOKEN"; cat "$NETRC"`)
	if strings.Count(user.MustRun(t, "credd", args...).Stdout, password) != 2 {
		t.Error("the command did not get the password in both ways")
	}
}

func TestDuringAnOutageTheUsersDaemonAnswers(t *testing.T) {
	r, password := newLocalRig(t, noRules)
	r.Serve(t)
	r.MustRun(t, "credd", "get", "a.test")
	r.Proxy.Fail(t, http.StatusServiceUnavailable)

	// Each waits for Vault first, so they wait together.
	var others []*lab.Process
	for _, user := range []lab.User{
		r.Env("VAULT_NAMESPACE=other"),
		r.Env("VAULT_TOKEN=" + r.Vault.Token(t, r.Grant(time.Hour, 0))),
		r.Env("CREDD_CONFIG=" + r.WriteFile(t, "job.hcl", r.Proxy.HCL()+lab.Rule("a.test", r.KV+"/other"))),
	} {
		others = append(others, user.Start(t, "credd", "run", "--env=TOKEN=a.test", "true"))
	}
	mustGive(t, r.User, password)
	for _, other := range others {
		if result := other.Wait(t); result.Code != 1 || !strings.Contains(result.Stderr, "503") {
			lab.Fatalf(t, "a run that reads another secret, or as another login, should fail: %v", result)
		}
	}
	r.MustNotLeak(t, password)
}

func TestATokenThatIsNamedComesBeforeTheDaemonsAnswer(t *testing.T) {
	r, password := newLocalRig(t, noRules)
	r.Serve(t)
	r.MustRun(t, "credd", "get", "a.test")

	named := r.Vault.Token(t, r.Grant(time.Hour, 0))
	mustGive(t, r.Env("VAULT_TOKEN="+named), password)
	if r.LastToken(r.KV) != named {
		t.Error("run did not read with the token that it was given")
	}
	r.Vault.RevokeToken(t, named)
	for _, refused := range []string{named, r.Vault.Token(t, lab.Grant{Policies: []string{"default"}})} {
		r.Env("VAULT_TOKEN="+refused).MustFail(t, "credd", "run", "--env=TOKEN=a.test", "true")
	}
}

func TestADaemonThatAloneIsLoggedInAnswers(t *testing.T) {
	r, password := newLocalRig(t, noRules)
	lab.Must(t, os.Remove(r.Path(".vault-token")))
	r.Env("VAULT_TOKEN=" + r.Vault.Token(t, r.Grant(time.Hour, 0))).Serve(t)
	mustGive(t, r.User, password)
}

func TestBesideASidecarNoConfigIsNeeded(t *testing.T) {
	r, password := newLocalRig(t, noRules)
	volume := lab.Dir(t)
	socket := "CREDD_SOCKET=" + volume + "/run/credd.sock"
	r.Env(socket).Serve(t, "--install", volume)

	job := lab.NewUser(t)
	lab.MustContain(t, job.MustFail(t, "credd", "run", "--env=TOKEN=a.test", "true").Stderr, "no config file")
	mustGive(t, job, password, "--socket", volume+"/run/credd.sock")
	job = job.Env(socket)
	mustGive(t, job, password, "--require-login")
	mustGive(t, job, password, "--rule=b.test=secret/b")
	lab.MustContain(t, job.MustFail(t, "credd", "run", "--netrc=b.test", "true").Stderr, "no credential for b.test")
	if code := job.Run(t, "credd", "run", "--netrc=a.test", "sh", "-c", "exit 7").Code; code != 7 {
		t.Errorf("run exited with %d", code)
	}
	job.MustNotLeak(t, password)
}

func TestASidecarRenewsALeaseWhileTheCommandRuns(t *testing.T) {
	t.Parallel()
	r := lab.NewRig(t)
	minter := r.Vault.Minter(t, 3*time.Second, time.Hour)
	r.Allow(t, minter.Path)
	r.VaultLogin(t)
	socket := "CREDD_SOCKET=" + lab.Dir(t) + "/credd.sock"
	r.Env(socket).Serve(t, "--rule=a.test="+minter.Path)
	job := lab.NewUser(t).Env(socket).Start(t, "credd", "run", "--env=TOKEN=a.test", "sleep", "600")
	job.Await(t, func() bool { return r.Proxy.Count("sys/leases/renew") >= 2 })
}

// In neither case has the command a docker folder of its own.
func TestADockerLoginWithAVariableEndsWithARunThatWiresNoDocker(t *testing.T) {
	t.Parallel()
	r, fresh, known := lab.NewRig(t), lab.NewForge(t), lab.NewForge(t)
	password, own := r.Put(t, "a"), known.Password()
	r.WriteConfig(t, r.Proxy.HCL(), lab.Rule("a.test", r.KV+"/a", `clients = ["git"]`))
	r.VaultLogin(t)
	socket := "CREDD_SOCKET=" + lab.Dir(t) + "/credd.sock"
	r.Env(socket).Serve(t)
	fresh.SetPassword(password)

	for _, user := range []lab.User{r.User, lab.NewUser(t).Env(socket)} {
		known.SetPassword(own)
		user.Stdin(own).MustRun(t, "docker", "login", "--username=me", "--password-stdin", known.Host)
		known.SetPassword(password)
		user.MustRun(t, "credd", "run", "--env=TOKEN=a.test", "sh", "-ec",
			`for host; do echo "$TOKEN" | docker login --username=ci --password-stdin "$host"; done`, "sh", fresh.Host, known.Host)
		user.MustNotLeak(t, password)
		if !strings.Contains(lab.ReadFile(t, user.Path(".docker/config.json")), lab.BasicAuth("me", own)) {
			t.Error("the user's own login is gone")
		}
	}
}
