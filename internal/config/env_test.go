package config

import (
	"reflect"
	"strings"
	"testing"
)

const oneRule = `rule "h.test" { path = "s/x" };`

func TestHeadersProxyAndCABytes(t *testing.T) {
	const addr = "VAULT_ADDR=https://v.test "
	for _, c := range []struct{ text, env, want, ignored string }{
		{"", addr + `VAULT_HEADERS={"A":"b"} VAULT_HTTP_PROXY=http://p:1`, `VAULT_HEADERS={"A":"b"} VAULT_PROXY_ADDR=http://p:1`, ""},
		{"", addr + "VAULT_HTTP_PROXY=http://old VAULT_PROXY_ADDR=socks5://new", "VAULT_PROXY_ADDR=socks5://new", "VAULT_HTTP_PROXY"},
		{"", addr + "VAULT_CACERT_BYTES=pem VAULT_SKIP_VERIFY=1 VAULT_FORMAT=json", "VAULT_CACERT_BYTES=pem", "VAULT_SKIP_VERIFY"},
		{"", addr + "VAULT_CACERT_BYTES=pem VAULT_CACERT=/ca", "VAULT_CACERT=/ca", "VAULT_CACERT_BYTES"},
		{`auth "oidc" {}`, addr + "VAULT_TOKEN=t", "", "VAULT_TOKEN"},
		{
			`vault {; headers = { "X-Key" = "k ${env.K}" }; proxy = env.P; }`, addr + `K=v P=http://u:pw@p VAULT_HEADERS={"A":"b"}`,
			`VAULT_HEADERS={"X-Key":"k v"} VAULT_PROXY_ADDR=http://u:pw@p`, "VAULT_HEADERS",
		},
		{
			`vault { address = "https://v.test" }`, `VAULT_ADDR=https://other.test VAULT_HEADERS={"A":"b"} VAULT_PROXY_ADDR=http://p`,
			"", "VAULT_ADDR VAULT_HEADERS VAULT_PROXY_ADDR",
		},
		{
			`vault { address = "https://v.test" }`, `CREDD_SHELL_VAULT_ADDR=https://v.test/ CREDD_SHELL_VAULT_HEADERS={"A":"b"}`,
			`VAULT_HEADERS={"A":"b"}`, "",
		},
		{`vault { address = "https://v.test" }`, `CREDD_SHELL_VAULT_ADDR=https://other.test CREDD_SHELL_VAULT_HEADERS={"A":"b"}`, "", ""},
	} {
		config := mustParse(t, oneRule+c.text, Flags{}, c.env)
		got, ignored := strings.Join(config.Vault.Environ(), " "), strings.Join(config.IgnoredVariables(), " ")
		if got != strings.TrimSpace(addr+c.want) || ignored != c.ignored {
			t.Errorf("%s %s: got %s, and ignored %q", c.text, c.env, got, ignored)
		}
	}
}

func TestABadHeaderOrProxyIsNamedAndNotQuoted(t *testing.T) {
	for _, c := range []struct{ text, env, want string }{
		{"", `VAULT_HEADERS=canary`, "VAULT_HEADERS must be an object"},
		{"", `VAULT_HEADERS={"canary":1}`, "VAULT_HEADERS must be an object"},
		{"", `BAO_HEADERS={"A:canary":"b"}`, "BAO_HEADERS must have one word"},
		{"", `VAULT_HEADERS={"A":"canary\nB"}`, "one line"},
		{"", `VAULT_HEADERS={"X-Vault-Token":"canary"}`, "X-Vault-"},
		{"", `VAULT_PROXY_ADDR=u:canary@p`, "VAULT_PROXY_ADDR"},
		{`vault { headers = "canary" }`, "", ":2: headers must be an object"},
		{`vault { headers = { A = ["canary"] } }`, "", ":2: headers must be an object of strings"},
		{`vault { proxy = "ftp://u:canary@p" }`, "", ":2: proxy must be a URL"},
	} {
		_, err := parse(oneRule+c.text, Flags{}, c.env)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s%s: got %v, want %q", c.text, c.env, err, c.want)
		}
	}
}

func TestAppRoleFlagsReplaceTheKeysForTheSameThing(t *testing.T) {
	c := mustParse(t, `auth "approle" {; role_id = "r"; secret_id_file = "s"; }`, Flags{RoleIDEnv: "R", SecretIDEnv: "S"}, "")
	if want := method("approle", "mount", "approle", "role_id_env", "R", "secret_id_env", "S"); !reflect.DeepEqual(c.Vault.Auth, want) {
		t.Errorf("got %v", c.Vault.Auth)
	}
	_, err := parse("", Flags{Auth: "approle", RoleIDEnv: "R", SecretIDEnv: "1b-canary"}, "")
	if err == nil || err.Error() != "--secret-id-env takes a variable's name, not its value" {
		t.Errorf("got %v", err)
	}
}
