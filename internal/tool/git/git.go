// Package git makes git call credd's helper. All of the wiring is in one file of
// credd's own, which git is made to include after its other config.
package git

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/tool/wiring"
)

// Tool is git.
type Tool struct{}

// includeName is the name of credd's own file, wherever it is kept.
const includeName = "gitconfig"

// A scope says how much of a host a rule with a path takes over.
type scope bool

const (
	wholeHost  scope = false // nothing else should see this host's passwords
	pathPrefix scope = true  // the user's own helper keeps the rest
)

// always gives every rule this scope.
func (s scope) always(rule.Pattern) scope { return s }

// includeText returns the file that git includes. git applies sections in the
// order it reads them, so those that only add a helper come first.
func includeText(n wiring.Needs, bin string, scopeOf func(rule.Pattern) scope) string {
	// A short name would cost git another process on each call.
	program := failure.ShellWord(filepath.Join(bin, wiring.GitHelper))
	helper := "\thelper = " + Quote("!"+program) + "\n"
	var everywhere, hosts []string
	if n.Remember {
		everywhere = append(everywhere, "[credential]\n"+helper)
	}
	for _, p := range n.Git {
		var usePath string
		if p.Segments != nil {
			usePath = "\tuseHttpPath = true\n"
		}
		if p.Labels == nil {
			// There is no reset here: it would take every host from the user's own helper.
			header := section(p.Scheme() + "://")
			if !n.Remember {
				everywhere = append(everywhere, header+helper)
			}
			if usePath != "" {
				everywhere = append(everywhere, header+usePath)
			}
			continue
		}
		for _, url := range sectionURLs(p, scopeOf(p)) {
			// The empty helper drops those before it, or `store` would be given our passwords.
			hosts = append(hosts, section(url)+"\thelper =\n"+helper+usePath)
		}
	}
	slices.Sort(everywhere)
	slices.Sort(hosts)
	sections := slices.Concat(slices.Compact(everywhere), slices.Compact(hosts))
	return wiring.Generated + strings.Join(sections, "")
}

func section(url string) string { return "[credential " + Quote(url) + "]\n" }

// sectionURLs returns each spelling of a pattern that git would tell apart.
func sectionURLs(p rule.Pattern, s scope) []string {
	hosts := []string{p.Host("*")}
	unicode, err := idna.ToUnicode(hosts[0])
	if err == nil && unicode != hosts[0] {
		hosts = append(hosts, unicode)
	}
	paths := []string{""}
	prefix := p.LiteralPrefix()
	if prefix != "" && s == pathPrefix {
		lower := strings.ToLower(prefix)
		paths = []string{"/" + prefix, "/" + prefix + ".git", "/" + lower, "/" + lower + ".git"}
	}
	var urls []string
	for _, host := range hosts {
		for _, path := range paths {
			urls = append(urls, fmt.Sprintf("%s://%s%s", p.Scheme(), host, path))
		}
	}
	// git 2.48 and later match a host with an underscore only when it stands alone.
	if host, isExact := p.ExactHost(); isExact && paths[0] == "" && strings.Contains(host, "_") {
		urls = append(urls, host)
	}
	return urls
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Quote returns s as a value or a subsection in a git config file.
func Quote(s string) string { return `"` + escapes.Replace(s) + `"` }
