package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/userfile"
)

// edit returns the text of a config after an edit, or else the error's.
func edit(t *testing.T, text string, s config.Source, more ...config.NewRule) string {
	t.Helper()
	edited, err := s.Edit(userfile.File{Path: filepath.Join(t.TempDir(), "credd.hcl"), Text: text, Exists: true}, more...)
	if err != nil {
		return err.Error()
	}
	return edited.Text
}

func TestEditKeepsWhatWasThere(t *testing.T) {
	const own = "# Mine.\nrule   \"a.test\" { path=\"kv/a\" } // odd spacing"
	const added = `rule "r.test" {
  clients  = ["docker"]
  path     = "kv/r"
  writable = true
}
`
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, tt := range map[string]struct{ file, want string }{
		"empty":            {"", added},
		"no final newline": {own, own + "\n\n" + added},
		"final newline":    {own + "\n", own + "\n\n" + added},
		"blank line":       {own + "\n\n", own + "\n\n" + added},
		"CRLF and a BOM":   {"\ufeff" + crlf(own+"\n"), "\ufeff" + crlf(own+"\n\n"+added)},
		"UTF-16":           {"\xff\xfe#\x00\n\x00", "#\n\n" + added},
	} {
		got := edit(t, tt.file, config.Source{}, config.NewRule{
			Pattern: "r.test", Path: rule.Literal("kv/r"), Writable: true,
			Clients: []credential.Client{credential.Docker},
		})
		if got != tt.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestEditWritesTheFlagsIntoTheFile(t *testing.T) {
	const (
		vault = "vault {\n  address = \"https://vault.test\"\n}\n"
		login = "auth \"oidc\" {\n  role = \"dev\"\n}\n"
		added = "rule \"a.test\" {\n  path = \"kv/a\"\n}\n"
	)
	company := filepath.Join(t.TempDir(), "company.hcl")
	if err := os.WriteFile(company, []byte(vault+`rule "a.test" { path = "kv/shared" }`), 0o600); err != nil {
		t.Fatal(err)
	}
	include := fmt.Sprintf("include = [%q]\n\n", company)
	ruleA, oidc := config.Flags{Rules: []string{"a.test=kv/a"}}, config.Flags{Auth: "oidc", Role: "dev"}

	for name, tt := range map[string]struct {
		file  string
		flags config.Flags
		want  string
	}{
		"a first rule brings the vault block": {"", ruleA, vault + "\n" + added},
		"so does a login":                     {"", oidc, vault + "\n" + login},
		"and a login that is there":           {login, config.Flags{}, login + "\n" + vault},
		"and a rule that is there":            {added, config.Flags{}, added + "\n" + vault},
		"but nothing else":                    {"# empty\n", config.Flags{}, "# empty\n"},
		"an included vault block counts":      {include, oidc, include + login},
		"an included rule gives way":          {include, ruleA, include + added},
		"a repeat changes nothing":            {vault + added, ruleA, vault + added},
		"a path is corrected in place": {
			"\ufeff" + vault + "rule \"A.test\" {\r\n path=\"kv/typö\" # mine\r\n writable=true\r\n}", ruleA,
			"\ufeff" + vault + "rule \"A.test\" {\r\n path=\"kv/a\" # mine\r\n writable=true\r\n}",
		},
		"so are several, and a role": {
			vault + `auth "oidc" { role = "dve" }` + "\n" + `rule "b.test" { path = "kv/x" }` + "\n" + `rule "a.test" { path = ["kv/y"] }`,
			config.Flags{Role: "dev", Rules: []string{"a.test=kv/${host}", "b.test=kv/b"}},
			vault + `auth "oidc" { role = "dev" }` + "\n" + `rule "b.test" { path = "kv/b" }` + "\n" + `rule "a.test" { path = "kv/${host}" }`,
		},
	} {
		source := config.Source{Flags: tt.flags, Env: config.NewEnv([]string{"VAULT_ADDR=https://vault.test"})}
		if got := edit(t, tt.file, source); got != tt.want {
			t.Errorf("%s: got %q", name, got)
		}
	}

	perClient := func(client string) string {
		return fmt.Sprintf("rule \"a.test\" {\npath = \"kv/%s\"\nclients = [%[1]q]\n}\n", client)
	}
	for _, tt := range []struct {
		file  string
		flags config.Flags
		want  string
	}{
		{"\nrule \"a\" {\n", ruleA, "credd.hcl:2:"},
		{perClient("git") + perClient("docker"), ruleA, "several paths for a.test"},
		{`rule "a.test" { path = ["kv/x", "kv/y"] }`, ruleA, "several paths for a.test"},
		{`auth "aws" { role = "dev" }`, oidc, "other settings than the flags give"},
	} {
		if got := edit(t, tt.file, config.Source{Flags: tt.flags}); !strings.Contains(got, tt.want) {
			t.Errorf("%q: got %q, want an error with %q", tt.file, got, tt.want)
		}
	}
}

func TestTextInANewRuleStaysText(t *testing.T) {
	for _, path := range []rule.Template{
		rule.Literal(`kv/a"b\c`),
		rule.Literal("kv/${1}/%{ if }/$/%"),
		{{Text: "kv/"}, {Var: "host"}, {Text: "/"}, {Var: "team"}},
		{{Text: "kv/a$"}, {Var: "host"}, {Text: "$"}},
	} {
		const pattern = `a.test/{team}/"x\`
		text := config.FormatRules(config.NewRule{Pattern: pattern, Path: path})
		c, err := config.Source{}.Parse(text)
		if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		got := c.Rules.All()[0]
		if got.Pattern.Text != pattern || !slices.Equal(got.Paths[0], path) {
			t.Errorf("read %q and %q from:\n%s", got.Pattern.Text, got.Paths[0], text)
		}
	}
}
