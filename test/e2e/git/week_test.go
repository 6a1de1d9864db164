//go:build e2e

package git

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"credd/test/lab"
)

// otherToolsFiles each hold a secret that import does not move.
var otherToolsFiles = lab.Files{
	".npmrc":                         "//npm.test/:_authToken=SECRET\n",
	".config/pip/pip.conf":           "[global]\nindex-url = https://me:SECRET@pypi.test/simple\n",
	".pypirc":                        "[pypi]\nusername = __token__\npassword = SECRET\n",
	".cargo/credentials.toml":        "[registries.private]\ntoken = \"SECRET\"\n",
	".m2/settings.xml":               "<settings><servers><server>\n<password>SECRET</password>\n</server></servers></settings>\n",
	".config/gh/hosts.yml":           "gh.test:\n    oauth_token: SECRET\n",
	".config/glab-cli/config.yml":    "hosts:\n  gitlab.test:\n    token: SECRET\n",
	".config/helm/repositories.yaml": "repositories:\n- name: private\n  password: SECRET\n",
	".aws/credentials":               "[default]\naws_access_key_id = AKIA\naws_secret_access_key = SECRET\n",
}

// printedSet returns the one `credd set` that a failure has printed.
func printedSet(t *testing.T, failed lab.Result) string {
	t.Helper()
	found := regexp.MustCompile("credd set [^`\n]+").FindAllString(failed.Stdout+failed.Stderr, -1)
	if len(found) != 1 {
		lab.Fatalf(t, "want one fix: %v", failed)
	}
	return found[0]
}

// signOnWithGitea has an administrator run the logins page's commands, with Gitea as the provider.
func signOnWithGitea(t *testing.T, vault *lab.Vault, gitea *lab.Gitea, teamPolicy, browserRole string) {
	t.Helper()
	client := lab.Decode[struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}](t, gitea.NewAccount(t).Call(t, http.MethodPost, "user/applications/oauth2", lab.Data{
		"name": "vault", "redirect_uris": []string{"http://localhost:8250/oidc/callback"}, "confidential_client": true,
	}))
	admin := lab.NewUser(t).Env(vault.Env(vault.RootToken)...).Env("CLIENT_ID="+client.ID, "CLIENT_SECRET="+lab.Hide(client.Secret))
	admin.WriteFile(t, "company.hcl", lab.Rule("company.test", "secret/ci/company"))
	provider := gitea.URL + ` oidc_discovery_ca_pem=@"$SSL_CERT_FILE" jwt_supported_algs=ES256`
	admin.MustRun(t, "sh", "-ec", teamPolicy+strings.Replace(browserRole, "https://sso.example.com", provider, 1))
}

