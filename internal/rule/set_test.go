package rule

import (
	"maps"
	"strings"
	"testing"

	"credd/internal/credential"
)

const (
	git    = credential.Git
	docker = credential.Docker
	tofu   = credential.Tofu
)

func newRule(t *testing.T, pattern string) *Rule {
	t.Helper()
	p, err := ParsePattern(pattern)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return &Rule{Pattern: p, Clients: credential.Clients, UIDs: UIDs{All: true}}
}

func newSet(t *testing.T, patterns ...string) *Set {
	t.Helper()
	set := new(Set)
	for _, pattern := range patterns {
		if err := set.Add(newRule(t, pattern)); err != nil {
			t.Fatalf("%s: %v", pattern, err)
		}
	}
	return set
}

func query(t *testing.T, client credential.Client, url string) Query {
	t.Helper()
	target, err := credential.ParseTarget(client, url)
	if err != nil {
		t.Fatalf("%s: %v", url, err)
	}
	return Query{Client: client, Target: target}
}

func TestMatch(t *testing.T) {
	for _, tt := range []struct {
		pattern      string
		client       credential.Client
		hits, misses string
	}{
		{"H.Test.:443", git, "h.test h.test/any/path h.test/../x", "http://h.test h.test:8443 a.h.test hh.test"},
		{"http://h.test:80", git, "http://h.test", "h.test http://h.test:443"},
		{"http://h.test:5000", docker, "h.test:5000 http://h.test:5000", "h.test"},
		{"Bücher.test", tofu, "xn--bcher-kva.test", "bucher.test"},
		{"*.bücher.test", git, "a.xn--bcher-kva.test", "xn--bcher-kva.test"},
		{"https://index.docker.io/v1/", docker, "docker.io registry-1.docker.io docker.io/library/alpine", "hub.docker.io"},
		{"[0::1]:81", git, "[::1]:81", "[::1]"},
		{"*.example.test", git, "a.example.test", "example.test a.b.example.test a.example.test.other.test a.example.test:81"},
		{"*.0.0.1", git, "a.0.0.1", "127.0.0.1"},
		{"*", git, "h a.b.test:81 127.0.0.1 [::1]/x", "http://h"},
		{"h.test/Team/App.git", git, "h.test/team/app h.test/TEAM/app.git h.test/team/app.git/info/lfs", "h.test h.test/team h.test/team/apple h.test/team/app/../x h.test/./team/app"},
		{"h.test/%C3%9Cber", git, "h.test/über", "h.test/%C3%9Cber"},
		{"h.test/*/app", git, "h.test/a/app h.test/a,b/app", "h.test/app h.test/a/b/app"},
		{"h.test/{repo}", git, "h.test/a_b-c.d h.test/.github h.test/a/b,c", "h.test h.test/a,b h.test/a%2fb h.test/ü h.test/* h.test/.git h.test/..git h.test/...git h.test/" + strings.Repeat("a", 256)},
		{"r.test/team", docker, "r.test/team/app", "r.test r.test/v2/"},
	} {
		set := newSet(t, tt.pattern)
		for urls, want := range map[string]bool{tt.hits: true, tt.misses: false} {
			for url := range strings.FieldsSeq(urls) {
				if _, got := set.Match(query(t, tt.client, url)); got != want {
					t.Errorf("%s, %s %s: matched = %v", tt.pattern, tt.client, url, got)
				}
			}
		}
	}
}

func TestPrecedence(t *testing.T) {
	ranked := []string{
		"a.b.test/x/y/z", "a.b.test/x/*/*", "a.b.test/*/y/z", "a.b.test/x/y", "a.b.test/{n}", "a.b.test",
		"*.b.test/x/y/z", "*.b.test", "a.*.test", "*.*.test", "*/x", "*",
	}
	for i, want := range ranked {
		if m, ok := newSet(t, ranked[i:]...).Match(query(t, git, "a.b.test/x/y/z.git")); !ok || m.Pattern.Text != want {
			t.Errorf("%s did not beat %q", want, ranked[i+1:])
		}
	}
}

func TestVars(t *testing.T) {
	m, _ := newSet(t, "{team}.h.test:81/*/{repo}.git").Match(query(t, git, "Ops.h.test:81/x/App.GIT/info"))
	if want := (Vars{"host": "ops.h.test:81", "team": "ops", "repo": "app"}); !maps.Equal(m.Vars, want) {
		t.Errorf("got %v, want %v", m.Vars, want)
	}
}

