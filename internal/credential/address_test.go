package credential

import "testing"

func TestAnAddressWithALogin(t *testing.T) {
	for _, c := range []struct {
		url, without, host string
		hasLogin           bool
	}{
		{"https://me:p@ss@Git.Test:443/a.git?token=x", "https://Git.Test:443/a.git", "git.test", true},
		{"http://0123456789abcdef0123456789@git.test:8080", "http://git.test:8080", "git.test:8080", true},
		{"https://bob@git.test/a@b#c", "https://git.test/a@b", "git.test", false},
		{"https://git.test?next=/a", "https://git.test", "git.test", false},
		{"ssh://me:pass@git.test/a", "ssh://git.test/a", "", false},
	} {
		a := ParseAddress(c.url)
		if a.WithoutLogin() != c.without || a.NormalHost() != c.host || a.HasLogin() != c.hasLogin {
			t.Errorf("%s: got %s, %q and %t", c.url, a.WithoutLogin(), a.NormalHost(), a.HasLogin())
		}
	}
}
