package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"credd/internal/auth"
	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/shape"
	"credd/internal/userfile"
	"credd/internal/vault"
)

const file = "/c/credd.hcl"

// parse reads text with ";" for a line break, under an environment of NAME=value words.
func parse(text string, flags Flags, env string) (*Config, error) {
	return Source{File: file, Flags: flags, Env: NewEnv(strings.Fields(env))}.Parse([]byte(strings.ReplaceAll(text, ";", "\n")))
}

func mustParse(t *testing.T, text string, flags Flags, env string) *Config {
	t.Helper()
	c, err := parse(text, flags, env)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// summary gives each rule as pattern=paths.
func summary(c *Config) string {
	var rules []string
	for _, r := range c.Rules.All() {
		rules = append(rules, fmt.Sprint(r.Pattern.Text, "=", r.Paths))
	}
	return strings.Join(rules, " ")
}

func describeKeys(keys []*rule.Rule) (described []string) {
	for _, k := range keys {
		var params []byte
		if k.Params != nil {
			params = k.Params.Expand(nil)
		}
		described = append(described, fmt.Sprintf("%s at %s: %v, field %s, params %s, %v, %v",
			k.Name, k.Source, k.Paths, k.Shape.Password, params, k.TTL, k.StaleIfError))
	}
	return described
}

// method returns the settings of an auth method, from pairs of a key and its value.
func method(name string, pairs ...string) auth.Settings {
	s := auth.Settings{Method: name}
	for pair := range slices.Chunk(pairs, 2) {
		s = s.With(pair[0], pair[1])
	}
	return s
}

func TestEveryKey(t *testing.T) {
	c := mustParse(t, `rule "a.test" { path = "/secret/a/" }
		rule "b.test/{repo}" {
			path           = ["s/${env.NS}/${host}", "s/${repo}"]
			clients        = ["tofu", "Git"]
			params         = { repos = [repo], "a b" = { n = -1.5, on = true, none = null }, in = "x/${env["NS"]}", empty = [] }
			username       = "bot"
			password       = data.a["b.c"]
			expires        = data.end
			ttl            = "0s"
			stale_if_error = "2h"
			allow_uids     = [0, "7"]
		}
		rule "c.test" {; path = "s/c"; username = data.who; writable = true; }
		rule "*" {; path = "s/d"; document = data.file; }
		cache {; ttl = "5m"; remember = "8h"; }
		socket { allow_uids = [7] }
		ssh_key "stored" {; path = "s/k"; key = data.pem; }
		ssh_key "signed" {; sign = "ssh/sign/ci"; params = { ttl = "5m" }; }`, Flags{}, "NS=team")
	type keys struct {
		Clients    []credential.Client
		UIDs       rule.UIDs
		Shape      shape.Spec
		Expires    shape.Field
		TTL, Stale time.Duration
		Writable   bool
	}
	all, anyone, ttl := credential.Clients, rule.UIDs{All: true}, 5*time.Minute
	var got []keys
	for _, r := range c.Rules.All() {
		got = append(got, keys{r.Clients, r.UIDs, r.Shape, r.Expires, r.TTL, r.StaleIfError, r.Writable})
	}
	for _, diff := range []string{
		cmp.Diff([]keys{
			{all, anyone, shape.Spec{}, nil, ttl, time.Hour, false},
			{
				[]credential.Client{credential.Git, credential.Tofu}, rule.UIDs{List: []uint32{0, 7}},
				shape.Spec{Username: "bot", Password: shape.Field{"a", "b.c"}}, shape.Field{"end"}, 0, 2 * time.Hour, false,
			},
			{all, anyone, shape.Spec{UsernameField: shape.Field{"who"}}, nil, ttl, time.Hour, true},
			{all, anyone, shape.Spec{Document: shape.Field{"file"}}, nil, ttl, time.Hour, false},
		}, got),
		cmp.Diff("a.test=[secret/a] b.test/{repo}=[s/team/${host} s/${repo}] c.test=[s/c] *=[s/d]", summary(c)),
		cmp.Diff(`{"a b":{"n":-1.5,"none":null,"on":true},"empty":[],"in":"x/team","repos":["app"]}`,
			string(c.Rules.All()[1].Params.Expand(rule.Vars{"repo": "app"}))),
		cmp.Diff([]string{
			"stored at " + file + ":27: [s/k], field pem, params , " + ttl.String() + ", 1h0m0s",
			"signed at " + file + `:31: [ssh/sign/ci], field , params {"ttl":"5m"}, ` + ttl.String() + ", 1h0m0s",
		}, describeKeys(c.SSHKeys)),
		cmp.Diff(8*time.Hour, c.Remember),
		cmp.Diff(rule.UIDs{List: []uint32{7}}, c.AllowUIDs),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}

func TestDefaults(t *testing.T) {
	c := mustParse(t, `rule "h" { path = "s/x" }`, Flags{}, "")
	if r := c.Rules.All()[0]; r.TTL != time.Minute || r.StaleIfError != time.Hour || c.Remember != 0 || !c.AllowUIDs.Empty() {
		t.Errorf("got %+v in %+v", r, c)
	}
}

func TestVaultAndAuth(t *testing.T) {
	const (
		a, b  = "https://a.test", "https://b.test"
		fileA = `vault { address = "https://a.test" };`
		k8s   = `auth "kubernetes" {; role = "r"; mount = "auth/k/"; };`
		rest  = " VAULT_TOKEN=t VAULT_NAMESPACE=n VAULT_CACERT=/ca VAULT_CLIENT_CERT=/crt VAULT_CLIENT_KEY=/key VAULT_TLS_SERVER_NAME=s"
	)
	var (
		own     = method("token")
		given   = auth.Settings{Method: "token", Token: credential.NewSecret("t")}
		fromEnv = Vault{Address: a, Namespace: "n", TLS: vault.TLS{CACert: "/ca", ClientCert: "/crt", ClientKey: "/key", ServerName: "s"}, Auth: given}
		bare    = Vault{Address: a, Auth: own}
	)
	for name, tt := range map[string]struct {
		text, env string
		flags     Flags
		want      Vault
		ignored   bool // with a warning
	}{
		"VAULT_*":                   {env: "VAULT_ADDR=" + a + rest, want: fromEnv},
		"BAO_*":                     {env: strings.ReplaceAll("VAULT_ADDR="+a+rest, "VAULT", "BAO"), want: fromEnv},
		"a final slash":             {env: "VAULT_ADDR=" + a + "/", want: Vault{Address: a, Written: a + "/", Auth: own}},
		"VAULT_* before BAO_*":      {env: "BAO_TOKEN=x BAO_NAMESPACE=x VAULT_CAPATH=/x VAULT_ADDR=" + a + rest, want: fromEnv},
		"the same Vault, respelled": {text: fileA, env: "VAULT_ADDR=https://A.test:443" + rest, want: fromEnv},
		"no address in the shell":   {text: fileA, env: rest, want: fromEnv},
		"CAPATH, and no others":     {text: fileA, env: "VAULT_CAPATH=/d VAULT_SKIP_VERIFY=1 VAULT_AGENT_ADDR=" + b, want: Vault{Address: a, TLS: vault.TLS{CACert: "/d"}, Auth: own}},
		"another Vault's":           {text: fileA, env: "VAULT_ADDR=" + b + rest, want: bare, ignored: true},
		"another port's":            {text: fileA, env: "VAULT_ADDR=" + a + ":8200" + rest, want: bare, ignored: true},
		"another Vault's BAO_TOKEN": {text: fileA, env: "BAO_TOKEN=t VAULT_ADDR=" + b, want: bare, ignored: true},
		"another Bao's VAULT_TOKEN": {text: fileA, env: "VAULT_TOKEN=t BAO_ADDR=" + b, want: bare, ignored: true},
		"two servers in one shell":  {env: "BAO_TOKEN=t BAO_ADDR=" + b + " VAULT_ADDR=" + a, want: bare, ignored: true},
		"a token file, not the env": {text: `auth "token" { file = "~/t" }`, env: "HOME=/h VAULT_TOKEN=t", want: Vault{Auth: method("token", "file", "/h/t")}},
		"a login, not the env":      {text: k8s, env: "VAULT_TOKEN=t", want: Vault{Auth: method("kubernetes", "mount", "k", "role", "r", "jwt_file", "/var/run/secrets/kubernetes.io/serviceaccount/token")}},
		"--role beats the file":     {text: k8s, flags: Flags{Role: "f", JWTFile: "/j"}, want: Vault{Auth: method("kubernetes", "mount", "k", "role", "f", "jwt_file", "/j")}},
		"--auth replaces the block": {text: k8s, flags: Flags{Auth: "jwt", Role: "f", JWTEnv: "J"}, want: Vault{Auth: method("jwt", "mount", "jwt", "role", "f", "jwt_env", "J")}},
		"--jwt-env replaces jwt_file": {
			text: `auth "jwt" {; role = "r"; jwt_file = "j"; }`, flags: Flags{JWTEnv: "J"},
			want: Vault{Auth: method("jwt", "mount", "jwt", "role", "r", "jwt_env", "J")},
		},
		"approle": {
			text: `auth "approle" {; role_id = env.ID; secret_id_file = "s"; wrapped = true; }`, env: "ID=i",
			want: Vault{Auth: method("approle", "mount", "approle", "role_id", "i", "secret_id_file", "/c/s", "wrapped", "true")},
		},
		"the file beats the env": {
			text: `vault {; namespace = "f"; ca_cert = "ca"; client_cert = "../crt"; client_key = "/k"; tls_server_name = "f"; }; auth "cert" {}`, env: rest,
			want: Vault{Namespace: "f", TLS: vault.TLS{CACert: "/c/ca", ClientCert: "/crt", ClientKey: "/k", ServerName: "f"}, Auth: method("cert", "mount", "cert")},
		},
	} {
		c := mustParse(t, tt.text, tt.flags, tt.env)
		if !reflect.DeepEqual(c.Vault, tt.want) || strings.Contains(fmt.Sprint(c.Warnings), "is ignored") != tt.ignored {
			t.Errorf("%s: got %+v with a token %v, and the warnings %q", name, c.Vault, c.Vault.Auth.Token.IsSet(), c.Warnings)
		}
	}
}

func TestFlagsJoinTheFile(t *testing.T) {
	c := mustParse(t, `rule "A.test" { path = "s/file" }; rule "b.test" { path = "s/b" }; socket { allow_uids = [1] }; cache { remember = "1h" }`,
		Flags{Rules: []string{"a.test=s/flag", "*.c.test/{r}=s/${host}/${r}=x"}, AllowUIDs: []string{"2"}, Remember: time.Minute}, "")
	if got := summary(c); got != "a.test=[s/flag] *.c.test/{r}=[s/${host}/${r}=x] b.test=[s/b]" || c.Remember != time.Minute || !c.AllowUIDs.Has(1) || !c.AllowUIDs.Has(2) {
		t.Errorf("got %s in %+v", got, c)
	}
}

func TestWarnings(t *testing.T) {
	const address = "VAULT_ADDR=https://v.test"
	for _, tt := range []struct{ text, env, want string }{
		{`rule "h.test" { path = "s/x" }`, address, ""},
		{`cache { remember = "1h" }`, "", ""},
		{``, address, "no rule"},
		{`rule "h.test" { path = "s/x" }`, "", "no Vault address"},
		{`rule "*.com" { path = "s/x" }`, address, "keyed by host"},
		{`rule "h.test" {; path = "s/x"; allow_uids = [4000000000]; }`, address, "socket block"},
		{`rule "https://r.test/v2/" { path = "s/x" }`, address, "leave the path out"},
		{`rule "h.test/team" {; path = "s/x"; clients = "tofu"; }`, address, "leave the path out"},
		{`rule "h.test/v2" {; path = "s/x"; clients = "git"; }`, address, ""},
	} {
		if got := strings.Join(mustParse(t, tt.text, Flags{}, tt.env).Warnings, "\n"); (got == "") != (tt.want == "") || !strings.Contains(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.text, got, tt.want)
		}
	}
}

func TestRenderRoundTrips(t *testing.T) {
	env := NewEnv([]string{
		"VAULT_ADDR=https://v.test", "VAULT_TOKEN=" + canary, `VAULT_NAMESPACE=a"${b}`, "VAULT_CACERT=ca", "VAULT_TLS_SERVER_NAME=s",
		"VAULT_CLIENT_CERT=/crt", "VAULT_CLIENT_KEY=/key", "TEAM=ops",
	})
	for _, flags := range []Flags{
		{Rules: []string{"h.test=s/x", `*.h.test/{r}=/s/a"b\c $ 5%/${host}/${r}`}, AllowUIDs: []string{"1", "2"}},
		{Rules: []string{`h.test=s/${env.TEAM}/${env["TEAM"]}`}, Auth: "jwt", Role: "r", JWTEnv: "J", AllowUIDs: []string{"*"}},
		{Rules: []string{"h.test=s/x"}, Auth: "kubernetes", Role: "r", Remember: 90 * time.Minute},
		{Rules: []string{"h.test=s/x"}, Auth: "cert"},
	} {
		source := Source{Flags: flags, Env: env}
		want, err := source.Load()
		if err != nil {
			t.Fatal(err)
		}
		text, err := source.Render()
		if err != nil || strings.Contains(string(text), canary) {
			t.Fatalf("%+v: the token was written, or: %v", flags, err)
		}
		got, err := Source{File: file}.Parse(text)
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		want.Vault.Auth.Token = credential.Secret{}
		if summary(got) != summary(want) || !reflect.DeepEqual(got.Vault, want.Vault) || !reflect.DeepEqual(got.AllowUIDs, want.AllowUIDs) || got.Remember != want.Remember {
			t.Errorf("%+v says something else as\n%s", flags, text)
		}
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLocate(t *testing.T) {
	home, xdg := t.TempDir(), t.TempDir()
	inHome, inXDG := write(t, home+"/.config/credd/credd.hcl", ""), write(t, xdg+"/credd/credd.hcl", "")
	t.Setenv("HOME", home)
	for _, tt := range []struct{ flag, variable, xdg, want string }{
		{"/flag", "/variable", xdg, "/flag"},
		{"", "/variable", xdg, "/variable"},
		{"", "", xdg, inXDG},
		{"", "", "", inHome},
	} {
		t.Setenv("XDG_CONFIG_HOME", tt.xdg)
		if got := Locate(Flags{Config: tt.flag}, NewEnv([]string{"CREDD_CONFIG=" + tt.variable})).File; got != tt.want {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
	if _, err := (Source{}).Load(); !errors.Is(err, ErrNone) {
		t.Errorf("no file and no flag: got %v", err)
	}
	if _, err := (Source{File: home + "/typo", Flags: Flags{Rules: []string{"h=s/x"}}}).Load(); err == nil || errors.Is(err, ErrNone) {
		t.Errorf("a named file that is missing: got %v", err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = "rule \"bücher.test\" {\n\tpath = \"s/x\" // why\n}\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	largest := text + "#" + strings.Repeat("x", userfile.MaxBytes-len(text)-1)
	for name, saved := range map[string]string{
		"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text, "UTF-16": string(wide), "no final newline": strings.TrimSpace(text),
	} {
		if c, err := (Source{File: write(t, t.TempDir()+"/f", saved)}).Load(); err != nil || summary(c) != "bücher.test=[s/x]" {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, extra := range []string{"", "x"} {
		if _, err := (Source{File: write(t, t.TempDir()+"/f", largest+extra)}).Read(); (err != nil) != (extra != "") {
			t.Errorf("1 MiB and %d bytes: got %v", len(extra), err)
		}
	}
}
