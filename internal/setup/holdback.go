package setup

import (
	"slices"

	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
)

// Consent says which of the user's own logins and helpers the wiring may put out of use,
// of those that the user has named for a rule's very host.
type Consent struct {
	Force bool // all of them
	// Served lists the hosts, in normal form, whose stored logins credd now serves.
	Served map[string]bool
}

// withheld returns a source that a pattern would displace without consent, if there is one.
func (c Consent) withheld(displaced []lookup.Displaced, pattern rule.Pattern) (lookup.Displaced, bool) {
	host, _ := pattern.ExactHost()
	i := slices.IndexFunc(displaced, func(d lookup.Displaced) bool {
		isServed := d.Kind == lookup.Entry && pattern.IsOneHost() && c.Served[host]
		return d.Guarded && !isServed && !c.Force
	})
	if i < 0 {
		return lookup.Displaced{}, false
	}
	return displaced[i], true
}

// holdBack returns n less what would displace a source without consent, with a note for each.
func (c Consent) holdBack(machine *tool.Machine, n wiring.Needs, notes *wiring.Notes) wiring.Needs {
	const hint = "`credd import` moves a login to Vault. Or run `credd setup --force`; `credd setup --undo` puts it back"
	for _, client := range credential.Clients {
		n = n.Without(client, func(pattern rule.Pattern) bool {
			if !pattern.IsOneHost() {
				return false
			}
			d, isWithheld := c.withheld(machine.Displaced(client, pattern), pattern)
			if isWithheld {
				notes.Addf(hint, "%s is not wired for %s: that would put %s out of use", client, pattern.Text, d)
			}
			return isWithheld
		})
		if !n.WantsManyHosts(client) {
			continue
		}
		if d, isWithheld := c.withheld(machine.Displaced(client, rule.Pattern{}), rule.Pattern{}); isWithheld {
			n.ExactOnly = append(slices.Clip(n.ExactOnly), client)
			notes.Addf(hint, "%s is wired for exact hosts only: wildcards, paths and remembered logins "+
				"would put %s out of use", client, d)
		}
	}
	return n
}

// readMachine reads the tools' config as it will be once this command has ended.
func readMachine(home string) *tool.Machine {
	return tool.Read(lookup.Scope{Home: home, Lasting: true})
}
