package checklist

import (
	"path"
	"slices"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/userfile"
	"credd/internal/wire"
)

// A Login is where a client's own config tells it to get the login for a host.
// The zero Login is none.
type Login struct {
	Credd bool // the client asks credd's helper
	// Origin names any other login for a person, as in "TF_TOKEN_x".
	Origin string
	Stored credential.Credential // a login that is in the config itself
	// Helper is the command that the client runs for it. A docker helper is
	// given each of Servers in turn, until it has a login.
	Helper, Servers []string
}

// Exists reports whether the client has anywhere to get a login from.
func (l Login) Exists() bool { return l.Helper != nil || l.Origin != "" || l.Credd }

// RunImport is the fix for a login that is on disk and not in Vault.
const RunImport = "credd import --to VAULT_PREFIX --remove"

// Serves reports whether a rule could give a client a login for a URL now, and
// one that the host is not known to refuse. It mints nothing.
func (e *Exam) Serves(client credential.Client, url string) bool {
	return e.serves(client, url, e.Refused)
}

func (e *Exam) serves(client credential.Client, url string, refused []wire.RefusalReport) bool {
	explained, ruled := e.explain(client, url)
	if !ruled {
		return false
	}
	_, found, mints, err := e.Daemon.Peek(client, control.TypedAddress(url))
	if err == nil && mints {
		// Only a probe asks Vault whether the token may mint.
		_, err = e.Daemon.Probe(client, explained.Rule.Pattern)
	}
	return err == nil && (found || mints) &&
		!slices.ContainsFunc(refused, func(r wire.RefusalReport) bool { return r.Host == explained.Host })
}

// Holds reports whether a password is the one that Vault has for a URL.
func (e *Exam) Holds(client credential.Client, url string, password credential.Secret) bool {
	if _, ruled := e.explain(client, url); !ruled {
		return false
	}
	served, found, _, _ := e.Daemon.Peek(client, control.TypedAddress(url))
	return found && password.Len() > 0 && served.Password.Equal(password)
}

// explain reports whether Vault may be asked about a URL. Without a rule credd may
// still remember a login, but only for a while, so that one does not count.
func (e *Exam) explain(client credential.Client, url string) (_ wire.Explanation, ruled bool) {
	if e.Offline {
		return wire.Explanation{}, false
	}
	explained, err := e.Daemon.Explain(client, control.TypedAddress(url))
	return explained, err == nil && explained.Rule != nil
}

// A Rival is a login that a client takes in place of credd's.
type Rival struct {
	Client credential.Client
	URL    string
	Detail string
	Remove string // the fix that takes it away
	InFile bool   // `credd import` would find it
	// Masks says that the client sends it even after it has asked credd, and then
	// reports its refusal as that of credd's login.
	Masks bool
}

// AddRival names a rival. It advises removing one only if credd can take its
// place: otherwise it is the only login that works.
func (e *Exam) AddRival(name string, r Rival) {
	refused := e.Refused
	if r.Masks {
		refused = nil
	}
	if e.serves(r.Client, r.URL, refused) {
		e.Add(name, Fail, r.Remove, "%s", r.Detail)
		return
	}
	fix := "put that login in Vault first"
	if r.InFile && e.Sidecar == "" {
		fix = RunImport
	}
	e.Add(name, Warn, fix, "%s; keep it, since credd has no working login to put in its place", r.Detail)
}

// CheckCopies warns of each login on disk whose password is the one in Vault.
func (e *Exam) CheckCopies(name string, finder credfile.Finder) {
	for _, l := range credfile.Logins(finder.Find(e.Home)) {
		if !e.Holds(l.Client, l.URL, l.Credential.Password) {
			continue
		}
		fix := "delete that entry"
		explained, _ := e.explain(l.Client, l.URL)
		if len(explained.Paths) > 0 && e.Sidecar == "" {
			prefix := userfile.ShellQuote(path.Dir(explained.Paths[0].Path))
			fix = "credd import --to " + prefix + " --remove " + userfile.ShellQuote(l.File)
		}
		e.Add(name, Warn, fix, "%s holds the password that Vault has for %s", l.Where(), l.Host())
	}
}
