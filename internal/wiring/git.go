package wiring

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"credd/internal/rule"
)

const generated = "# Written by credd from its config. Changes here are lost.\n"

// A gitScope says how much of a host a rule with a path takes over.
type gitScope bool

const (
	wholeHost  gitScope = false // nothing else should see this host's passwords
	pathPrefix gitScope = true  // the user's own helper keeps the rest
)

// gitConfig returns the file that git includes. git applies sections in the
// order it reads them, so those that only add a helper come first.
func (n Needs) gitConfig(bin string, scope gitScope) []byte {
	// A short name would cost git another process on each call.
	helper := "\thelper = " + GitQuote("!"+ShellQuote(filepath.Join(bin, GitHelper))) + "\n"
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
			// No reset: it would take every host from the user's own helper.
			header := "[credential " + GitQuote(p.Scheme()+"://") + "]\n"
			if !n.Remember {
				everywhere = append(everywhere, header+helper)
			}
			if usePath != "" {
				everywhere = append(everywhere, header+usePath)
			}
			continue
		}
		for _, url := range gitURLs(p, scope) {
			// The empty helper drops those before it, or `store` would be given our passwords.
			hosts = append(hosts, "[credential "+GitQuote(url)+"]\n\thelper =\n"+helper+usePath)
		}
	}
	slices.Sort(everywhere)
	slices.Sort(hosts)
	return []byte(generated + strings.Join(slices.Concat(slices.Compact(everywhere), slices.Compact(hosts)), ""))
}

// gitURLs returns each spelling that git would tell apart.
func gitURLs(p rule.Pattern, scope gitScope) []string {
	hosts := []string{p.Host("*")}
	if unicode, err := idna.ToUnicode(hosts[0]); err == nil && unicode != hosts[0] {
		hosts = append(hosts, unicode)
	}
	paths := []string{""}
	if prefix := p.LiteralPrefix(); prefix != "" && scope == pathPrefix {
		lower := strings.ToLower(prefix)
		paths = []string{"/" + prefix, "/" + prefix + ".git", "/" + lower, "/" + lower + ".git"}
	}
	var urls []string
	for _, host := range hosts {
		for _, path := range paths {
			urls = append(urls, fmt.Sprintf("%s://%s%s", p.Scheme(), host, path))
		}
	}
	return urls
}

var gitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// GitQuote returns s as a value or a subsection in a git config file.
func GitQuote(s string) string { return `"` + gitEscapes.Replace(s) + `"` }

// ShellQuote returns s as one word of a shell command.
func ShellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// The block that setup appends to the user's global git config. The empty
// [credential] is where a later `git config --global credential.helper` lands,
// which keeps it ahead of the include.
const (
	blockStart = "# credd: start (keep this block last; `credd setup --undo` removes it)"
	blockEnd   = "# credd: end"
	blockMark  = " # credd"
)

func withGitBlock(text, include string) string {
	return text + blockStart + "\n[credential]\n[include]\n\tpath = " + GitQuote(include) + blockMark + "\n" + blockEnd + "\n"
}

// withoutGitBlock keeps whatever git or the user has since put inside the block.
func withoutGitBlock(text string) string {
	var kept []string
	inside, header := false, ""
	for line := range strings.Lines(text) {
		switch bare := strings.TrimSpace(line); {
		case bare == blockStart, bare == blockEnd:
			inside, header = bare == blockStart, ""
		case strings.HasPrefix(bare, "path = ") && strings.HasSuffix(bare, blockMark):
		case inside && (bare == "[credential]" || bare == "[include]"):
			header = line
		default:
			kept, header = append(kept, header, line), ""
		}
	}
	return strings.Join(kept, "")
}
