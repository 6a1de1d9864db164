package broker

import (
	"context"
	"fmt"
	"slices"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/shape"
	"credd/internal/wire"
)

// Set writes the request's login to the first path of the rule that wins. With no
// client it acts for the first that has a login there, and for each other that had the
// same password: `credd import` gives one token a secret for each client.
func (b *Broker) Set(ctx context.Context, ask Ask) (wire.SetReport, error) {
	return onSnapshot(ctx, b, func(ctx context.Context, s *snapshot) (wire.SetReport, error) {
		logins, err := s.loginsAt(ctx, ask)
		if err != nil {
			return wire.SetReport{}, err
		}
		defer func() { _ = b.Flush(ask.Address) }() // the address has matched a rule
		return setLogins(ctx, logins)
	})
}

// SetAt is Set for a host whose rule is yet to be added, with this path in the default Vault.
func (b *Broker) SetAt(ctx context.Context, ask Ask, path string) (wire.SetReport, error) {
	return onSnapshot(ctx, b, func(ctx context.Context, s *snapshot) (wire.SetReport, error) {
		var logins []heldLogin
		planned := &rule.Rule{Paths: []rule.Template{rule.Literal(path)}}
		for _, client := range clientsOf(ask) {
			m := s.matchAddress(ask, client)
			if m.err != nil {
				return wire.SetReport{}, m.err
			}
			// The pattern tells the rule that this host is its own.
			if planned.Pattern, m.err = rule.ParsePattern(m.Target.Origin()); m.err != nil {
				return wire.SetReport{}, m.err
			}
			m.Rule, m.vars, m.session = planned, nil, s.sessions[""]
			logins = append(logins, m.held(ctx))
		}
		return setLogins(ctx, logins)
	})
}

func clientsOf(ask Ask) []credential.Client {
	if ask.Client != "" {
		return []credential.Client{ask.Client}
	}
	return credential.Clients
}

// A heldLogin is one client's rule for a request, and what that gives now.
type heldLogin struct {
	match
	now Answer
	err error // why there is no answer
}

func (m match) held(ctx context.Context) heldLogin {
	reading := m
	reading.ask.Offered.Password = credential.Secret{}
	now, err := reading.resolve(ctx, m.recheck(), noMinting)
	return heldLogin{m, now, err}
}

// mayHaveOne is false if Vault has answered, and has no login for this client.
func (l heldLogin) mayHaveOne() bool { return l.err != nil || l.now.Found || l.now.Mints }

// fallsBack reports whether the login comes from a later path, which a secret at the first would hide.
func (l heldLogin) fallsBack() bool { return l.now.Found && l.now.Path != l.calls()[0].key.Path }

// loginsAt returns one for each client that has a rule. The first is the one to set.
func (s *snapshot) loginsAt(ctx context.Context, ask Ask) ([]heldLogin, error) {
	var logins []heldLogin
	for _, client := range clientsOf(ask) {
		m := s.matchAddress(ask, client)
		if m.err != nil {
			return nil, m.err
		}
		if m.Rule != nil {
			logins = append(logins, m.held(ctx))
		}
	}
	if len(logins) == 0 {
		return nil, failure.Fault.Failf("the rule is gone from the config").WithHint("try again")
	}
	if i := slices.IndexFunc(logins, heldLogin.mayHaveOne); i > 0 && logins[i].now.Found {
		logins = logins[i:]
	}
	return logins, nil
}

// follows reports whether l is to change together with first.
func (l heldLogin) follows(first heldLogin) bool {
	if !l.now.Found {
		// Beside a credentials file, a password would be for every host of the rule.
		return l.sharesSecret(first) && !first.now.Found && !l.Rule.Shape.HasDocument(l.now.Data)
	}
	if first.fallsBack() && !l.fallsBack() && !l.sharesSecret(first) {
		return false // the old login stays where it is, as a team's does behind a person's own
	}
	old, user := first.now.Credential, l.ask.Offered.Username
	sameAccount := user == "" || user == old.Username || l.sharesSecret(first)
	return first.now.Found && sameAccount && l.now.Credential.Password.Equal(old.Password)
}

