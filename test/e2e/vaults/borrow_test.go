//go:build e2e

package vaults

import (
	"os"
	"testing"
	"time"

	"credd/test/lab"
)

func TestATokenThatIsNamedComesBeforeTheLentOne(t *testing.T) {
	r := newRig(t)
	_, persons := r.loggedIn(t)
	r.VaultLogin(t)
	jobs := r.Vault.Token(t, r.Grant(time.Hour, 0))
	r.WriteFile(t, "job.token", jobs)
	config := r.WriteFile(t, "job.hcl", r.Proxy.HCL()+`auth "token" { file = "job.token" }`)

	for name, c := range map[string]struct {
		user lab.User
		flag string
		want string
	}{
		"a file":      {r.User, "--config=" + config, jobs},
		"VAULT_TOKEN": {r.Env("VAULT_TOKEN=" + jobs), "--require-login", jobs},
		"neither":     {r.User, "--require-login", persons},
	} {
		passed := c.user.MustRun(t, "credd", "run", c.flag, "--pass-vault-token", "--", "printenv", "VAULT_TOKEN")
		if passed.Line() != c.want {
			t.Errorf("with %s, run acts as another token", name)
		}
	}
}

func TestARunInsideARunBorrowsToo(t *testing.T) {
	r := newRig(t)
	password, _ := r.loggedIn(t)
	if r.MustRun(t, "credd", "run", "--", "credd", "run", "--", "credd", "get", "r.test").Line() != password {
		t.Error("the inner run gave another password")
	}
}

func TestARunBorrowsAgainWhenItsTokenEnds(t *testing.T) {
	r := newRig(t)
	password, first := r.loggedIn(t)
	running := r.Start(t, "credd", "run", "--", "sh", "-c", `ln -s "$CREDD_SOCKET" socket; exec sleep 600`)
	var private string
	running.Await(t, func() bool {
		private, _ = os.Readlink(r.Path("socket"))
		return private != ""
	})
	inside := r.Env("CREDD_SOCKET=" + private)
	mustReadWithNewLogin := func(when string) string {
		t.Helper()
		token := r.Vault.Token(t, r.Grant(time.Hour, 0))
		r.hand(t, token)
		if inside.MustRun(t, "credd", "get", "r.test").Line() != password || r.LastToken(r.KV) != token {
			t.Fatalf("%s, the run did not read with the new token", when)
		}
		return token
	}

	r.Vault.RevokeToken(t, first)
	inside.MustFail(t, "credd", "get", "r.test")
	second := mustReadWithNewLogin("after a failure")

	r.VaultLogin(t) // which still comes after the lent token
	r.Vault.RevokeToken(t, second)
	mustReadWithNewLogin("with no failure between")
	running.Stop(t)
}
