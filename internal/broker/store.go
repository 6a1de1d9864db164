package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"credd/internal/cache"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/shape"
)

// errNotServed is for a login to a host for which its rule has no credential.
var errNotServed = errors.New("credd does not serve this host")

// Store takes a login that a client offers. Only `docker login` and `tofu
// login` are ever refused, declined or written to Vault: git offers whatever just worked.
func (b *Broker) Store(ctx context.Context, ask Ask) (Trace, error) {
	return onSnapshot(ctx, b, func(ctx context.Context, s *snapshot) (Trace, error) {
		m := s.match(ask)
		switch {
		case m.Rule == nil && s.config.Remember > 0:
			return m.Trace, b.remember(m, s.config.Remember)
		case m.Client.Traits().ReportsOutcome:
			b.accept(m)
			return m.Trace, nil
		case m.Rule != nil:
			if err := s.store(ctx, m); !errors.Is(err, errNotServed) {
				m.Declined = err != nil && b.mayGoToDisk(m, s.config.Remember)
				return m.Trace, err
			}
		}
		return b.storeUnserved(m, s.config.Remember)
	})
}

// storeUnserved keeps in memory, or declines, a login for a host that credd does not serve.
func (b *Broker) storeUnserved(m match, remember time.Duration) (Trace, error) {
	switch {
	case m.err != nil: // what is no host may hold a password, and a store would list it
		return m.Trace, m.err
	case !b.mayGoToDisk(m, remember):
		return m.Trace, b.remember(m, cmp.Or(remember, forever))
	}
	b.forget(m) // `credd run` may hold the login that this one replaces
	m.Declined = true
	return m.Trace, nil
}

// mayGoToDisk reports whether a login that Vault has not taken is left to the client's own store.
func (b *Broker) mayGoToDisk(m match, remember time.Duration) bool {
	given := b.given.Load()
	return remember == 0 && !b.keepsLogins.Load() && (given == nil || !given.Has(m.ask.Offered.Password))
}

func (s *snapshot) store(ctx context.Context, m match) error {
	if m.Rule.Writable {
		_, _ = m.resolve(ctx, m.recheck(), noMinting) // what is cached may have been deleted since
	}
	// `docker login` stores what it was just given. Writing that could undo a rotation.
	if m.wasServed() {
		return nil
	}
	if m.Rule.Writable {
		return m.locate(m.write(ctx))
	}
	answer, err := m.resolve(ctx, m.policy(), noMinting)
	switch {
	case err == nil && m.isOffered(answer.Result):
		return nil
	case err == nil && !answer.Found && !answer.Mints:
		return errNotServed
	case failure.Outage.Is(err), failure.Denial.Is(err):
		return fmt.Errorf("this login was not stored: %w", err)
	}
	refused := failure.Fault.Failf("its credential comes from Vault, so this login was not stored")
	otherwise := "give this host a rule of its own with `writable = true`"
	if m.Rule.CanBeWritable() && !answer.Mints && len(answer.Hosts) == 0 {
		otherwise = "add `writable = true` to the rule"
	}
	if replace := s.replaceCommand(m); replace != "" && !answer.Mints {
		return m.locate(refused.WithHint("replace the login at %s with `%s`, or %s", answer.Path, replace, otherwise))
	}
	return m.locate(refused.WithHint("change the secret at %s, or %s", answer.Path, otherwise))
}

// isOffered reports whether a client that was given this result would offer
// the request's login back.
func (m match) isOffered(given shape.Result) bool {
	c, offered, traits := given.Credential, m.ask.Offered, m.Client.Traits()
	switch {
	case !given.Found:
		return false
	case offered.Encoded.IsSet(): // a Basic or a Bearer header
		return offered.Encoded.Equal(c.Basic()) || offered.Encoded.Equal(c.Password)
	case c.Password.Len() == 0: // the user is the token, and git-lfs leaves out what is empty
		return offered.Username == c.Username && offered.Password.Len() == 0
	}
	// A client that names its own user may offer that name back.
	sameUser := offered.Username == c.Username || traits.SendsUsername || !traits.HasUsername
	return sameUser && offered.Password.Equal(c.Password)
}

// holdsOffered reports whether the request's login is the one in data.
func (m match) holdsOffered(c call, data credential.Fields) bool {
	result, err := m.read(c, data)
	return err == nil && m.isOffered(result)
}

// wasServed reports whether the request's login is the cached one, or the one before.
func (m match) wasServed() bool {
	return slices.ContainsFunc(m.calls(), func(c call) bool {
		held, ok := m.cached(c)
		return ok && (m.holdsOffered(c, held.Reply.Data) || m.holdsOffered(c, held.Previous))
	})
}

func (m match) write(ctx context.Context) error {
	if m.ask.Offered.Password.Len() == 0 {
		return failure.Fault.Failf("the login has no password, so it was not stored")
	}
	return m.update(ctx, func(data credential.Fields) (credential.Fields, error) {
		return m.Rule.Shape.Write(data, m.Client, m.ask.Offered)
	})
}

// update changes the secret at the rule's first path.
func (m match) update(ctx context.Context, change func(credential.Fields) (credential.Fields, error)) error {
	s, key := m.session, m.calls()[0].key
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	defer s.cache.Drop(key)
	return s.restartIfTokenChanged(s.vault.Update(ctx, key.Path, change))
}

// Erase acts on a client's word that a credential is bad or no longer wanted.
// It never changes Vault.
func (b *Broker) Erase(ask Ask) Trace {
	m := b.current.Load().match(ask)
	b.forget(m)
	switch {
	case m.Rule == nil:
	case m.Client.Traits().ReportsOutcome:
		// git tells every helper, so this may be an older value or another helper's.
		m.Refused = b.refuse(m, func(held cache.Snapshot, c call) bool { return m.holdsOffered(c, held.Reply.Data) })
	default:
		m.drop()
	}
	return m.Trace
}
