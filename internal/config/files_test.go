package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// loadFiles writes files, with ";" for a line break, and loads the one named credd.hcl.
func loadFiles(t *testing.T, dir string, files map[string]string) (*Config, error) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(strings.ReplaceAll(text, ";", "\n")), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	return Source{File: filepath.Join(dir, "credd.hcl")}.Load()
}

func TestTheIncludingFileWins(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a [b]")
	c, err := loadFiles(t, dir, map[string]string{
		"credd.hcl": `include = ["company/*.hcl", "*.hcl", "missing/*.hcl", "missing.hcl"]
			cache { ttl = "2m" }
			rule "A.test" {; path = "s/mine"; clients = ["docker"]; }
			rule "b.test" { path = "s/mine" }
			aws_profile "p" { path = "s/mine" }`,
		"company/one.hcl": "\ufeff" + `vault {; address = "https://v.test"; ca_cert = "ca.pem"; }` + "\r" + `
			cache { ttl = "9m" }
			rule "a.test" { path = "s/theirs" }
			rule "b.test" { path = "s/theirs" }
			aws_profile "p" { path = "s/theirs" }`,
		"company/.#one.hcl":    "an editor's lock",
		"company/folder.hcl/x": "",
	})
	if err != nil {
		t.Fatal(err)
	}
	var rules []string
	for _, r := range c.Reads() {
		rules = append(rules, fmt.Sprint(r.Pattern.Text, r.Name, r.Clients, r.Paths, r.TTL))
	}
	want := []string{
		"A.test[docker] [s/mine] 2m0s", "b.test[git docker tofu] [s/mine] 2m0s", "a.test[git tofu] [s/theirs] 2m0s", "p[aws] [s/mine] 2m0s",
	}
	if diff := cmp.Diff(want, rules); diff != "" {
		t.Error(diff)
	}
	if c.Vault.TLS.CACert != filepath.Join(dir, "company/ca.pem") || len(c.Includes) != 1 {
		t.Errorf("got the CA %s from %q", c.Vault.TLS.CACert, c.Includes)
	}

	changed, err := loadFiles(t, dir, map[string]string{"company/two.hcl": "# new"})
	if err != nil || changed.Digest == c.Digest {
		t.Errorf("a new included file left the digest as it was: %v", err)
	}
}

func TestAMistakeInAnIncludedFileNamesIt(t *testing.T) {
	many := map[string]string{}
	for i := range maxIncludes + 1 {
		many[fmt.Sprintf("d/%d.hcl", i)] = ""
	}
	for want, files := range map[string]map[string]string{
		"d/a.hcl:2: an included file cannot include": {"d/a.hcl": `;include = ["b.hcl"]`},
		"d/a.hcl:1: Unclosed":                        {"d/a.hcl": `rule "h.test" {`},
		"d/b.hcl:1: there is one cache block":        {"d/a.hcl": `cache {}`, "d/b.hcl": `cache {}`},
		"d/b.hcl:1: the rule for h.test is ambig":    {"d/a.hcl": `rule "h.test" { path = "s/a" }`, "d/b.hcl": `rule "h.test" { path = "s/b" }`},
		"credd.hcl:1: include matches more than":     many,
	} {
		files["credd.hcl"] = `include = "d/*.hcl"`
		if _, err := loadFiles(t, t.TempDir(), files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A loop of links stands in for a folder without permission, which root cannot have.
func TestAFolderThatCannotBeEnteredIsNotTakenForAnEmptyOne(t *testing.T) {
	dir := t.TempDir()
	err := os.Symlink("company", filepath.Join(dir, "company"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = loadFiles(t, dir, map[string]string{"credd.hcl": `include = "company/*.hcl"`})
	if err == nil || !strings.Contains(err.Error(), "credd.hcl:1: include cannot look") {
		t.Errorf("got %v", err)
	}
}

func TestIncludeRulesTakesRulesAndNothingElse(t *testing.T) {
	load := func(includes, text string) (*Config, error) {
		dir := t.TempDir()
		_, _ = loadFiles(t, dir, map[string]string{"credd.hcl": includes, "d/a.hcl": text})
		return Source{File: dir + "/credd.hcl", Env: NewEnv([]string{"POD_NAMESPACE=ci", "PRIVATE=x"})}.Load()
	}
	// The second also includes the file as a whole, which must not widen it.
	for _, includes := range []string{`include_rules = ["d/*.hcl"]`, `include = ["d/a.hcl"];include_rules = ["d/*.hcl"]`} {
		c, err := load(includes, `rule "*.h.test" { path = "s/${env.POD_NAMESPACE}/auth/${host}" }`)
		if err != nil || len(c.Rules.All()) != 1 || len(c.Includes) != 1 {
			t.Errorf("a plain rule gave %v", err)
		}
		for text, want := range map[string]string{
			`vault { address = "https://v.test" }`:                           "only rule blocks",
			`vault "other" { address = "https://v.test" }`:                   "only rule blocks",
			`auth "kubernetes" { role = "other" }`:                           "only rule blocks",
			`socket { allow_uids = ["*"] }`:                                  "only rule blocks",
			`cache { remember = "1h" }`:                                      "only rule blocks",
			`aws_profile "default" { path = "aws/sts/a" }`:                   "only rule blocks",
			`ssh_key "a" { path = "s/a" }`:                                   "only rule blocks",
			`include = ["b.hcl"]`:                                            "cannot include others",
			`include_rules = ["b.hcl"]`:                                      "cannot include others",
			`rule "h.test" {; path = "s/a"; username = env.PRIVATE; }`:       "only env.POD_NAMESPACE",
			`rule "h.test" {; path = "s/a"; params = {a = [env.PRIVATE]}; }`: "only env.POD_NAMESPACE",
			`rule "h.test" {; path = "s/a"; params = {(env.PRIVATE) = 1}; }`: "only env.POD_NAMESPACE",
			`rule "h.test" { path = "s/${env["PRIVATE"]}" }`:                 "only env.POD_NAMESPACE",
			`rule "h.test" { path = ["s/a", "/auth/token/lookup-self"] }`:    "under auth/",
			`rule "h.test/{a}/{b}" { path = "auth/${a}/${b}" }`:              "under auth/",
			`rule "h.test" { path = "team/auth/token/lookup-self" }`:         "under auth/",
		} {
			if _, err := load(includes, text); err == nil || !strings.Contains(err.Error(), "d/a.hcl:") || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v, want %q", text, err, want)
			}
		}
	}
}
