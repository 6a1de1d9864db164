package vault

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Leftovers are what Close could not revoke.
type Leftovers struct {
	Tokens int
	Leases int       // with those that a lost reply may have held
	Until  time.Time // when the last of them lapses
}

// Add returns the leftovers of both.
func (l Leftovers) Add(other Leftovers) Leftovers {
	if other.Until.After(l.Until) {
		l.Until = other.Until
	}
	return Leftovers{l.Tokens + other.Tokens, l.Leases + other.Leases, l.Until}
}

// Retire stops the client from keeping a token for new calls. Its leases live
// on, since someone may still be using them.
func (c *Client) Retire() {
	c.tokens.mu.Lock()
	defer c.tokens.mu.Unlock()
	c.tokens.retired = true
}

// AwaitIdle returns when Close would cut nobody short, or when ctx is done.
func (c *Client) AwaitIdle(ctx context.Context) {
	const longestWait = time.Hour // a token may end early, and timers do not count sleep
	for ctx.Err() == nil {
		live, minting, changed := c.leases.state()
		var wait time.Duration
		for _, l := range live {
			wait = max(wait, l.mostLeft(c.api.Now()))
		}
		for _, t := range c.tokens.alive() {
			if t.known().shared {
				wait = max(wait, t.mostLeft(c.api.Now()))
			}
		}
		if minting > 0 {
			wait = forever
		}
		if wait <= 0 {
			return
		}
		select {
		case <-time.After(min(wait, longestWait)):
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Close revokes, for as long as ctx allows, the tokens that are credd's own and
// the leases that policy lets it. It never revokes a given token.
func (c *Client) Close(ctx context.Context) Leftovers {
	c.stop()
	// A login or a mint that is under way adds to what must be revoked. It gets
	// part of the time, while the rest is revoked already.
	var first sync.WaitGroup
	first.Go(func() { c.revokeAll(ctx, true) })
	loggingIn := !c.awaitCalls(ctx)
	first.Wait()
	c.revokeAll(ctx, true)
	left := c.leftovers()
	if loggingIn && c.tokens.auth.Login != nil {
		left.Tokens++
	}
	return left
}

// CloseKeepingLeases is Close for a caller that has handed its secrets on. It
// revokes only the tokens that no lease depends on.
func (c *Client) CloseKeepingLeases(ctx context.Context) {
	c.stop()
	c.awaitCalls(ctx)
	c.revokeAll(ctx, false)
}

func (c *Client) stop() {
	c.tokens.mu.Lock()
	c.tokens.closed = true
	c.tokens.mu.Unlock()
	c.leases.change(func() { c.leases.closed = true })
	c.end()
}

// awaitCalls waits a while for mints and logins, and reports whether no login is
// under way any more.
func (c *Client) awaitCalls(ctx context.Context) bool {
	const patience = 1500 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done, err := c.tokens.takeTurn(ctx)
	if err != nil {
		return false
	}
	done()
	for {
		_, minting, changed := c.leases.state()
		if minting == 0 {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return true
		}
	}
}

func (c *Client) revokeAll(ctx context.Context, withLeases bool) {
	live, _, _ := c.leases.state()
	var calls sync.WaitGroup
	for _, t := range c.tokens.alive() {
		its := slices.DeleteFunc(slices.Clone(live), func(l lease) bool { return l.token != t })
		if withLeases || len(its) == 0 {
			calls.Go(func() { c.revoke(ctx, t, its) })
		}
	}
	calls.Wait()
}

func (c *Client) revoke(ctx context.Context, t *token, leases []lease) {
	revoke := func(r Request) (gone bool) {
		_, err := c.api.callNow(ctx, r.as(t.secret))
		t.update(func(f *facts) {
			f.revoked = f.revoked || saysDead(err)
			f.batch = f.batch || rejectedAs(err, "batch tokens cannot be revoked")
		})
		return err == nil
	}
	if t.revocable() && revoke(revokeSelf) {
		t.update(func(f *facts) { f.revoked = true }) // its leases go with it
		return
	}
	var calls sync.WaitGroup
	for _, l := range leases {
		calls.Go(func() {
			if revoke(revokeLease(l.namespace, l.id)) {
				c.leases.remove(l.id)
			}
		})
	}
	calls.Wait()
}

// revocable reports whether credd is to revoke t. A batch token is made to lapse.
func (t *token) revocable() bool { return t.own && !t.known().batch }

func (c *Client) leftovers() Leftovers {
	const longestLease = 768 * time.Hour // Vault's default
	now := c.api.Now()
	live, _, _ := c.leases.state()
	var left Leftovers
	for _, l := range live {
		left = left.Add(Leftovers{Leases: 1, Until: now.Add(l.mostLeft(now))})
	}
	for _, t := range c.tokens.alive() {
		one := Leftovers{Leases: t.known().openMints, Until: now.Add(min(t.mostLeft(now), longestLease))}
		if t.revocable() {
			one.Tokens = 1
		}
		if one.Tokens+one.Leases > 0 {
			left = left.Add(one)
		}
	}
	return left
}
