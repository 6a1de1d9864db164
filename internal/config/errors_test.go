package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"credd/internal/failure"
)

// In these tables @ stands for a token that was pasted in the wrong place.
func paste(text string) string { return strings.ReplaceAll(text, "@", canary) }

func TestMistakesHaveALineAndNoQuote(t *testing.T) {
	inRule := func(line string) string { return `rule "h.test" {; path = "s/x"; ` + line + `; }` }
	for _, tt := range []struct {
		text string
		line int
		want string
	}{
		{`;@`, 2, "block definition"},
		{"# a comment\rcache {}\r", 1, "carriage return"},
		{`;rules "h" {}`, 2, `Did you mean "rule"`},
		{`vault {; address = "@; }`, 2, "string"},
		{`vault {; address = "@"; }`, 2, "must be a URL"},
		{`vault { address = "https://v.test?token=@" }`, 1, "must be a URL"},
		{`vault {; tls_skip_verify = true; }`, 2, "Unsupported argument"},
		{`;vault { client_cert = "c" }`, 2, "go together"},
		{`vault { ca_cert = "~/ca" }`, 1, "HOME"},
		{`cache {}; cache {}`, 2, "already, at /c/credd.hcl:1"},
		{`cache { ttl = 60 }`, 1, `"90s"`},
		{`cache { ttl = "-1s" }`, 1, `"90s"`},
		{`cache { remember = "@" }`, 1, `"90s"`},
		{`socket { allow_uids = ["@"] }`, 1, "a uid is a number"},
		{`socket { allow_uids = [-1] }`, 1, "a uid is a number"},
		{`socket { allow_uids = [4294967296] }`, 1, "a uid is a number"},
		{`auth "@" {}`, 1, "kubernetes"},
		{`auth "token" { token = "@" }`, 1, "Unsupported argument"},
		{`auth "token" { mount = "m" }`, 1, "Unsupported argument"},
		{`;auth "kubernetes" {}`, 2, "needs a role"},
		{`auth "jwt" { role = "r" }`, 1, "one of jwt_file and jwt_env"},
		{`auth "jwt" {; role = "r"; jwt_env = env.SECRET; }`, 3, "not its value"},
		{`auth "approle" { role_id = "@" }`, 1, "secret_id_file"},
		{`auth "cert" {}`, 1, "client_cert"},
		{`rule "https://u:@" { path = "s/x" }`, 1, "pattern"},
		{`rule "h/{env}" { path = "s/x" }`, 1, "may not be named"},
		{`rule "h" {}`, 1, "needs a path"},
		{`rule "h" {; pth = "@"; }`, 2, `Did you mean "path"`},
		{`rule "h" { path = @ }`, 1, "double quotes"},
		{`rule "h" { path = [] }`, 1, "empty"},
		{`rule "h" { path = "@/../x" }`, 1, "not a Vault path"},
		{`rule "h" { path = "${host}/x" }`, 1, "the mount"},
		{`rule "h" { path = "@/{host}" }`, 1, "write ${host}"},
		{`rule "h" { path = "s/${repo}" }`, 1, "host, env.NAME"},
		{`rule "h" { path = "s/${data.x}" }`, 1, "unknown variable"},
		{`rule "h" { path = "s/${env.UNSET}" }`, 1, "UNSET is unset or empty"},
		{`rule "h" { path = "s/${env.EMPTY}" }`, 1, "EMPTY is unset or empty"},
		{`rule "h" { path = upper("@") }`, 1, "expected a string"},
		{`rule "h" { path = "s/a" };rule "H:443" { path = "s/b" }`, 2, "ties with the rule at " + file + ":1"},
		{inRule(`password = "@"`), 3, "data.NAME"},
		{inRule(`password = data`), 3, "data.NAME"},
		{inRule(`username = "data.user"`), 3, "leave the quotes out"},
		{inRule(`clients = ["@"]`), 3, "git, docker"},
		{inRule(`allow_uids = []`), 3, "empty"},
		{inRule(`writable = "@"`), 3, "true or false"},
		{inRule(`params = "@"`), 3, "must be an object"},
		{inRule(`params = { a = 1, a = "@" }`), 3, "twice"},
		{inRule(`params = { a = 1e999999999 }`), 3, "Number out of range"},
		{inRule(`params = { a = 1e9999 }`), 3, "expected a string"},
		{inRule(`params = { a = -"${1e9999}0" }`), 3, "expected a string"},
		{inRule(`params = ` + strings.Repeat("[", 1000)), 3, "Nested too deeply"},
		{inRule(`document = data.f; password = data.p`), 3, "leave out"},
		{inRule(`writable = true; document = data.f`), 3, "writable rule"},
		{inRule(`writable = true; params = {}`), 3, "writable rule"},
		{`rule "*.h.test" {; path = "s/x"; writable = true; }`, 3, "writable rule"},
		{`rule "h" {; path = "s/${host}"; writable = true; }`, 3, "writable rule"},
		{`rule "h" {; path = ["s/a", "s/b"]; writable = true; }`, 3, "writable rule"},
		{`ssh_key "k" {; path = "s/k"; sign = "s/k"; }`, 1, "either"},
		{`ssh_key "k" { path = "s/a" };ssh_key "k" { path = "s/b" }`, 2, "this name"},
	} {
		_, err := parse(paste(tt.text), Flags{}, paste("EMPTY= SECRET=@"))
		switch {
		case err == nil:
			t.Errorf("%.80s: accepted", tt.text)
		case strings.Contains(failure.Describe(err), canary):
			t.Errorf("%.80s: the error quotes the line", tt.text)
		case !strings.HasPrefix(err.Error(), fmt.Sprintf("%s:%d: ", file, tt.line)) || !strings.Contains(err.Error(), tt.want):
			t.Errorf("%.80s: got %q, want line %d and %q", tt.text, err, tt.line, tt.want)
		}
	}
}

func TestManyMistakesComeAtOnceAndInOrder(t *testing.T) {
	_, err := parse(strings.Repeat(`rule "h" {};`, 11)+`cache { ttl = 1 }`, Flags{}, "")
	if text := fmt.Sprint(err); !strings.HasPrefix(text, file+":1: ") || !strings.HasSuffix(text, "and 2 more") {
		t.Error(text)
	}
}

func TestFlagMistakes(t *testing.T) {
	for want, flags := range map[string]Flags{
		"#2: expected PATTERN=": {Rules: []string{"h=s/x", canary}},
		"#1: the port":          {Rules: []string{paste("https://u:@=s/x")}},
		"#2: it ties":           {Rules: []string{"h=s/x", "H=s/y"}},
		"not a Vault path":      {Rules: []string{"h="}},
		"not well formed":       {Rules: []string{paste("h=s/@${")}},
		"write ${host}":         {Rules: []string{"h=s/{host}"}},
		"--allow-uid":           {AllowUIDs: []string{"root"}},
		"--remember":            {Remember: -1},
		"--auth must be":        {Auth: canary},
		"pass --auth too":       {Role: "r"},
		"needs a role":          {Auth: "kubernetes"},
		"not its value":         {Auth: "jwt", Role: "r", JWTEnv: canary},
	} {
		_, err := parse("", flags, "")
		if _, ok := errors.AsType[FlagError](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), canary) {
			t.Errorf("want a flag error with %q, got %s", want, strings.ReplaceAll(fmt.Sprint(err), canary, "@"))
		}
	}
}