func TestBadPatterns(t *testing.T) {
	for pattern := range strings.SplitSeq(" ssh://h.test git@h.test:a/b u:p@h.test h.test:* h..test a*.test **.test {a.test {}.test {1a}.test "+
		"h.test/a* h.test/{a}x h.test/../a h.test/.git {host}.test h.test/{env} h.test/{data} {a}.test/{a}", " ") {
		if _, err := ParsePattern(pattern); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestTies(t *testing.T) {
	for _, tt := range []struct {
		first, second string
		uids          [2][]uint32
		clients       [2][]credential.Client
		tie           bool
	}{
		{first: "h.test/a", second: "https://H.test:443/A.git/", tie: true},
		{first: "*.h.test/{a}", second: "{b}.h.test/*", tie: true},
		{first: "docker.io", second: "index.docker.io", tie: true},
		{first: "h.test", second: "http://h.test"},
		{first: "h", second: "h", clients: [2][]credential.Client{{git}, {docker, tofu}}},
		{first: "h", second: "h", clients: [2][]credential.Client{{git, tofu}, {docker, tofu}}, tie: true},
		{first: "h", second: "h", uids: [2][]uint32{{1}, {2}}},
		{first: "h", second: "h", uids: [2][]uint32{{1, 2}, {2}}, tie: true},
		{first: "h", second: "h", uids: [2][]uint32{{1}, nil}, tie: true},
		{first: "h", second: "h", uids: [2][]uint32{nil, {1}}, tie: true},
	} {
		var (
			set Set
			err error
		)
		for i, pattern := range []string{tt.first, tt.second} {
			r := newRule(t, pattern)
			if r.UIDs = (UIDs{tt.uids[i] == nil, tt.uids[i]}); tt.clients[i] != nil {
				r.Clients = tt.clients[i]
			}
			err = set.Add(r)
		}
		if (err != nil) != tt.tie {
			t.Errorf("%+v: got %v", tt, err)
		}
	}
}

func TestOpenWildcardsNeedTheHostOrADocument(t *testing.T) {
	fixed, keyed := Literal("s/x"), Template{{Text: "s/"}, {Var: HostVar}}
	for _, tt := range []struct {
		pattern, host  string
		open, stranger bool
	}{
		{"*", "a.example.com", true, true},
		{"*", "127.0.0.1", true, true},
		{"*/team", "a.example.com", true, true},
		{"*.com", "a.com", true, true},
		{"git.*.com", "git.a.com", true, true},
		{"a.example.*", "a.example.com", true, true},
		{"{a}", "localhost", true, true},
		{"*.github.io", "a.github.io", true, true},
		{"*.co.uk", "a.co.uk", true, true},
		{"*.s3.amazonaws.com", "a.s3.amazonaws.com", true, true},
		{"*.*.amazonaws.com", "a.s3.amazonaws.com", false, true},
		{"*.amazonaws.com", "s3.amazonaws.com", false, true},
		{"*.example.com", "a.example.com", false, false},
		{"git.*.example.com", "git.a.example.com", false, false},
		{"*.acme.co.uk", "a.acme.co.uk", false, false},
		{"*.acme.github.io", "a.acme.github.io", false, false},
		{"*.corp.internal", "a.corp.internal", false, false},
		{"github.io", "github.io", false, false},
		{"localhost", "localhost", false, false},
		{"h.test/*", "h.test", false, false},
	} {
		r := newRule(t, tt.pattern)
		r.Paths = []Template{fixed}
		if r.DocumentsOnly(fixed, tt.host) != tt.stranger || r.DocumentsOnly(keyed, tt.host) {
			t.Errorf("%+v: documents only = %v, and with the host %v",
				tt, r.DocumentsOnly(fixed, tt.host), r.DocumentsOnly(keyed, tt.host))
		}
		if r.Pattern.Open() != tt.open || (r.Warnings() != nil) != tt.open {
			t.Errorf("%+v: open = %v, with the warnings %q", tt, r.Pattern.Open(), r.Warnings())
		}
	}
}

func TestNearMisses(t *testing.T) {
	want := map[string]string{
		"*.test": "more specific", "h.test:81": "port", "http://h.test": "over http", "h.test/b": "another path", "h.test/{r}": "capture",
	}
	set := newSet(t, "h.test", "other.example")
	for pattern := range want {
		_ = set.Add(newRule(t, pattern))
	}
	hidden := newRule(t, "h.test/c")
	hidden.UIDs = UIDs{List: []uint32{7}}
	_ = set.Add(hidden)
	near := set.Near(query(t, git, "h.test/a,b"))
	for _, miss := range near {
		if reason, ok := want[miss.Rule.Pattern.Text]; !ok || !strings.Contains(miss.Reason, reason) {
			t.Errorf("%s: %s", miss.Rule.Pattern.Text, miss.Reason)
		}
	}
	if len(near) != len(want) {
		t.Errorf("got %d near misses, want %d", len(near), len(want))
	}
}
