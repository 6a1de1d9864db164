//go:build e2e

package logins

import (
	"testing"
	"time"

	"credd/test/lab"
)

// The daemon starts by itself and sees no VAULT_ADDR, so setup has to write that down.
func TestAnOIDCBlockAloneIsEnoughForSetupAndLogin(t *testing.T) {
	r := newRig(t)
	l := laptop{r, r.Vault.OIDCAuth(t, r.Grant(time.Hour, 0)), lab.NewBrowser(t)}
	r.User = r.Env("BROWSER=" + l.browser.Path)
	r.WriteConfig(t, l.oidc.HCL())
	r.MustRun(t, "credd", "setup")
	l.signIn(t, r.Start(t, "credd", "login")).Must(t)

	r.MustRun(t, "credd", "setup", r.ruleFlag())
	r.clone(t).Must(t)
}

func TestADaemonThatStartsByItselfHasTheAppRolesVariables(t *testing.T) {
	r := newRig(t)
	role := r.Vault.AppRole(t, r.Grant(time.Hour, 0))
	secretID := role.SecretID(t)
	r.User = r.Env("VAULT_ROLE_ID="+role.RoleID, "VAULT_SECRET_ID="+secretID)
	r.MustRun(t, "credd", "setup", r.ruleFlag(),
		"--auth=approle", "--mount="+role.Mount, "--role-id-env=VAULT_ROLE_ID", "--secret-id-env=VAULT_SECRET_ID")
	r.clone(t).Must(t)
	r.MustNotLeak(t, secretID)
}
