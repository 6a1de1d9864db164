package broker

import (
	"context"
	"time"

	"credd/internal/cache"
	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/exchange"
	"credd/internal/shape"
)

// An exchange gives up this long before its request does. The request would
// otherwise blame Vault for a silence of AWS's.
const timeToReport = 250 * time.Millisecond

// exchange trades the AWS keys that c gave for a registry login.
//
// Every request has been through the cache for the keys first, and the login is
// cached under their ID. So it goes when they are denied, flushed or replaced,
// and a failed exchange is tried again with no second mint.
func (s *session) exchange(
	ctx context.Context, c call, keys cache.Answer, endpoint exchange.Endpoint, p cache.Policy,
) (cache.Answer, error) {
	deadline, _ := ctx.Deadline() // Every request has one.
	source := exchangeSource{c, keys.Reply, endpoint, deadline.Add(-timeToReport)}
	login, err := s.cache.Get(ctx, exchangeKey(c, keys.ID, endpoint), p, source)
	// The lease of the keys may have been cut short since the exchange.
	ends := keys.Reply.Ends
	if !ends.IsZero() && ends.Before(login.Reply.Ends) {
		login.Reply.Ends = ends
	}
	login.FreshFor = min(login.FreshFor, keys.FreshFor)
	if login.Origin == cache.Cached {
		login.Origin = keys.Origin
	}
	return login, err
}

func exchangeKey(c call, parent string, endpoint exchange.Endpoint) cache.Key {
	return cache.Key{Path: c.key.Path, Exchange: endpoint.String(), Parent: parent}
}

type exchangeSource struct {
	call     call
	keys     credential.Reply
	endpoint exchange.Endpoint
	deadline time.Time
}

func (s exchangeSource) Fetch(ctx context.Context) (credential.Reply, error) {
	keys, err := shape.AWSKeys(s.keys.Data)
	if err != nil {
		return credential.Reply{}, s.call.locate(err)
	}
	keys.Expires = s.keys.Ends
	ctx, cancel := context.WithDeadline(ctx, s.deadline)
	defer cancel()
	login, err := s.endpoint.Login(ctx, keys)
	data := credential.Fields{
		"username": jsondoc.Quote(credential.NewSecret(login.Username)),
		"password": jsondoc.Quote(login.Password),
	}
	return credential.Reply{Data: data, Minted: true, Ends: login.Expires}, err
}

// Confirm has nobody to ask: the keys are confirmed in their own entry.
func (exchangeSource) Confirm(_ context.Context, reply credential.Reply, _ bool) (time.Time, error) {
	return reply.Ends, nil
}

func (exchangeSource) Dead(string) bool { return false }
