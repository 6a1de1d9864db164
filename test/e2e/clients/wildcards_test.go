//go:build e2e

package clients

import (
	"strings"
	"testing"
)

func TestAWildcardUnderAPublicSuffixGivesStrangersNoPassword(t *testing.T) {
	r := newRig(t)
	password := r.Put(t, "shared")
	var config strings.Builder
	for _, pattern := range []string{
		"*.github.io", "*.co.uk", "*.s3.amazonaws.com", "*.*.*.on.aws", "*.acme.co.uk", "*.corp.internal",
	} {
		config.WriteString(`rule "` + pattern + `" { path = "KV/shared" }` + "\n")
	}
	r.serve(t, config.String())
	for _, c := range clients {
		for _, host := range []string{"evil.github.io", "evil.co.uk", "evil.s3.amazonaws.com", "evil.lambda-url.us-east-1.on.aws"} {
			c.misses(t, r, host)
		}
		c.gets(t, r, "git.acme.co.uk", password)
		c.gets(t, r, "git.corp.internal", password)
	}

	for _, args := range [][]string{
		{"validate", "credd.hcl"},
		{"explain", "evil.github.io"},
		{"setup", "--rule", "*.github.io=" + r.KV + "/shared"},
	} {
		if got := r.MustRun(t, "credd", args...); !strings.Contains(got.Stdout+got.Stderr, "anyone can own a host") {
			t.Errorf("%s does not say why: %v", args[0], got)
		}
	}
}