func (l heldLogin) sharesSecret(other heldLogin) bool {
	return l.session == other.session && l.calls()[0].key == other.calls()[0].key
}

// setLogins writes the first login and those that follow it, each secret once.
func setLogins(ctx context.Context, logins []heldLogin) (wire.SetReport, error) {
	var (
		report  wire.SetReport
		secrets [][]heldLogin
	)
	if err := logins[0].err; failure.Outage.Is(err) { // so who else has that login is unknown
		return report, err
	}
	for i, l := range logins {
		at := slices.IndexFunc(secrets, func(sharing []heldLogin) bool { return l.sharesSecret(sharing[0]) })
		follows := i == 0 || l.follows(logins[0])
		if !l.sharesSecret(logins[0]) {
			l.ask.Offered.Username = "" // one token may go with another username for each client
		}
		switch {
		case follows && at >= 0:
			secrets[at] = append(secrets[at], l)
		case follows:
			secrets = append(secrets, []heldLogin{l})
		case at >= 0 && l.fallsBack():
			return report, l.locate(l.wouldHide())
		case l.now.Found && !l.now.Credential.Password.Equal(l.ask.Offered.Password):
			report.Notes = append(report.Notes, *failure.Fault.
				Failf("%s has another login for %s, at %s, which stays as it is", l.Client, l.Host, l.now.Path).
				WithHint("to replace that too, run `%s`", l.setCommand(true)))
		}
	}
	for i, sharing := range secrets {
		first := sharing[0]
		switch err := first.locate(setSecret(ctx, sharing)); {
		case err == nil:
			stored := wire.StoredLogin{Path: first.calls()[0].key.Path, Vault: first.Rule.Vault}
			for _, l := range sharing {
				stored.Clients = append(stored.Clients, l.Client)
			}
			report.Stored = append(report.Stored, stored)
		case i == 0:
			return wire.SetReport{}, err
		default:
			f := failure.From(fmt.Errorf("%s still has the old login: %w", first.Client, err))
			report.Failures = append(report.Failures, *f.WithHint("%s; then run `%s`", f.Hint, first.setCommand(true)))
		}
	}
	return report, nil
}

// setSecret writes the login for clients that read one secret.
func setSecret(ctx context.Context, sharing []heldLogin) error {
	first := sharing[0]
	r, c := first.Rule, first.calls()[0]
	mints, err := first.session.mints(ctx, c)
	switch {
	case mints || r.Params != nil || r.Exchange != "":
		return failure.Fault.Failf("the rule mints its login, so there is none to store").
			WithHint("`%s` has the next request mint a new one", first.flushCommand())
	case err != nil:
		return err
	case first.fallsBack() && !r.Pattern.IsOneHost() && !r.Paths[0].Uses(rule.HostVar) && r.Shape.HasDocument(first.now.Data):
		return first.wouldHide()
	case r.Query != nil:
		return failure.Fault.Failf("the rule's `query` chooses what is read, so it might not give a new login").
			WithHint("take `query` out of the rule, or change the secret with the vault command")
	}
	return first.update(ctx, func(data credential.Fields) (_ credential.Fields, err error) {
		for _, l := range sharing {
			q := l.shapeQuery(l.calls()[0])
			q.Username, q.Password = l.ask.Offered.Username, credential.Secret{}
			if old := l.now.Credential.Username; q.Username == "" && l.fallsBack() && old != shape.DefaultUsername {
				q.Username = old
			}
			if data, err = l.Rule.Shape.Replace(data, q, l.ask.Offered.Password); err != nil {
				return nil, c.locate(err)
			}
		}
		return data, nil
	})
}

func (l heldLogin) wouldHide() error {
	return failure.Fault.Failf("a secret at %s would hide the other logins at %s", l.calls()[0].key.Path, l.now.Path).
		WithHint("change that secret with the vault command, or give this login a rule of its own")
}
