//go:build e2e

package ssh

import (
	"strings"
	"testing"

	"credd/test/lab"
)

func TestDocs(t *testing.T) {
	t.Parallel()
	const page = "docs/ssh.md"
	vault, remote, key := lab.SharedVault(t), newRemote(t), lab.NewSSHKey(t)
	here := strings.NewReplacer(
		`"git"`, `"`+remote.User+`"`, "allowed_users=git", "allowed_users="+remote.User,
		"git@git.example.com:team/app.git", remote.url).Replace
	scripts := lab.Examples(t, page, "sh", 2)
	config := here(lab.Examples(t, page, "hcl", 1)[0])

	t.Cleanup(func() { vault.Delete(t, "sys/mounts/ssh") })
	admin := lab.NewUser(t).Env(vault.Env(vault.RootToken)...)
	admin.WriteFile(t, "company.hcl", config)
	admin.WriteFile(t, "deploy_key", key.Private)
	admin.MustRun(t, "sh", "-ec", here(scripts[0]))

	user := lab.NewUser(t).Env(vault.Env(vault.Token(t, lab.Grant{Policies: []string{"ssh-keys"}}))...)
	user.WriteConfig(t, config)
	user.Serve(t)

	remote.Authorize(t, key.Public)
	user.Env(remote.Env()).MustRun(t, "sh", "-ec", here(scripts[1]))

	remote.Authorize(t)
	remote.TrustCA(t, lab.ReadFile(t, admin.Path("user-ca.pub")))
	_, identityAgent, _ := strings.Cut(strings.TrimSpace(lab.Examples(t, page, "ssh-config", 1)[0]), "\n  ")
	remote.mustClone(t, user, "-o '"+strings.Replace(identityAgent, "/run/user/1000", user.RuntimeDir, 1)+"'")
}
