package dockerconfig

import (
	"strings"
	"testing"

	"credd/internal/credential"
)

func withKeys(keys string) []Entry {
	var logins []Entry
	for key := range strings.FieldsSeq(keys) {
		server, isEmpty := strings.CutSuffix(key, "={}")
		login := Entry{Server: server}
		if !isEmpty {
			login.Credential.Password = credential.NewSecret("p")
		}
		logins = append(logins, login)
	}
	return logins
}

// The tests in test/e2e/git compare with docker and crane themselves. These are the
// forms that neither reads, and the choices that they leave to chance.
func TestLookup(t *testing.T) {
	const hub = credential.DockerHubIndex
	for _, tt := range []struct{ keys, server, want string }{
		{"https://r.test r.test", "r.test", "r.test"},
		{"r.test/team https://r.test/v1/", "r.test", "https://r.test/v1/"},
		{"r.test/team", "r.test/other/app", "r.test/team"},
		{"r.test r.test/team r.test/team/app/x", "r.test/team/app", "r.test/team"},
		{"r.test={} https://r.test", "r.test", "https://r.test"},
		{"R.test:443", "r.test", "R.test:443"},
		{"r.test:5000", "r.test", ""},
		{hub + "refresh-token docker.io " + hub, "docker.io", hub},
		{hub + "refresh-token docker.io", hub, "docker.io"},
		{hub + "refresh-token", hub, ""},

		{"*.r.test", "a.r.test", "*.r.test"},
		{"https://*.R.test:5000/v2/", "a.r.test:5000", "https://*.R.test:5000/v2/"},
		{"*.r.test a.r.test", "a.r.test", "a.r.test"},
		{"*.r.test eu-*.r.test", "eu-1.r.test", "eu-*.r.test"},
		{"*.r.test/team *.r.test *.r.test/te", "a.r.test/team/app", "*.r.test/team"},
		{"*.r.test/team", "a.r.test", ""},
		{"*.r.test", "r.test", ""},
		{"*.r.test", "a.b.r.test", ""},
		{"*.r.test", "a.r.test:5000", ""},
		{"* *.test *.*.test a.r.* a.r*.test", "a.r.test", ""},
		{"*.test", "r.test", ""},
		{"*.0.2.1", "192.0.2.1", ""},
	} {
		logins, got := withKeys(tt.keys), ""
		_, host, repository := credential.SplitURL(tt.server)
		if i := Lookup(logins, host, repository); i >= 0 {
			got = logins[i].Server
		}
		if got != tt.want {
			t.Errorf("%s among %s: got %q, want %q", tt.server, tt.keys, got, tt.want)
		}
	}
}

func TestLogins(t *testing.T) {
	for name, tt := range map[string]struct{ config, want string }{
		"a key twice":      {`{"auths":{"r":{"auth":"dTpw"},"r":{"auth":"dTpx"}}}`, "q"},
		"auths twice":      {`{"auths":{},"Auths":{"r":{"auth":"dTpw"}}}`, "p"},
		"no padding":       {`{"auths":{"r":{"auth":"dTpwcQ"}}}`, "pq"},
		"wrapped base64":   {`{"auths":{"r":{"auth":"dTpw\ncQ==\n"}}}`, "pq"},
		"NUL as padding":   {`{"auths":{"r":{"auth":"dTpwAAA="}}}`, "p"},
		"and a bearer too": {`{"auths":{"r":{"auth":"dTpw","registrytoken":"t"}}}`, "p"},
	} {
		logins, err := Logins([]byte(tt.config))
		if err != nil || len(logins) != 1 || logins[0].Credential.Password.Reveal() != tt.want {
			t.Errorf("%s: got %v, %v", name, logins, err)
		}
	}
}
