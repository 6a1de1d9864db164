package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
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
			logins = append(logins, heldLogin{match: m})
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
	now     Answer
	hasNone bool // Vault has answered, and has no login for this client
}

// loginsAt returns one for each client that has a rule. The first is the one to set.
func (s *snapshot) loginsAt(ctx context.Context, ask Ask) ([]heldLogin, error) {
	var logins []heldLogin
	for _, client := range clientsOf(ask) {
		m := s.matchAddress(ask, client)
		if m.err != nil {
			return nil, m.err
		}
		if m.Rule != nil {
			reading := m
			reading.ask.Offered.Password = credential.Secret{}
			now, err := reading.resolve(ctx, m.recheck(), noMinting) // the write meets any fault again
			logins = append(logins, heldLogin{m, now, err == nil && !now.Found && !now.Mints})
		}
	}
	if len(logins) == 0 {
		return nil, failure.Fault.Failf("the rule is gone from the config").WithHint("try again")
	}
	if i := slices.IndexFunc(logins, func(l heldLogin) bool { return !l.hasNone }); i > 0 && logins[i].now.Found {
		logins = logins[i:]
	}
	return logins, nil
}

// follows reports whether l is to change together with first.
func (l heldLogin) follows(first heldLogin) bool {
	if !l.now.Found {
		return l.sharesSecret(first) && !first.now.Found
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
	for i, l := range logins {
		at := slices.IndexFunc(secrets, func(sharing []heldLogin) bool { return l.sharesSecret(sharing[0]) })
		switch follows := i == 0 || l.follows(logins[0]); {
		case follows && at >= 0:
			secrets[at] = append(secrets[at], l)
		case follows:
			secrets = append(secrets, []heldLogin{l})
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
	case r.Query != nil:
		return failure.Fault.Failf("the rule's `query` chooses what is read, so it might not give a new login").
			WithHint("take `query` out of the rule, or change the secret with the vault command")
	}
	return first.update(ctx, func(data credential.Fields) (_ credential.Fields, err error) {
		for _, l := range sharing {
			q := l.shapeQuery(l.calls()[0])
			q.Username, q.Password = l.ask.Offered.Username, credential.Secret{}
			if data, err = l.Rule.Shape.Replace(data, q, l.ask.Offered.Password); err != nil {
				return nil, c.locate(err)
			}
		}
		return data, nil
	})
}

func (m match) flushCommand() string { return failure.Command("credd", "flush", m.Host) }

// setCommand returns the `credd set` that replaces the login which m is given. It
// says as little as it can, so that the requests for one login share it.
func (m match) setCommand(nameClient bool) string {
	words := []string{"credd", "set", m.shortestURL()}
	if nameClient {
		words = append(words, "--client", string(m.Client))
	}
	if c, data, ok := m.cachedSecret(); ok && m.Client == credential.Git && m.Rule.Shape.Accounts(data, m.shapeQuery(c)) > 1 {
		user := "USER"
		if login := m.cachedLogin(); login.Password.Len() > 0 && len(login.Username) < credential.ShortestToken {
			user = login.Username // a longer one may be a token
		}
		words = append(words, "--username", user)
	}
	return failure.Command(words...)
}

// shortestURL returns as little of the request's URL as leads to the same login.
func (m match) shortestURL() string {
	path := m.Target.Path
	for n := len(m.Rule.Pattern.Segments); n < len(path); n++ {
		shorter := m
		shorter.Target.Path, shorter.ask.Address.Path = path[:n], strings.Join(path[:n], "/")
		shorter.ask.Offered.Password = credential.Secret{}
		if shorter.cachedLogin().Password.Equal(m.cachedLogin().Password) {
			path = path[:n]
		}
	}
	return strings.Join(append([]string{m.Target.Origin()}, path...), "/")
}

// cachedSecret returns the first of the rule's secrets that is in the cache.
func (m match) cachedSecret() (call, credential.Fields, bool) {
	for _, c := range m.calls() {
		if held, ok := m.cached(c); ok {
			return c, held.Reply.Data, true
		}
	}
	return call{}, nil, false
}

// cachedLogin returns the zero Credential if the cache has none for the request.
func (m match) cachedLogin() credential.Credential {
	c, data, ok := m.cachedSecret()
	if !ok {
		return credential.Credential{}
	}
	result, _ := m.read(c, data)
	return result.Credential
}

// replaceCommand returns the command that replaces m's login, or "" if that is minted.
// It names the client unless `credd set` is sure to reach that login by itself.
func (s *snapshot) replaceCommand(m match) string {
	isMinted := func(c call) bool { held, _ := m.cached(c); return held.Reply.Minted }
	if m.Rule.Params != nil || m.Rule.Exchange != "" || slices.ContainsFunc(m.calls(), isMinted) {
		return ""
	}
	anyClient := m.ask
	anyClient.Client, anyClient.Offered = "", credential.Credential{}
	anyClient.Address = credential.ParseAddress(m.shortestURL())
	first := s.match(anyClient)
	if first.Rule == nil || first.Client == m.Client {
		return m.setCommand(false)
	}
	own, firsts := m.cachedLogin().Password, first.cachedLogin().Password
	isReached := own.Equal(firsts) && (own.IsSet() || first.Rule == m.Rule)
	return m.setCommand(!isReached)
}
