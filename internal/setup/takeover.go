package setup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/control/borrow"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
	"credd/internal/vault"
	"credd/internal/wire"
)

const (
	checkTimeout = 10 * time.Second // for all the rules together
	maxWarnings  = 5
)

// A takeover is a pattern for which a client is about to call credd for the first time.
type takeover struct {
	Client  credential.Client
	Pattern rule.Pattern
	// Displaced is what may have a login for it now, or the zero source.
	Displaced lookup.Source
}

// takeovers returns those that wiring a home for n would make. A rule for every host
// makes none, since it leaves the user's helpers in place.
func takeovers(home string, n wiring.Needs, consent Consent) []takeover {
	machine := readMachine(home)
	n = consent.holdBack(machine, n, new(wiring.Notes))
	var found []takeover
	for _, client := range credential.Clients {
		programs := machine.Programs()
		main := programs[slices.IndexFunc(programs, func(p tool.Program) bool { return p.Client == client })]
		for _, pattern := range n.For(client) {
			t := takeover{Client: client, Pattern: pattern}
			displaced := machine.Displaced(client, pattern)
			if i := slices.IndexFunc(displaced, func(d lookup.Displaced) bool { return !d.Guarded }); i >= 0 {
				t.Displaced = displaced[i].Source
			}
			_, asksCredd := main.Sources(pattern.URL("probe")).BeforeCredd()
			if pattern.Labels != nil && (!asksCredd || len(displaced) > 0) {
				found = append(found, t)
			}
		}
	}
	return found
}

// A verdict is what Vault has said of the rules that are about to be wired.
type verdict struct {
	// postponed are the takeovers whose rule gives no login, where a helper of the
	// user's does. That helper keeps the host until a later setup.
	postponed []takeover
	notes     wiring.Notes
}

// narrow returns n without what is postponed.
func (v verdict) narrow(n wiring.Needs) wiring.Needs {
	for _, t := range v.postponed {
		n = n.Without(t.Client, func(p rule.Pattern) bool { return p.Text == t.Pattern.Text })
	}
	return n
}

// CheckedNeeds returns those of c, less the hosts that setup would leave to a
// helper of the user's. The rules for the patterns in trusted are not asked about.
func CheckedNeeds(c *config.Config, daemon socket.Path, trusted []string) (wiring.Needs, wiring.Notes, error) {
	home, err := homeDir()
	if err != nil {
		return wiring.Needs{}, nil, err
	}
	trusted = slices.Sorted(slices.Values(trusted))
	untrusted := slices.DeleteFunc(takeovers(home, wiring.NeedsOf(c), Consent{}), func(t takeover) bool {
		_, isTrusted := slices.BinarySearch(trusted, t.Pattern.Text)
		return isTrusted
	})
	checked := Options{Source: config.Source{File: c.File}, Socket: daemon}.checkTakeovers(c, untrusted)
	return checked.narrow(wiring.NeedsOf(c)), checked.notes, nil
}

// A prober follows rules into Vault, and mints nothing.
type prober struct {
	// vaultOf names the Vault of a takeover's rule, if that rule is to be asked about.
	vaultOf func(takeover) (name string, ask bool)
	probe   func(context.Context, takeover) (finding string, _ error)
	rulesIn string // where the user can correct a rule
}

// checkTakeovers asks Vault about each takeover's rule in c, as the user.
func (o Options) checkTakeovers(c *config.Config, takeovers []takeover) verdict {
	if len(takeovers) == 0 {
		return verdict{}
	}
	b := broker.New(c, vault.Options{})
	defer b.Close()
	b.Borrow(borrow.From(o.Socket))
	asked := map[string]bool{} // by the Vault's name
	for _, v := range c.Vaults() {
		// A login of the config's own could spend a secret ID.
		asked[v.Name] = v.Address != "" && !v.Auth.Describe().LogsIn()
	}
	rules := rule.ByPattern(c.Rules.All())
	return prober{
		vaultOf: func(t takeover) (string, bool) {
			r := ruleFor(t, rules)
			if r == nil {
				return "", false
			}
			return r.Vault, asked[r.Vault]
		},
		probe: func(ctx context.Context, t takeover) (string, error) {
			req := wire.Request{Client: t.Client, Name: t.Pattern.Text}
			return b.Probe(ctx, broker.Ask{Request: req, UID: socket.Self().UID})
		},
		rulesIn: o.configFile(),
	}.check(takeovers, o.Force)
}

// check asks about each takeover's rule. With force it postpones none, and neither
// does it where Vault gives no answer, as without a login.
func (p prober) check(takeovers []takeover, force bool) verdict {
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	var v verdict
	silent := map[string]bool{} // by the Vault's name
	warned := map[string]bool{} // by the pattern
	for _, t := range takeovers {
		name, ask := p.vaultOf(t)
		if !ask || silent[name] {
			continue
		}
		cause := p.whyNoLogin(ctx, t)
		if ctx.Err() != nil {
			break
		}
		if cause == nil {
			continue
		}
		if cause.Login || cause.NeedsLogin || cause.Kind == failure.Outage {
			silent[name] = true
			continue
		}
		switch {
		case t.Displaced.Exists() && !force:
			warned[t.Pattern.Text] = true
			v.postponed = append(v.postponed, t)
			v.notes.Addf(cause.Hint+"; then run `credd setup` again, or add --force to wire it as it is",
				"%s is not wired for %s, and keeps %s, since the rule in %s gives no login: %s",
				t.Client, t.Pattern.Text, t.Displaced, p.rulesIn, cause.Message)
		case !warned[t.Pattern.Text] && len(warned) < maxWarnings:
			warned[t.Pattern.Text] = true
			v.notes.Addf(cause.Hint, "the rule for %s gives no login yet: %s", t.Pattern.Text, cause.Message)
		}
	}
	return v
}

// ruleFor returns nil if the takeover's rule is for other users alone.
func ruleFor(t takeover, rules map[string][]*rule.Rule) *rule.Rule {
	for _, r := range rules[t.Pattern.URL("*")] {
		if r.Pattern.Text == t.Pattern.Text && r.Serves(t.Client, socket.Self().UID) {
			return r
		}
	}
	return nil
}

// whyNoLogin returns nil if a takeover's rule gives a login.
func (p prober) whyNoLogin(ctx context.Context, t takeover) *failure.Error {
	finding, err := p.probe(ctx, t)
	if err == nil && finding == wire.NoCredential {
		err = failure.Absent.Failf("Vault has nothing there for %s", t.Client)
	}
	if err == nil {
		return nil
	}
	cause := failure.From(err)
	cause.Hint = cmp.Or(cause.Hint, "check the rule's path")
	return cause
}
