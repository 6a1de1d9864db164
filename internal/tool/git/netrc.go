package git

import (
	"os"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/netrc"
	"credd/internal/gitconfig"
	"credd/internal/tool/lookup"
)

// netrcLogins are those of the user's netrc, which curl sends before git asks any helper.
type netrcLogins struct {
	// files has ~/.netrc even where git reads another in its place.
	files []*credfile.File
	// byName has those that git reads by their machine, and the default under "".
	byName map[string][]*credfile.Login
}

// readNetrc leaves out what `credd run --netrc` has added, since those logins are credd's own.
func readNetrc(home string) netrcLogins {
	path := netrc.InHome(home)
	if named := netrc.OwnPath(home); named != path && heedsNetrcVariable() {
		path = named
	}
	n := netrcLogins{files: netrcFormat().Read(path, netrc.InHome(home)), byName: map[string][]*credfile.Login{}}
	if len(n.files) == 0 || n.files[0].Path != path {
		return n
	}
	for _, l := range n.files[0].Logins {
		if l.InUse() {
			n.byName[l.Host()] = append(n.byName[l.Host()], l)
		}
	}
	return n
}

// heedsNetrcVariable reports whether git has libcurl 8.16 or later.
func heedsNetrcVariable() bool {
	major, minor := gitconfig.CurlVersion(os.Environ())
	return major > 8 || major == 8 && minor >= 16
}

// sources returns the entries for a host's name, whatever its scheme and port.
func (n netrcLogins) sources(name string, request storeRequest) lookup.Sources {
	name, err := credential.NormalName(name)
	if err != nil {
		return nil
	}
	entries := slices.Concat(n.byName[name], n.byName[""])
	slices.SortStableFunc(entries, func(a, b *credfile.Login) int { return a.Index - b.Index })
	var sources lookup.Sources
	for _, l := range entries {
		source := lookup.OfEntry(l)
		source.Tentative, source.General = true, l.URL == ""
		if source.General {
			source.What = "the default login"
		}
		if source.General || !request.hasUser || request.user == l.Credential.Username {
			sources = append(sources, source)
		}
	}
	return sources
}
