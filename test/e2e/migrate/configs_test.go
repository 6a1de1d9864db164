//go:build e2e

package migrate

import (
	"os"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestAConfigElsewhere(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	password := lab.Canary()
	h.WriteFile(t, ".git-credentials", storeLine("alice", password, s.Host))
	h.mustImport(t, "--config", h.WriteFile(t, "work.hcl", h.Proxy.HCL()), "--remove")
	h.MustRun(t, "credd", "stop")
	h.mustLogInAs(t, use{s, "git", "alice", password})
	h.MustNotLeak(t, password)

	// The first host is now in Vault alone, so another config must not take its wiring.
	h.WriteFile(t, ".git-credentials", storeLine("alice", lab.Canary(), "other.test"))
	other := h.WriteFile(t, "other $(one).hcl", h.Proxy.HCL())
	before := h.snapshot(t)
	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--config", other)...).Stderr,
		"the clients use", "work.hcl", "`credd setup --config '"+other+"'`")
	h.mustBeAsBefore(t, before)
}

// The only token is the one that `credd login` gave the daemon, for a named Vault.
func TestANamedVaultAndABorrowedToken(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	uses := h.moveIn(t, newSite(t))
	token := h.read(t, ".vault-token")
	lab.Must(t, os.Remove(h.Path(".vault-token")))
	h.WriteConfig(t, strings.Replace(h.Proxy.HCL(), "vault {", `vault "client" {`, 1))
	h.Stdin(token).MustRun(t, "credd", "login", "--vault", "client", "-")

	h.mustImport(t, "--vault", "client", "--remove")
	h.MustRun(t, "credd", "flush")
	h.mustLogInAs(t, uses...)
	h.MustNotLeak(t, token, uses[0].password, uses[1].password, uses[2].password)
}

func TestAConfigThatHadNoUseForVaultGetsItsAddress(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.MustRun(t, "credd", "setup", "--remember", "8h")
	password := lab.Canary()
	h.WriteFile(t, tofuFile, tokenJSON(s.Host, password))
	h.mustFinish(t, []use{{s, "tofu", "", password}})
}
