package doctor

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/wire"
)

// checkVaults checks the login to each Vault, and then what is read from it.
func (e *exam) checkVaults(status wire.StatusReport) {
	failed := e.checkLogins(status)
	for _, r := range status.Config.Rules {
		if !failed[r.Vault] {
			e.probe("rule", r.Pattern, r.Clients...)
		}
	}
	for _, name := range status.Config.SSHKeys {
		e.probe("ssh key", name, credential.SSH)
		e.checkAgent()
	}
	for _, name := range status.Config.AWSProfiles {
		e.probe("profile", name, credential.AWS)
	}
	// A probe may have found a newer value, which ends a refusal.
	if after, err := e.daemon.Status(); err == nil {
		status, e.vault.refused = after, after.Refused
	}
	for _, login := range status.LoginsInUse() {
		if login.LimitedUses {
			e.add("login", Warn, "log in with a role or token that has no num_uses",
				"%sthe token has num_uses: credd's own calls spend them, "+
					"and it mints nothing on such a token", prefix(login))
		}
	}
	for _, r := range status.Refused {
		e.add("host", Fail, cmp.Or(r.Replace, r.Hint()+", then run `"+failure.Command("credd", "flush", r.Host)+"`"),
			"%s refused the login that %s got from %s", r.Host, r.Client, r.Path)
	}
}

// prefix starts a line about a Vault that has a name.
func prefix(login wire.LoginReport) string {
	if login.Name == "" {
		return ""
	}
	return fmt.Sprintf("vault %q: ", login.Name)
}

// checkLogins returns the names of the Vaults whose login fails. It asks side by
// side, since one that is down takes seconds to say so.
func (e *exam) checkLogins(status wire.StatusReport) (failed map[string]bool) {
	logins := status.LoginsInUse()
	errs := make([]error, len(logins))
	var asking sync.WaitGroup
	for i, login := range logins {
		asking.Go(func() { errs[i] = e.daemon.CheckLogin(login.Name) })
	}
	asking.Wait()

	failed = map[string]bool{}
	for i, login := range logins {
		if errs[i] == nil {
			e.add("login", Pass, "", "%s%s at %s", prefix(login), login.Method, login.Address)
			continue
		}
		cause := failure.From(errs[i])
		failed[login.Name] = true
		e.add("login", Fail, cause.Hint,
			"%s%s", prefix(login), strings.TrimPrefix(cause.Message, prefix(login)))
	}
	return failed
}

// probe follows a rule or a block into Vault, as each of its clients.
func (e *exam) probe(check, name string, clients ...credential.Client) {
	var findings []string
	who := map[string][]credential.Client{}
	for _, client := range clients {
		finding, err := e.daemon.Probe(client, name)
		if err != nil && failure.From(err).Login && e.hasFailed() {
			return // the login's own line says it
		}
		if err != nil {
			e.addError(check, err)
			return
		}
		if who[finding] == nil {
			findings = append(findings, finding)
		}
		who[finding] = append(who[finding], client)
	}
	if len(findings) > 1 {
		for i, finding := range findings {
			findings[i] += " (" + credential.JoinClients(who[finding]) + ")"
		}
	}
	e.add(check, Pass, "", "%s: %s", name, strings.Join(findings, "; "))
}
