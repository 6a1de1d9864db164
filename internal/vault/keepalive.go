package vault

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"credd/internal/clock"
)

const upkeepTimeout = 8 * time.Second

// keepAlive renews tokens as they fall due, and sleeps in between. Once the
// current token has ended, logging in is left to the next request, so that idle
// daemons do not hammer a Vault that is down.
func (c *Client) keepAlive() {
	if c.api != nil && c.settings.Auth.Method != Token {
		ctx, cancel := context.WithTimeout(context.Background(), upkeepTimeout)
		_, _ = c.token(ctx) // logged, and shown by Status
		cancel()
	}
	var retry clock.Backoff
	for {
		due, wait := c.due()
		if len(due) == 0 {
			retry = clock.Backoff{}
		} else if wait = retry.Left(time.Now()); wait <= 0 {
			retry.Fail(time.Now(), firstRetry, longestRetry) // reset above if this works
			c.upkeep(due)
			continue
		}
		select {
		case <-time.After(wait):
		case <-c.wake:
		case <-c.stop:
			return
		}
	}
}

func (c *Client) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// due returns the tokens that are needed and have half their ttl or less left,
// and how long it is until another will have.
func (c *Client) due() (due []*token, next time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prune()
	next = math.MaxInt64
	for _, t := range c.tokens {
		left := t.left()
		needed := c.isLogin(t) || t.renewable && c.neededFor(t) > left
		switch {
		case !needed || left <= 0 || t.ends.IsZero():
		case left <= t.ttl/2:
			due = append(due, t)
		default:
			next = min(next, left-t.ttl/2)
		}
	}
	return due, next
}

// isLogin reports whether t must be kept or replaced. The caller holds mu.
func (c *Client) isLogin(t *token) bool { return t == c.current && t.own && !c.retired }

func (c *Client) upkeep(due []*token) {
	ctx, cancel := context.WithTimeout(context.Background(), upkeepTimeout)
	defer cancel()
	done, err := c.takeTurn(ctx)
	if err != nil {
		return
	}
	defer done()
	for _, t := range due {
		c.mu.Lock()
		isLogin := c.isLogin(t)
		c.mu.Unlock()
		// A token that fails stays due, and is tried again.
		if isLogin {
			_, _ = c.refresh(ctx)
		} else {
			_ = c.renew(ctx, t, 0)
		}
	}
}

// prune forgets what has ended. The caller holds mu.
func (c *Client) prune() {
	maps.DeleteFunc(c.leases, func(_ string, l *lease) bool { return l.left() <= 0 })
	c.tokens = slices.DeleteFunc(c.tokens, func(t *token) bool { return t.own && t.left() <= 0 })
}

// Close revokes, for as long as ctx allows, the tokens that the client logged
// in for and the leases that it may. It never revokes a given token.
func (c *Client) Close(ctx context.Context) {
	c.Retire()
	close(c.stop)
	// A login in flight would leave a token behind. The turn is not given back.
	waiting, cancel := context.WithTimeout(ctx, time.Second)
	_, _ = c.takeTurn(waiting)
	cancel()

	c.mu.Lock()
	c.prune()
	tokens, leases := slices.Clone(c.tokens), maps.Clone(c.leases)
	c.mu.Unlock()
	var calls errgroup.Group
	for _, t := range tokens {
		calls.Go(func() error { return c.revoke(ctx, t, leases) })
	}
	if err := calls.Wait(); err != nil {
		c.log.Warn("not everything was revoked; the rest will lapse", "error", err)
	}
}

func (c *Client) revoke(ctx context.Context, t *token, leases map[string]*lease) error {
	revoke := func(path string) error {
		_, err := c.call(ctx, request{operation: "revoke", path: path, body: []byte("{}"), token: t.secret, mayBeBare: true})
		return err
	}
	if t.own && revoke("auth/token/revoke-self") == nil {
		return nil // its leases go with it
	}
	var calls errgroup.Group
	calls.SetLimit(16)
	for id, l := range leases {
		if l.token == t {
			// With the id in the path, a policy can allow just these leases.
			calls.Go(func() error { return revoke("sys/leases/revoke/" + id) })
		}
	}
	return calls.Wait()
}