// With no editor the callback keeps its usual port. The browser goes there only once
// this test's own `credd login` is listening.
func TestAPersonsWeek(t *testing.T) {
	t.Parallel()
	gitea, vault, registry := lab.SharedGitea(t), lab.NewVault(t), lab.NewForge(t)
	scripts := lab.Examples(t, "docs/logins.md", "sh", 6)
	signOnWithGitea(t, vault, gitea, scripts[0], scripts[1])

	account := gitea.NewAccount(t)
	app, module := account.AddRepo(t, "app", nil), account.AddRepo(t, "module", lab.Module())
	// Gitea has no registry of modules, so tofu also gets one from a second host.
	published := registry.AddModule(t, "team/network/aws")
	token, registryToken, inNetrc := account.NewToken(t), lab.Canary(), lab.Canary()
	registry.SetPassword(registryToken)
	browser := lab.NewBrowser(t)
	user := lab.NewUser(t).Env(vault.Env("")...).Env("BROWSER=" + browser.Path)
	lab.Files{
		".gitconfig":          usesStore,
		".netrc":              "machine files.test login me password " + inNetrc + "\n",
		".git-credentials":    fmt.Sprintf("https://%s:%s@%s\n", account.Name, token, gitea.Host),
		".docker/config.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, gitea.Host, lab.BasicAuth(account.Name, token)),
		".terraform.d/credentials.tfrc.json": fmt.Sprintf(`{"credentials": {%q: {"token": %q}, %q: {"token": %q}}}`,
			gitea.Host, token, registry.Host, registryToken),
	}.Write(t, user.Home)
	unmoved := lab.Canary()
	for name, text := range otherToolsFiles {
		user.WriteFile(t, name, strings.Replace(text, "SECRET", unmoved, 1))
	}
	mustNameTheRest := func(printed string) {
		t.Helper()
		for name := range otherToolsFiles {
			if !regexp.MustCompile(regexp.QuoteMeta(name) + `:\d+ holds a secret.*\n.*docs/`).MatchString(printed) {
				t.Errorf("%s is not named with its recipe:\n%s", name, lab.Redact(printed))
			}
		}
		if lab.Reveals(printed, unmoved) {
			t.Error("a secret of another tool was printed")
		}
	}
	project := func() lab.User { return user.Project(t, lab.RootModule("git::"+module, published)) }
	work := func(tag string) {
		t.Helper()
		here := project()
		here.MustRun(t, "git", "clone", app)
		here.MustRun(t, "crane", "push", lab.ImageFile(t), account.Image("app:"+tag))
		here.MustRun(t, "tofu", "init")
	}

	dayOne := user.Start(t, "sh", "-ec", strings.ReplaceAll(lab.Examples(t, "docs/laptop.md", "sh", 6)[0], "alice", account.Name))
	account.SignIn(t, browser.Next(t, dayOne))
	imported := dayOne.Wait(t).Must(t).Stderr
	mustNameTheRest(imported)
	// Other programs read .netrc too, so import cleans it only when it is named.
	cleanNetrc := regexp.MustCompile("credd import [^`]+netrc").FindString(imported)
	user.MustRun(t, "sh", "-ec", strings.Replace(cleanNetrc, "VAULT_PREFIX", "secret/people/"+account.Name, 1))
	work("monday")

	// One token of Gitea's is behind three secrets, and git is the first to miss it.
	account.Revoke(t, token)
	fix := printedSet(t, user.MustFail(t, "git", "clone", app))
	for _, report := range []lab.Result{user.MustRun(t, "credd", "status"), user.MustFail(t, "credd", "doctor")} {
		if other := printedSet(t, report); other != fix {
			t.Errorf("git printed %q, and then credd %q", fix, other)
		}
	}
	second := account.NewToken(t)
	lab.MustContain(t, user.Stdin(second+"\n").MustRun(t, "sh", "-ec", fix).Stdout, "for git", "for docker", "for tofu")
	work("wednesday")

	// tofu tells no helper of a refusal, so check is what prints the fix.
	registry.Rotate()
	project().MustFail(t, "tofu", "init")
	user.Stdin(registry.Password()).MustRun(t, "sh", "-ec", printedSet(t, project().MustFail(t, "credd", "check")))
	work("friday")

	mustNameTheRest(user.MustRun(t, "credd", "doctor").Stdout)
	user.MustNotLeak(t, token, second, registryToken, registry.Password(), inNetrc)
}

func TestEachGitPrintsTheFixForARefusedLogin(t *testing.T) {
	t.Parallel()
	for _, version := range lab.GitVersions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			r, forge := lab.NewRig(t), lab.NewForge(t)
			user, repo := r.Git(t, version), forge.AddRepo(t, "team/app", nil)
			forge.SetPassword(r.Put(t, "forge"))
			r.Allow(t)
			r.VaultLogin(t)
			user.MustRun(t, "credd", "setup", "--rule", forge.Host+"="+r.KV+"/forge")
			// The first refusal is of a value from Vault, and the second of one from the cache.
			for range 2 {
				forge.Rotate()
				fix := printedSet(t, user.MustFail(t, "git", "ls-remote", repo))
				user.Stdin(forge.Password()).MustRun(t, "sh", "-ec", fix)
				if said := user.MustRun(t, "git", "ls-remote", repo).Stderr; said != "" {
					t.Errorf("git said: %s", said)
				}
			}
		})
	}
}
