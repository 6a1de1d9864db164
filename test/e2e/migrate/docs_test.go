//go:build e2e

package migrate

import (
	"strings"
	"testing"

	"credd/test/lab"
)

// TestDocs runs the commands for moving in and out, with the lab's names in place of the examples.
func TestDocs(t *testing.T) {
	t.Parallel()
	scripts, install := lab.Examples(t, "docs/migrating.md", "sh", 3), lab.Examples(t, "docs/install.md", "sh", 4)
	moveIn, secrets, hostless, upgrade, uninstall := scripts[0], scripts[1], scripts[2], install[2], install[3]
	include, shared := lab.Examples(t, "docs/config.md", "sh", 1)[0], lab.Examples(t, "docs/config.md", "hcl", 3)[0]
	start := func(t *testing.T) (*home, site, func(string) string) {
		t.Parallel()
		h, s := newHome(t), newSite(t)
		return h, s, strings.NewReplacer(
			"gitlab.example.com", s.Host, "registry.example.com", s.Host, "secret/", h.KV+"/",
			"/etc/credd", h.Path("etc"), `"https://vault.example.com:8200"`,
			`"`+h.Proxy.Addr+"\"\nca_cert = \""+h.Proxy.CA.File+`"`,
		).Replace
	}

	t.Run("in, up and out", func(t *testing.T) {
		h, s, local := start(t)
		uses := h.moveIn(t, s)[:2]
		h.MustRun(t, "sh", "-ec", local(moveIn+upgrade))
		h.mustLogInAs(t, uses...)
		h.MustNotLeak(t, uses[0].password, uses[1].password)

		h.MustRun(t, "sh", "-ec", local(uninstall))
		h.Proxy.Refuse()
		uses[1].user = "alice"
		h.mustLogInAs(t, uses...)
	})

	t.Run("Secrets", func(t *testing.T) {
		h, s, local := start(t)
		n, password := newNamespace(t), lab.Canary()
		kubectl := "kubectl() { command kubectl --kubeconfig " + n.kube.Config + " --namespace " + n.name + ` "$@"; }` + "\n"
		n.secret(t, "pull", "kubernetes.io/dockerconfigjson", "", ".dockerconfigjson", auths(s.Host, auth("ci", password)))
		h.MustRun(t, "sh", "-ec", kubectl+local(secrets))
		n.secret(t, "deploy-token", "kubernetes.io/basic-auth", "", "username", "ci", "password", password)
		h.MustRun(t, "sh", "-ec", kubectl+local(hostless))

		h.WriteConfig(t, h.Proxy.HCL(), h.read(t, "runners.hcl"))
		h.MustRun(t, "credd", "setup")
		h.mustLogInAs(t, use{s, "git", "ci", password}, use{s, "crane", "ci", password})
	})

	t.Run("include", func(t *testing.T) {
		h, s, local := start(t)
		company := lab.Files{"etc/company/main.hcl": local(shared)}
		company.Write(t, h.Home)
		password, own := h.Put(t, "ci/gitlab"), lab.Canary()
		h.MustRun(t, "sh", "-ec", local(include))

		h.WriteFile(t, ".git-credentials", storeLine("ci", password, s.Host)+storeLine("me", own, "own.test"))
		h.mustFinish(t, []use{{s, "git", "ci", password}})
		h.MustNotLeak(t, own)
		h.mustHold(t, company)
	})
}
