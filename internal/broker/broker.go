// Package broker is the product: it takes a request to a rule, the rule through
// the cache to Vault, and Vault's reply to a credential.
package broker

import (
	"context"
	"fmt"
	"time"

	"credd/internal/cache"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/shape"
	"credd/internal/wire"
)

// RequestTimeout bounds the work of one request.
const RequestTimeout = cache.CallTimeout

// Remembered is the origin of a login that its caller stored.
const Remembered cache.Origin = "memory"

// An Ask is a request and the caller who made it.
type Ask struct {
	wire.Request
	UID uint32
}

// A Trace says what became of a request. It holds nothing but normal forms, so
// it is safe to log.
type Trace struct {
	Client  credential.Client
	Host    string // or a block's name; empty if the request named no valid one
	Target  credential.Target
	Rule    *rule.Rule
	Path    string // the last Vault path that was tried
	Version int    // of the secret there, in KV version 2
	Origin  cache.Origin
	// Declined is set by a Store that leaves the login to the client's own store, even
	// if it has failed.
	Declined bool
	// Refused is set by an Erase of the login that git was last given.
	Refused *wire.RefusalReport
}

// An Answer is a credential, if Found, and how it was come by.
type Answer struct {
	Trace
	shape.Result
	Data    credential.Fields // all that Vault gave
	ValueID string            // set if Vault may have something newer
	KeepFor time.Duration
	Mints   bool // only from Peek: it went no further, since that would mint

	session *session
	call    call
	id      string // of the cached value
	lease   string
}

// NoteCaller is told the VAULT_ADDR of the daemon's own user, before their request.
// That says which Vault the token of their last `vault login` is for.
func (b *Broker) NoteCaller(address string) { b.current.Load().sessions[""].vault.NoteCaller(address) }

// Get answers a request for a credential.
func (b *Broker) Get(ctx context.Context, ask Ask) (Answer, error) {
	if ask.Rejected != "" {
		isRejected := func(s cache.Snapshot, _ call) bool { return s.ID == ask.Rejected }
		b.refuse(b.current.Load().match(ask), isRejected)
	}
	return onSnapshot(ctx, b, func(ctx context.Context, s *snapshot) (Answer, error) {
		m := s.match(ask)
		if m.Rule == nil {
			return b.recall(m)
		}
		answer, err := m.resolve(ctx, m.policy(), mayMint)
		if err == nil && b.refusals.isLooping(ask, answer.id) {
			return Answer{Trace: answer.Trace}, s.stillRefused(m, answer)
		}
		if err == nil && !answer.Found {
			answer = b.orRemembered(m, answer)
		}
		return answer, err
	})
}

// Peek is Get, but it stops where that would mint, and under a rule it gives only
// what Vault has.
func (b *Broker) Peek(ctx context.Context, ask Ask) (Answer, error) {
	return onSnapshot(ctx, b, func(ctx context.Context, s *snapshot) (Answer, error) {
		m := s.match(ask)
		if m.Rule == nil {
			return b.recall(m)
		}
		return m.resolve(ctx, m.policy(), noMinting)
	})
}

// minting says whether a request may make a new secret.
type minting bool

const mayMint, noMinting minting = true, false

// resolve answers from the first of the rule's paths that exists.
func (m match) resolve(ctx context.Context, policy cache.Policy, minting minting) (Answer, error) {
	// An earlier path's absence is part of a later path's answer, and is believed
	// for as long. Without such an answer, someone may be about to write it.
	policy.KeepAbsent = len(m.Rule.Paths) > 1
	answer, err := m.firstPresent(ctx, policy, minting)
	if failure.Absent.Is(err) && policy.KeepAbsent && !policy.Recheck {
		policy.KeepAbsent, policy.Impatient = false, answer.Origin == cache.Stale
		answer, err = m.firstPresent(ctx, policy, minting)
	}
	switch {
	case err == nil, failure.Absent.Is(err) && !m.Rule.Fixed():
		return answer, nil
	default:
		return answer, m.locate(err)
	}
}

func (m match) firstPresent(
	ctx context.Context, policy cache.Policy, minting minting,
) (answer Answer, missing error) {
	for _, c := range m.calls() {
		var err error
		answer, err = m.answerFrom(ctx, c, policy, minting)
		if !failure.Absent.Is(err) {
			return answer, err
		}
		if missing != nil {
			err = fmt.Errorf("%w; %w", missing, err)
		}
		missing, policy.Impatient = err, answer.Origin == cache.Stale
	}
	return answer, missing
}

// answerFrom takes one path through the cache, and any exchange, to a credential.
func (m match) answerFrom(ctx context.Context, c call, policy cache.Policy, minting minting) (Answer, error) {
	answer := Answer{Trace: m.Trace, session: m.session, call: c}
	answer.Path = c.key.Path
	endpoint, err := m.endpoint()
	if err == nil && minting == noMinting {
		answer.Mints, err = m.session.mints(ctx, c)
	}
	if err != nil || answer.Mints {
		return answer, err
	}

	cached, err := m.session.fetch(ctx, c, policy)
	answer.Origin, answer.Version = cached.Origin, cached.Reply.Version
	answer.Data, answer.lease = cached.Reply.Data, cached.Reply.Lease
	if err == nil && endpoint != nil && minting == noMinting {
		_, err = shape.AWSKeys(answer.Data)
		answer.Mints = true
		return answer, c.locate(err)
	}
	if err == nil && endpoint != nil {
		cached, err = m.session.exchange(ctx, c, cached, *endpoint, policy)
		answer.Origin = cached.Origin
	}
	if err != nil {
		return answer, err
	}

	answer.Result, err = m.read(c, cached.Reply.Data)
	answer.Credential.Expires, answer.KeepFor, answer.id = cached.Reply.Ends, cached.FreshFor, cached.ID
	if cached.Origin == cache.Cached {
		answer.ValueID = cached.ID
	}
	return answer, err
}
