package vault

import (
	"context"
	"slices"
	"time"

	"credd/internal/clock"
	"credd/internal/failure"
)

const upkeepTimeout = 8 * time.Second

// keepAlive renews tokens as they fall due, and sleeps in between. Once the
// current token has ended, logging in is left to the next request, so that idle
// daemons do not hammer a Vault that is down.
func (k *tokens) keepAlive(ctx context.Context) {
	var retry clock.Backoff
	for {
		due, wait := k.due()
		if len(due) == 0 {
			retry = clock.Backoff{}
		} else {
			wait = retry.Left(k.api.Now())
		}
		if wait <= 0 && ctx.Err() == nil {
			retry.FailWithJitter(k.api.Now(), firstRetry, longestRetry) // reset above if this works
			k.upkeep(ctx, due)
			continue
		}
		select {
		case <-time.After(wait):
		case <-k.wake:
		case <-ctx.Done():
			return
		}
	}
}

func (k *tokens) nudge() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// alive returns the tokens that may not have ended, and forgets the rest.
func (k *tokens) alive() []*token {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.api.Now()
	ended := func(t *token) bool { return t.mostLeft(now) <= 0 }
	// The owner of a given token may renew it, which credd learns only later.
	k.all = slices.DeleteFunc(k.all, func(t *token) bool { return t != k.current && ended(t) })
	return slices.DeleteFunc(slices.Clone(k.all), ended)
}

// isKept reports whether t is the one that new calls depend on credd to keep alive.
func (k *tokens) isKept(t *token) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return t == k.current && t.origin != given && !k.retired
}

// due returns the tokens that need upkeep, and how long it is until another will.
func (k *tokens) due() (due []*token, next time.Duration) {
	next = forever
	for _, t := range k.alive() {
		if wait := k.untilDue(t); wait <= 0 {
			due = append(due, t)
		} else {
			next = min(next, wait)
		}
	}
	return due, next
}

// untilDue returns the time until a token that is needed must be looked up, or has
// half its ttl left.
func (k *tokens) untilDue(t *token) time.Duration {
	f, now, kept := t.known(), k.api.Now(), k.isKept(t)
	left, leasesLeft := f.left(now), clock.Left(now, f.leasesEnd)
	switch {
	case !f.described && (kept || f.shared || leasesLeft > 0):
		return f.rebuffs.Left(now)
	case f.ends.IsZero():
		return forever
	case kept && t.origin == loggedIn && left > 0:
		return left - f.ttl/2 // if it is not renewed, a login replaces it
	case f.renewable && (kept || f.shared || leasesLeft > left):
		return max(left-f.ttl/2, f.rebuffs.Left(now))
	}
	return forever
}

// upkeep reports no error: a token whose call fails stays due. Each call has its
// own time, so that a slow renewal does not cut off the login that follows it.
func (k *tokens) upkeep(ctx context.Context, due []*token) {
	defer failure.LogPanic(k.api.Log)
	done, err := k.takeTurn(ctx)
	if err != nil {
		return
	}
	defer done()
	for _, t := range due {
		switch {
		case !t.known().described:
			bounded, cancel := context.WithTimeout(ctx, upkeepTimeout)
			_ = k.describe(bounded, t)
			cancel()
		case k.isKept(t) && t.left(k.api.Now()) > 0:
			_, _ = k.refresh(ctx)
		default:
			_ = k.renew(ctx, t, 0)
		}
	}
}

// renew asks that t live for its ttl, for as long as its leases, and for
// atLeast. The caller holds the turn.
func (k *tokens) renew(ctx context.Context, t *token, atLeast time.Duration) error {
	known, now := t.known(), k.api.Now()
	if !known.renewable || !known.rebuffs.Ready(now) {
		return nil
	}
	// An increment counts from now, so too small a one would cut t short.
	increment := max(atLeast, known.ttl, known.left(now), clock.Left(now, known.leasesEnd))
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	t.update(func(f *facts) { f.beginRenewal(increment) })
	resp, err := k.api.Call(ctx, renewSelf(increment).as(t.secret))
	if err == nil && resp.Auth == nil {
		err = lostReply{k.api.notVault()}
	}
	t.update(func(f *facts) {
		now := k.api.Now()
		f.endRenewal(now, err)
		switch {
		case err == nil:
			granted := fromSeconds(resp.Auth.LeaseDuration)
			f.grant(resp.sent, now, granted)
			f.renewable, f.rebuffs = granted >= f.ttl && granted > 0, clock.Backoff{}
		case saysDead(err):
			f.renewable, f.refused = false, now
		case rejectedAs(err, "not renewable", "cannot be renewed", "past the max TTL"):
			f.renewable = false
		case !failure.Outage.Is(err):
			f.rebuff(now)
		}
	})
	if err == nil && t == k.latest() && t.known().renewable {
		_ = k.setLoginErr(nil) // no login is needed after all
	}
	return err
}

// outlive renews t now if it would end before its leases.
func (k *tokens) outlive(ctx context.Context, t *token) {
	defer k.nudge()
	tooShort := func() bool {
		f, now := t.known(), k.api.Now()
		return f.left(now) < clock.Left(now, f.leasesEnd)
	}
	if !tooShort() {
		return
	}
	done, err := k.takeTurn(ctx)
	if err != nil {
		return
	}
	defer done()
	if tooShort() {
		_ = k.renew(ctx, t, 0) // if that fails, the leases end sooner
	}
}
