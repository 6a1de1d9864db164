package vault

import (
	"context"
	"net/http"
	"time"

	"credd/internal/clock"
	"credd/internal/failure"
)

const (
	lookUpSelfPath = "auth/token/lookup-self"
	// Any live token may list its mounts, whatever its policy.
	listMounts = "sys/internal/ui/mounts"
	// How long a bare 403 is not taken for the death of a new token. Otherwise
	// something that refuses all of sys/ would cause a login at each denial.
	presumedAlive = 10 * time.Second
)

// health is what a call has shown about its token.
type health int

const (
	alive health = iota
	doubtful
	dead
)

// call makes a request with a token from get, and once more after a new login
// if that token was dead. This is safe for a mint too: a 403 made nothing.
func (k *tokens) call(ctx context.Context, get func(context.Context) (*token, error), r Request) (*Response, *token, error) {
	for retried := false; ; retried = true {
		t, err := get(ctx)
		if err != nil {
			return nil, nil, err
		}
		resp, health, err := k.callAs(ctx, t, r)
		switch {
		case health == alive:
			return resp, t, err
		case t.origin == handed && health == dead:
			return nil, t, ErrTokenChanged
		case t.origin == given && health == dead:
			return nil, t, k.deadGiven()
		case t.origin != loggedIn:
			return nil, t, k.doubtfulGiven()
		case retried:
			return nil, t, err
		}
		if err := k.replace(ctx, t); err != nil {
			return nil, t, err
		}
	}
}

// callAs makes a request with t, and records it if t turns out to be dead or
// doubtful.
func (k *tokens) callAs(ctx context.Context, t *token, r Request) (*Response, health, error) {
	if clock.Age(k.api.Now(), t.known().doubted) < deadTokenMemory {
		return nil, doubtful, &Refusal{Status: http.StatusForbidden}
	}
	resp, err := k.api.Call(ctx, r.as(t.secret))
	health := k.diagnose(ctx, t, r, err)
	switch health {
	case dead:
		t.update(func(f *facts) { f.refused = k.api.Now() })
	case doubtful:
		t.update(func(f *facts) { f.doubted = k.api.Now() })
	case alive:
		if err == nil {
			k.trustAgain(t)
		}
	}
	return resp, health, err
}

// trustAgain takes up the upkeep of a token that was doubtful and has just worked.
func (k *tokens) trustAgain(t *token) {
	if t.known().doubted.IsZero() {
		return
	}
	t.update(func(f *facts) { f.doubted, f.rebuffs = time.Time{}, clock.Backoff{} })
	if t == k.latest() {
		_ = k.setLoginErr(nil)
	}
	k.nudge()
}

// rejectedAs reports whether err is a 400 that gives one of these reasons. Without
// one, a 400 proves nothing: a gateway sends those too.
func rejectedAs(err error, reasons ...string) bool {
	r, rejected := refusedWith(err, http.StatusBadRequest)
	return rejected && r.Mentions(reasons...)
}

// diagnose tells a denied path from a dead token, which OpenBao and Vault before
// 1.17 refuse in the same words.
func (k *tokens) diagnose(ctx context.Context, t *token, r Request, err error) health {
	isNew := t.origin == loggedIn && clock.Age(k.api.Now(), t.born) < presumedAlive
	probes := []Request{lookUpSelf, Read(lookUpSelf.Operation, listMounts, "")}
	if r.Operation == lookUpSelf.Operation {
		probes = probes[1:]
	}
	for _, probe := range probes {
		if isForbidden(err) && !saysDead(err) && !isNew {
			_, err = k.api.Call(ctx, probe.as(t.secret))
		}
	}
	switch {
	case saysDead(err):
		return dead
	case isForbidden(err) && !isNew:
		return doubtful
	}
	return alive
}

// replace logs in, unless another call has replaced t already.
func (k *tokens) replace(ctx context.Context, t *token) error {
	done, err := k.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	if k.latest() != t {
		return nil
	}
	return k.login(ctx)
}

// describe asks Vault about a token that credd did not log in for. It never asks
// twice about one with num_uses.
func (k *tokens) describe(ctx context.Context, t *token) error {
	if t.known().limited {
		return nil
	}
	resp, _, err := k.callAs(ctx, t, lookUpSelf)
	if err == nil {
		return k.learn(t, resp)
	}
	if !failure.Outage.Is(err) {
		t.update(func(f *facts) { f.rebuff(k.api.Now()) })
	}
	return err
}

func (k *tokens) learn(t *token, lookup *Response) error {
	data, err := Decode[struct {
		TTL         int     `json:"ttl"`
		CreationTTL int     `json:"creation_ttl"`
		ExpireTime  *string `json:"expire_time"`
		Renewable   bool    `json:"renewable"`
		NumUses     int     `json:"num_uses"`
	}](k.api, lookup)
	if err != nil || t.origin == loggedIn {
		return err
	}
	t.update(func(f *facts) {
		if !f.described {
			f.rebuffs = clock.Backoff{}
		}
		f.described, f.limited = true, data.NumUses != 0
		if data.ExpireTime != nil {
			left := fromSeconds(data.TTL)
			f.ttl, f.ends, f.renewable = fromSeconds(data.CreationTTL), lookup.sent.Add(left), data.Renewable
			f.mayLastUntil(k.api.Now().Add(left + rounding))
		}
	})
	k.nudge()
	return nil
}

// CheckLogin reports whether Vault accepts credd's token, logging in if need be.
func (c *Client) CheckLogin(ctx context.Context) error {
	k := c.tokens
	if t := k.latest(); t != nil && t.known().limited {
		_, err := k.get(ctx) // asking would spend a use
		return err
	}
	resp, t, err := k.call(ctx, k.get, lookUpSelf)
	switch {
	case isForbidden(err) && !saysDead(err):
		return nil // it is alive, and lacks the default policy
	case err != nil:
		return explain(err, "reading", lookUpSelfPath)
	}
	return k.learn(t, resp)
}
