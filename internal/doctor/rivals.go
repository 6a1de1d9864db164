package doctor

import (
	"path"
	"slices"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
	"credd/internal/wire"
)

// RunImport is the fix for a login that is on disk and not in Vault.
const RunImport = "credd import --to VAULT_PREFIX --remove"

// A rivalKey is equal for the lines that the programs of one heading would repeat.
type rivalKey struct{ heading, source, host string }

// addRival names a source that a program takes in place of credd.
func (e *exam) addRival(p tool.Program, source lookup.Source, url string) {
	key := rivalKey{p.Heading, source.String(), credential.ParseAddress(url).Host}
	if e.named[key] {
		return
	}
	e.named[key] = true
	fault := source.AsRival(p.Name, url)
	switch {
	case source.Kind == lookup.Variable && source.Login.Password.Len() == 0:
		fault.RivalAt = "" // there is no login to lose
	case source.Kind == lookup.Entry:
		if fix, isCopy := e.removeCopy(source.Entry); isCopy {
			fault.Fix = fix
		}
	}
	e.addWeighed(p, fault, source)
}

func (e *exam) addFault(p tool.Program, fault lookup.Fault) { e.addWeighed(p, fault, lookup.Source{}) }

// addWeighed adds a fault, which may be about a source. It advises giving up a login
// only if credd can take its place: otherwise that is the only one that works.
func (e *exam) addWeighed(p tool.Program, fault lookup.Fault, about lookup.Source) {
	status := Fail
	if fault.Minor || p.Rare {
		status = Warn
	}
	if fault.RivalAt != "" && !e.vault.serves(p.Client, fault.RivalAt, about.Masks) {
		status, fault.Fix = Warn, "put that login in Vault first"
		fault.Detail += "; keep it, since credd has no working login to put in its place"
		if about.Kind == lookup.Entry && e.machine.Volume == "" {
			fault.Fix = RunImport
		}
	}
	e.add(p.Heading, status, fault.Fix, "%s", fault.Detail)
}

// checkFiles warns of each login on disk that credd has made needless.
func (e *exam) checkFiles() {
	for _, l := range credfile.Logins(e.machine.Files()) {
		name := string(l.Client)
		if fix, isCopy := e.removeCopy(l); isCopy {
			e.add(name, Warn, fix, "%s holds the password that Vault has for %s", l.Where(), l.Host())
		} else if !e.machine.Reads(l) && e.vault.serves(l.Client, l.URL, false) {
			e.add(name, Warn, "delete that entry",
				"%s still holds a password for %s, which is no longer used", l.Where(), l.Host())
		}
	}
}

// removeCopy returns the fix for an entry that has the very password that is in Vault.
func (e *exam) removeCopy(l *credfile.Login) (fix string, isCopy bool) {
	if !e.vault.holds(l.Client, l.URL, l.Credential.Password) {
		return "", false
	}
	paths := e.vault.explain(l.Client, l.URL).Paths
	if len(paths) == 0 || e.machine.Volume != "" {
		return "delete the entry at " + l.Where(), true
	}
	return "credd import --to " + failure.ShellWord(path.Dir(paths[0].Path)) + " --remove " + failure.ShellWord(l.File), true
}

// vaultLogins says what the daemon could give a client now. It mints nothing.
type vaultLogins struct {
	daemon  inspector
	refused []wire.RefusalReport // the values in Vault that a host has refused
	offline bool                 // Vault may not be asked
	// unreached is set if the daemon is down. Each call would wait for it again.
	unreached bool
}

// An inspector is the part of [control.Client] that looks without minting.
type inspector interface {
	Explain(credential.Client, credential.Address) (wire.Explanation, error)
	Peek(credential.Client, credential.Address) (_ credential.Credential, found, mints bool, _ error)
	Probe(client credential.Client, name string) (finding string, _ error)
}

// explain returns no rule if the daemon does not answer.
func (v *vaultLogins) explain(client credential.Client, url string) wire.Explanation {
	if v.unreached {
		return wire.Explanation{}
	}
	explained, _ := v.daemon.Explain(client, control.TypedAddress(url))
	return explained
}

// hasRule is false of a login that credd only remembers, since that does not last.
func (v *vaultLogins) hasRule(client credential.Client, url string) bool {
	return url != "" && v.explain(client, url).Rule != nil
}

// serves reports whether there is a login for a URL, or an AWS profile, that the host
// is not known to refuse. If masked, another login may have caused such a refusal.
func (v *vaultLogins) serves(client credential.Client, url string, masked bool) bool {
	if client == credential.AWS && !v.unreached {
		_, err := v.daemon.Probe(client, url)
		return err == nil
	}
	explained := v.explain(client, url)
	if v.offline || explained.Rule == nil {
		return false
	}
	_, found, mints, err := v.daemon.Peek(client, control.TypedAddress(url))
	if err == nil && mints {
		// Only a probe asks Vault whether the token may mint.
		_, err = v.daemon.Probe(client, explained.Rule.Pattern)
	}
	isRefused := slices.ContainsFunc(v.refused, func(r wire.RefusalReport) bool { return r.Host == explained.Host })
	return err == nil && (found || mints) && (masked || !isRefused)
}

// holds reports whether a password is the one that Vault has for a URL.
func (v *vaultLogins) holds(client credential.Client, url string, password credential.Secret) bool {
	if v.offline || !v.hasRule(client, url) {
		return false
	}
	served, found, _, _ := v.daemon.Peek(client, control.TypedAddress(url))
	return found && password.Len() > 0 && served.Password.Equal(password)
}
