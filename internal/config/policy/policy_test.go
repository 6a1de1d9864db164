package policy

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"credd/internal/config"
	"credd/internal/vault"
)

func policyFor(t *testing.T, text string) (*Policy, error) {
	t.Helper()
	source := config.Source{File: "credd.hcl", Env: config.NewEnv([]string{"VAULT_ADDR=https://vault.example.test"})}
	c, err := source.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return For(c, "", func(path string) (vault.Mount, bool) {
		for _, m := range []vault.Mount{{Path: "v1/", KV: 1}, {Path: "team/v2/", KV: 2}, {Path: "mint/"}} {
			if strings.HasPrefix(path, m.Path) {
				return m, true
			}
		}
		return vault.Mount{}, false
	})
}

func TestGrantsNoMoreThanARuleNeeds(t *testing.T) {
	type grants = map[string][]string
	read := []string{"read"}
	for text, want := range map[string]grants{
		`rule "a.test" { path = "v1/ci" }`:                             {"v1/ci": read},
		`rule "a.test" { path = "team/v2/ci" }`:                        {"team/v2/data/ci": read},
		`rule "a.test:8443" { path = "v1/${host}" }`:                   {"v1/a.test:8443": read},
		`rule "*.a.test" { path = ["v1/own/${host}", "v1/fallback"] }`: {"v1/own/+": read, "v1/fallback": read},
		`rule "*" { path = "v1/${host}/login" }`:                       {"v1/+/login": read},
		`rule "a.test/{repo}" { path = "v1/repo-${repo}" }`:            {"v1/repo-*": read},
		`rule "a.test/{repo}" { path = "v1/repo-${repo}/login" }`:      {"v1/+/login": read},
		`ssh_key "k" { path = "team/v2/key" }`:                         {"team/v2/data/key": read},
		"rule \"a.test\" {\npath = \"v1/ci\"\nwritable = true\n}":      {"v1/ci": {"create", "read", "update"}},
	} {
		p, err := policyFor(t, text)
		if err != nil {
			t.Fatal(err)
		}
		want["auth/token/lookup-self"] = read
		if diff := cmp.Diff(want, p.grants); diff != "" || len(p.Guessed) > 0 {
			t.Errorf("%s guessed %q:\n%s", text, p.Guessed, diff)
		}
	}
}

func TestOnlyALoginOfItsOwnMayBeRevoked(t *testing.T) {
	const minted = `rule "a.test" { path = "mint/creds/ci" }` + "\n"
	for text, want := range map[string]bool{minted: false, minted + `auth "kubernetes" { role = "ci" }`: true} {
		p, err := policyFor(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Contains(p.String(), "revoke-self"); got != want || !strings.Contains(p.String(), `"sys/leases/revoke/mint/creds/ci/*"`) {
			t.Errorf("%s gave:\n%s", text, p)
		}
	}
}

func TestALiteralWildcardIsRefused(t *testing.T) {
	for _, path := range []string{"v1/*", "v1/ci*", "v1/+/ci"} {
		if p, err := policyFor(t, `rule "a.test" { path = "`+path+`" }`); err == nil {
			t.Errorf("%s gave:\n%s", path, p)
		}
	}
}

func TestAMintInANamespaceKeepsItsLeasesThere(t *testing.T) {
	c, err := config.Source{File: "credd.hcl"}.Parse([]byte("rule \"a.test\" {\npath = \"team/pki/issue/r\"\nparams = {}\n}"))
	if err != nil {
		t.Fatal(err)
	}
	p, err := For(c, "", func(string) (vault.Mount, bool) { return vault.Mount{Path: "team/pki/", Namespace: "team/"}, true })
	if err != nil {
		t.Fatal(err)
	}
	update := []string{"update"}
	want := map[string][]string{
		"team/pki/issue/r":                     {"create", "update"},
		"team/sys/leases/revoke/pki/issue/r/*": update, "team/sys/leases/renew": update, "team/sys/leases/lookup": update,
		"sys/capabilities-self": update, "auth/token/renew-self": update, "auth/token/lookup-self": {"read"},
	}
	if diff := cmp.Diff(want, p.grants); diff != "" {
		t.Error(diff)
	}
}
