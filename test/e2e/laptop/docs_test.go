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

// TestDocs runs each sh block of these pages as a new user, with the lab's
// forge and mounts in place of the example ones.
func TestDocs(t *testing.T) {
	t.Parallel()
	for _, page := range []struct {
		name     string
		examples int
		prelude  string
	}{
		{"README.md", 2, ""},
		{"docs/commands.md", 1, "credd setup --rule gitlab.example.com=secret/ci/gitlab\n"},
	} {
		for _, script := range lab.Examples(t, page.name, "sh", page.examples) {
			t.Run(page.name, func(t *testing.T) {
				t.Parallel()
				runExample(t, page.prelude+script)
			})
		}
	}
}

func runExample(t *testing.T, script string) {
	l := newLaptop(t)
	l.forge.AddRepo(t, "team/app", nil)
	policy := l.Vault.Policy(t, `path "`+l.KV+`/*" { capabilities = ["create", "read", "update"] }`)
	l.WriteFile(t, ".vault-token", l.Vault.Token(t, lab.Grant{Policies: []string{policy}}))
	role := l.Vault.JWTAuth(t, lab.Grant{Policies: []string{policy}})
	if strings.Contains(script, "--auth jwt") {
		lab.Must(t, os.Remove(l.Path(".vault-token")))
	}
	lab.Must(t, os.MkdirAll(l.Path("bin"), 0o755))
	lab.Must(t, os.Symlink(lab.Tool(t, "vault"), l.Path("bin/vault")))
	files := lab.Module()
	if strings.Contains(script, "tofu init") {
		files = lab.RootModule(l.forge.AddModule(t, "team/net/aws"))
	}
	script = strings.NewReplacer("gitlab.example.com", l.forge.Host, "secret/ci/gitlab", l.KV+"/forge", "--role ci", "--mount "+role.Mount+" --role "+role.Role).Replace(script)
	l.OnPath(l.Path("bin")).Env("VAULT_ID_TOKEN="+role.Sign(t, time.Hour)).Project(t, files).Stdin(l.forge.Password()).MustRun(t, "sh", "-ec", script)
}

// TestTheLaptopGuide follows the guide in order, after a `vault login`. Packages
// git and logins run its first two commands, which need an identity provider.
func TestTheLaptopGuide(t *testing.T) {
	t.Parallel()
	l, partner, registry := newLaptop(t), lab.NewForge(t), lab.NewForge(t)
	policy := l.Vault.Policy(t, `path "`+l.KV+`/*" { capabilities = ["create", "read", "update"] }`)
	l.WriteFile(t, ".vault-token", l.Vault.Token(t, lab.Grant{Policies: []string{policy}}))
	l.WriteFile(t, ".gitconfig", "[credential]\n\thelper = store\n")
	l.WriteFile(t, ".git-credentials", fmt.Sprintf("https://alice:%s@%s\n", l.forge.Rotate(), l.forge.Host))
	app := l.forge.AddRepo(t, "team/app", nil)
	here := strings.NewReplacer("gitlab.example.com", l.forge.Host, "git.partner.example", partner.Host,
		"registry.example.com", registry.Host, "secret/", l.KV+"/").Replace
	steps := lab.Examples(t, "docs/laptop.md", "sh", 6)
	dayOne, work, replace, addLogin, addRule, undo := steps[0], steps[1], steps[2], steps[3], steps[4], steps[5]

	_, moveIn, _ := strings.Cut(dayOne, "credd login\n")
	l.MustRun(t, "sh", "-ec", here(moveIn+work))
	l.MustNotLeak(t, l.forge.Password())

	l.forge.Rotate()
	lab.MustContain(t, l.MustFail(t, "git", "ls-remote", app).Stderr, strings.TrimSpace(here(replace)))
	l.Stdin(l.forge.Password()).MustRun(t, "sh", "-ec", here(replace))
	l.MustRun(t, "git", "ls-remote", app)

	l.Stdin(partner.Rotate()).MustRun(t, "sh", "-ec", here(addLogin))
	l.MustRun(t, "git", "ls-remote", partner.AddRepo(t, "lib", nil))

	l.Vault.Put(t, l.KV+"/ci/registry", lab.Data{"username": "ci", "password": registry.Rotate()})
	l.MustRun(t, "sh", "-ec", here(addRule))
	l.MustRun(t, "crane", "manifest", registry.AddImage(t, "team/base"))
	l.MustNotLeak(t, l.forge.Password(), partner.Password(), registry.Password())

	lab.MustContain(t, l.MustRun(t, "sh", "-ec", undo).Stderr, "no longer get the logins that are in Vault")
	l.MustFail(t, "git", "ls-remote", app)
}
