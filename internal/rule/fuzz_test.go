package rule

import (
	"path"
	"strings"
	"testing"

	"credd/internal/credential"
)

// escape returns how the request for url breaks out of a rule that writes every
// variable of p into its path and its params, and whether it matched at all.
func escape(p Pattern, client credential.Client, url string) (flaw string, matched bool) {
	var set Set
	_ = set.Add(&Rule{Pattern: p, Clients: credential.Clients, UIDs: UIDs{All: true}})
	target, err := credential.ParseTarget(client, url)
	if err != nil {
		return "", false
	}
	q := Query{Client: client, Target: target}
	m, matched := set.Match(q)
	if near := set.Near(q); matched && len(near) > 0 {
		return "the winner is listed as a near miss", true
	}
	if !matched {
		return "", false
	}
	for _, name := range append(p.Captures(), HostVar) {
		got := Template{{Text: "secret/team/"}, {Var: name}}.Expand(m.Vars)
		if path.Clean(got) != got || path.Dir(got) != "secret/team" || strings.ContainsAny(got, "%?#*+\\ ") {
			return "the path is " + got, true
		}
		params := string(Param{List: []Param{{Text: Template{{Var: name}}}}}.Expand(m.Vars))
		if params != `["`+path.Base(got)+`"]` || strings.Contains(params, ",") {
			return "the params are " + params, true
		}
	}
	return "", true
}

func FuzzPattern(f *testing.F) {
	f.Add("github.com/acme/{repo}", "https://GitHub.com/Acme/App.git/info/lfs")
	f.Add("{team}.*.Bücher.test:8443/*/{x}.git", "a.b.xn--bcher-kva.test:8443/c/...git")
	f.Add("http://*/{a}/{b}", "http://[::1]:81/a,b/%2e%2e")
	f.Add("*", "[::ffff:1.2.3.4]")
	f.Add(credential.DockerHubIndex, "registry-1.docker.io/v2/")
	f.Add("https://u:p@{host}.test", "")
	f.Fuzz(func(t *testing.T, text, url string) {
		p, err := ParsePattern(text)
		if err != nil {
			if len(text) > 8 && strings.ContainsAny(text, "/@") && strings.Contains(err.Error(), text) {
				t.Error("the error quotes the pattern")
			}
			return
		}
		_ = p.LiteralPrefix()
		// The normal form has shed one final .git, and must not shed another.
		normal, suffix := p.URL("*"), ""
		if len(p.Segments) > 0 {
			suffix = ".git"
		}
		if again, err := ParsePattern(normal + suffix); err != nil || again.URL("*") != normal {
			t.Errorf("%s is not its own normal form: %v", normal, err)
		}
		for _, client := range credential.Clients {
			if flaw, _ := escape(p, client, url); flaw != "" {
				t.Error(flaw)
			}
		}
	})
}
