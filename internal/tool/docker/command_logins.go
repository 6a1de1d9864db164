package docker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	helper "credd/internal/helper/docker"
	"credd/internal/tool/wiring"
)

// passOnLogins has the private daemon serve the file's inline logins. The helper's own
// fallback would not do: these come before a wildcard rule, and the file may be podman's.
// A helper is told only the host, so it can give one login for each. Any entry that a
// client might have used in its place is named in a note.
func (f *authFile) passOnLogins(c *wiring.Command, n wiring.Needs, want *Keys) {
	byHost := f.servableLogins(&c.Notes, n)
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		logins := byHost[host]
		chosen := logins[0]
		if first := f.asDocker(serverOf(host)).First(); first.Exists() {
			isFirst := func(l dockerconfig.Entry) bool { return l.Server == first.Entry.Key }
			chosen = logins[max(slices.IndexFunc(logins, isFirst), 0)]
		}
		c.Logins = append(c.Logins,
			wiring.Login{Client: credential.Docker, Server: chosen.Server, Credential: chosen.Credential})
		if hasRepository(chosen) {
			f.note(&c.Notes, chosen, "is used for all of "+host)
		}
		for _, l := range logins {
			if l.Credential.Username != chosen.Credential.Username ||
				!l.Credential.Password.Equal(chosen.Credential.Password) {
				f.note(&c.Notes, l, "is left out in favour of that for "+chosen.Server)
			}
			for _, key := range spellings(helper.HelperKey(l.Server)) {
				if f.usesFile(key) {
					want.Helpers[key] = wiring.HelperName
				}
			}
		}
	}
}

// servableLogins returns, by host, the inline logins that are in use and that a
// helper can give. It leaves out the hosts that a rule names.
func (f *authFile) servableLogins(notes *wiring.Notes, n wiring.Needs) map[string][]dockerconfig.Entry {
	hasRule := map[string]bool{}
	for _, host := range Hosts(n) {
		hasRule[normalHost(host)] = true
	}
	byHost := map[string][]dockerconfig.Entry{}
	for _, l := range f.Logins {
		host, key := normalHost(l.Server), helper.HelperKey(l.Server)
		_, notAHost := credential.ParseTarget(credential.Docker, l.Server)
		switch {
		case !isInline(l), hasRule[host], isHubSession(l):
		case notAHost != nil:
			// The key is not shown, since it could hold a password.
			notes.Addf("", "under `credd run`, the login at line %d of %s is left out: its key is no host",
				l.Line, f.path)
		case f.Helpers[key] != "" && !hasRepository(l): // every client asks that helper instead
		case l.Err != nil:
			f.note(notes, l, fmt.Sprintf("is left out: %v", l.Err))
		case !f.usesFile(key):
			f.note(notes, l, "is left out, since docker asks another helper for that host")
		default:
			byHost[host] = append(byHost[host], l)
		}
	}
	return byHost
}

func (f *authFile) note(notes *wiring.Notes, l dockerconfig.Entry, fate string) {
	notes.Addf("if the command needs it as it was, give that host a rule",
		"under `credd run`, the login for %s in %s %s", l.Server, f.path, fate)
}

// isHubSession reports whether an entry is one of the tokens that `docker login`
// keeps beside Docker Hub's login. They are not for the registry.
func isHubSession(l dockerconfig.Entry) bool {
	rest, ok := strings.CutPrefix(l.Server, credential.DockerHubIndex)
	return ok && rest != ""
}

func hasRepository(l dockerconfig.Entry) bool {
	target, _ := credential.ParseTarget(credential.Docker, l.Server)
	return target.Path != nil
}
