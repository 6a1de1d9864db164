//go:build e2e

package vaults

import (
	"testing"
	"time"

	"credd/test/lab"
)

func TestTheTokenFileIsNotReadForAnotherVaultThanTheShells(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"the config", "an included file"} {
		t.Run(where, func(t *testing.T) {
			r := newRig(t)
			token, other := r.VaultLogin(t), r.elsewhere(t)
			text := other.Proxy.HCL() + lab.Rule("h.test", r.KV+"/h")
			if where != "the config" {
				text = `include = ["` + r.WriteFile(t, "included.hcl", text) + `"]`
			}
			config := "--config=" + r.WriteFile(t, "job.hcl", text)
			lab.MustContain(t, r.MustFail(t, "credd", "run", config, "credd", "get", "h.test").Stderr, "VAULT_ADDR names another Vault, so")
			r.Run(t, "credd", "policy", config)
			r.Run(t, "credd", "setup", "--dry-run", config)
			mustNotHaveSeen(t, other.Proxy, token)
		})
	}
}

func TestALoginToASecondVaultLeavesTheDaemonItsToken(t *testing.T) {
	r := newRig(t)
	password, other := r.Put(t, "h"), r.elsewhere(t)
	r.VaultLogin(t)
	r.configure(t, r.Proxy.HCL(), uncached, lab.Rule("h.test", r.KV+"/h"))
	r.Wire(t)
	t.Cleanup(func() { r.Run(t, "credd", "stop") })
	fill := func(shell lab.User) {
		t.Helper()
		lab.MustContain(t, shell.Stdin("url=https://h.test\n").MustRun(t, "git", "credential", "fill").Stdout, password)
	}
	fill(r.User)

	second, theirs := r.Env(other.Proxy.Env("")...), other.Vault.Token(t, other.Grant(time.Hour, 0))
	second.Stdin(theirs).MustRun(t, lab.Tool(t, "vault"), "login", "-no-print", "-")
	second.MustRun(t, "credd", "ready", "--vault")
	fill(second)
	fill(r.Unset("VAULT_ADDR")) // as from an editor

	r.MustRun(t, "credd", "stop")
	lab.MustContain(t, second.MustFail(t, "credd", "get", "h.test").Stderr, "set VAULT_ADDR to "+r.Proxy.Addr)
	mustNotHaveSeen(t, r.Proxy, theirs)

	renewed := r.VaultLogin(t)
	fill(r.User)
	if r.LastToken(r.KV) != renewed {
		t.Error("the daemon did not take up a new login to its own Vault")
	}
}

func TestADaemonThatStartedByItselfGivesATokenHelperTheCallersAddress(t *testing.T) {
	r := newRig(t)
	password := r.Put(t, "h")
	r.VaultLogin(t)
	r.keyedHelper(t, r.Proxy.Addr+"/")
	r.configure(t, r.Proxy.HCL(), lab.Rule("h.test", r.KV+"/h"))
	t.Cleanup(func() { r.Run(t, "credd", "stop") })
	if r.Env("VAULT_ADDR="+r.Proxy.Addr+"/").MustRun(t, "credd", "get", "h.test").Line() != password {
		t.Error("not the password")
	}
}
