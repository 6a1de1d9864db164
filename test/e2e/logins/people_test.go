//go:build e2e

package logins

import (
	"fmt"
	"strings"
	"testing"

	"credd/test/lab"
)

// A person has one login of their own on disk, for a forge that takes no other.
type person struct {
	lab.User
	name  string
	forge *lab.Forge
	repo  string
}

// TestTwoPeopleFollowTheLoginsPage runs the page's commands as they are, in a Vault
// of its own. Only the provider's address and the callback's port differ.
func TestTwoPeopleFollowTheLoginsPage(t *testing.T) {
	t.Parallel()
	scripts := lab.Examples(t, loginsPage, "sh", loginsPageScripts)
	teamPolicy, browserRole, dayOne := scripts[0], scripts[1], lab.Examples(t, "docs/laptop.md", "sh", 6)[0]
	vault := lab.NewVault(t)
	provider := vault.OIDCAuth(t, lab.Grant{})
	client := vault.Read(t, "identity/oidc/client/"+provider.Mount)
	discovery := vault.Addr + "/v1/identity/oidc/provider/" + provider.Mount
	here := strings.NewReplacer("8250", provider.Port,
		"https://sso.example.com", discovery+" oidc_discovery_ca_pem=@"+vault.CA.File).Replace

	team := lab.NewForge(t)
	team.SetPassword(lab.Canary())
	teamRepo := team.AddRepo(t, "team/app", nil)
	vault.Put(t, "secret/ci/gitlab", lab.Data{"username": "ci", "password": team.Password()})
	admin := lab.NewUser(t).Env(vault.Env(vault.RootToken)...).
		Env("CLIENT_ID="+client.Field("client_id"), "CLIENT_SECRET="+client.Field("client_secret"))
	company := admin.WriteFile(t, "company.hcl", lab.Rule(team.Host, "secret/ci/gitlab"))
	admin.MustRun(t, "sh", "-ec", teamPolicy+here(browserRole))

	// Alice starts from the laptop guide's commands, and Bob from the page's auth block.
	var people []person
	for _, name := range []string{"alice", "bob"} {
		p := person{User: lab.NewUser(t).Env(vault.Env("")...), name: name, forge: lab.NewForge(t)}
		p.forge.SetPassword(lab.Canary())
		p.repo = p.forge.AddRepo(t, name+"/notes", nil)
		p.WriteFile(t, ".gitconfig", "[credential]\n\thelper = store\n")
		p.WriteFile(t, ".git-credentials", fmt.Sprintf("https://%s:%s@%s\n", name, p.forge.Password(), p.forge.Host))
		setup, rest, _ := strings.Cut(strings.ReplaceAll(dayOne, "alice", name), "\n")
		if name == "alice" {
			p.MustRun(t, "sh", "-ec", setup)
			p.editConfig(t, `role = "dev"`, "role = \"dev\"\nport = "+provider.Port)
		} else {
			p.WriteConfig(t, here(lab.Examples(t, loginsPage, "hcl", loginsPageBlocks)[0]))
			p.MustRun(t, "credd", "setup")
		}
		browser := lab.NewBrowser(t)
		firstDay := p.Env("BROWSER="+browser.Path).Start(t, "sh", "-ec", rest)
		provider.As(t, name).SignIn(t, browser.Next(t, firstDay))
		firstDay.Wait(t).Must(t)

		p.editConfig(t, "vault {", fmt.Sprintf("include = [%q]\nvault {", company))
		p.MustRun(t, "credd", "setup")
		people = append(people, p)
	}
	// The page says to run this again when the company's config changes.
	admin.WriteConfig(t, lab.ReadFile(t, people[0].Path(personalConfig)))
	admin.MustRun(t, "sh", "-ec", teamPolicy)

	for i, p := range people {
		p.MustRun(t, "credd", "flush")
		p.MustRun(t, "git", "ls-remote", teamRepo)
		p.MustRun(t, "git", "ls-remote", p.repo)
		p.MustNotLeak(t, p.forge.Password())

		// The token of the login is tried on Vault itself.
		asSelf := func(args ...string) lab.Result {
			return p.Run(t, "credd", append([]string{"run", "--pass-vault-token", "--", "vault", "kv"}, args...)...)
		}
		other := people[1-i]
		asSelf("put", p.secret(), "username="+p.name, "password=newer").Must(t)
		mustFailWith(t, asSelf("get", other.secret()), "permission denied")
		mustFailWith(t, asSelf("put", other.secret(), "password=mine"), "permission denied")
		mustFailWith(t, asSelf("put", "secret/ci/gitlab", "password=mine"), "permission denied")
		vault.Put(t, p.secret(), lab.Data{"username": p.name, "password": p.forge.Password()})
	}
}

const personalConfig = ".config/credd/credd.hcl"

func (p person) secret() string { return "secret/people/" + p.name + "/" + p.forge.Host + "/git" }

func (p person) editConfig(t *testing.T, old, text string) {
	t.Helper()
	config := lab.ReadFile(t, p.Path(personalConfig))
	lab.MustContain(t, config, old)
	p.WriteConfig(t, strings.Replace(config, old, text, 1))
}
