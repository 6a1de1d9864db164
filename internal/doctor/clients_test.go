package doctor

import (
	"fmt"
	"slices"
	"testing"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/rule"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
	"credd/internal/wire"
)

// A listedModel has the same sources for every URL.
type listedModel struct {
	lookup.Model
	sources lookup.Sources
}

func (m listedModel) Sources(string, string) lookup.Sources { return m.sources }

func (listedModel) Displaced(credential.Client, rule.Pattern) []lookup.Displaced { return nil }

func (listedModel) WhyUnwired(string, rule.Pattern, string) (lookup.Fault, bool) {
	return lookup.Fault{Detail: "not wired", Fix: lookup.RunSetup}, true
}

// A onePassword is a daemon with a rule for every host, whose secret has this password or none.
type onePassword string

func (onePassword) Explain(_ credential.Client, a credential.Address) (wire.Explanation, error) {
	return wire.Explanation{Host: a.Host, Rule: &wire.RuleReport{}, Paths: []wire.PathReport{{Path: "kv/me/git"}}}, nil
}

func (p onePassword) Peek(credential.Client, credential.Address) (_ credential.Credential, found, mints bool, _ error) {
	return credential.Credential{Password: credential.NewSecret(string(p))}, p != "", false, nil
}

func (onePassword) Probe(credential.Client, string) (string, error) { return "", nil }

func TestWhatComesBeforeCreddIsJudged(t *testing.T) {
	var (
		credd    = lookup.Source{Kind: lookup.Credd}
		helper   = lookup.Source{Kind: lookup.Helper, What: "a helper", Place: "config"}
		header   = lookup.Source{Kind: lookup.Setting, What: "a header", Place: "config", Masks: true}
		onDisk   = credential.Credential{Password: credential.NewSecret("on disk")}
		variable = lookup.Source{Kind: lookup.Variable, What: "TOKEN", Login: onDisk}
		entry    = lookup.OfEntry(&credfile.Login{Client: credential.Git, URL: "https://a.test", File: "file", Line: 2, Credential: onDisk})
	)
	for name, tt := range map[string]struct {
		pattern string
		sources lookup.Sources
		inVault onePassword
		refused bool // by the host
		want    []string
	}{
		"credd first": {"a.test", lookup.Sources{credd, entry}, "other", false, nil},
		"no credd":    {"a.test", lookup.Sources{helper}, "other", false, []string{"fail: credd setup"}},
		"another login": {"a.test", lookup.Sources{entry, credd}, "other", false,
			[]string{"fail: take the login out of file:2, and keep the rest"}},
		"a copy of Vault's": {"a.test", lookup.Sources{entry, credd}, "on disk", false,
			[]string{"fail: credd import --to 'kv/me' --remove 'file'"}},
		"the only login":            {"a.test", lookup.Sources{entry, credd}, "", false, []string{"warn: " + RunImport}},
		"the only one that works":   {"a.test", lookup.Sources{entry, credd}, "other", true, []string{"warn: " + RunImport}},
		"a variable":                {"a.test", lookup.Sources{variable, credd}, "other", false, []string{"fail: unset 'TOKEN'"}},
		"a variable that is needed": {"a.test", lookup.Sources{variable, credd}, "", false, []string{"warn: put that login in Vault first"}},
		"a header that may be what was refused": {"a.test", lookup.Sources{header, credd}, "other", true,
			[]string{"fail: take a header out of config, and keep the rest"}},
		"a helper for one host": {"a.test", lookup.Sources{helper, credd}, "other", false,
			[]string{"fail: take a helper out of config, and keep the rest"}},
		"a helper under a rule for every host": {"*", lookup.Sources{helper, credd}, "other", false, nil},
	} {
		e := newExam(&tool.Machine{}, control.Client{})
		e.vault.daemon = tt.inVault
		if tt.refused {
			e.vault.refused = []wire.RefusalReport{{}}
			e.vault.refused[0].Host = "a.test"
		}
		pattern, err := rule.ParsePattern(tt.pattern)
		if err != nil {
			t.Fatal(err)
		}
		git := tool.Program{Program: lookup.Program{Name: "git", Client: credential.Git}, Model: listedModel{sources: tt.sources}}
		e.checkURL(git, pattern, "https://a.test")
		var got []string
		for _, c := range e.checks {
			got = append(got, fmt.Sprintf("%s: %s", c.Status, c.Fix))
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

// Each call to a daemon that is down would try to start it, or wait for it.
func TestADaemonThatWasNotReachedIsNotAskedAgain(t *testing.T) {
	v := vaultLogins{unreached: true} // a call would panic
	if v.serves(credential.Git, "https://a.test", false) || v.serves(credential.AWS, "deploy", false) ||
		v.holds(credential.Git, "https://a.test", credential.NewSecret("password")) {
		t.Error("it has a login")
	}
}
