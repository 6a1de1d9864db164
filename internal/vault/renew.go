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

// alive returns the tokens that have not ended, and forgets the rest.
func (k *tokens) alive() []*token {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.api.Now()
	// The owner of a given token may renew it, which credd learns only later.
	k.all = slices.DeleteFunc(k.all, func(t *token) bool { return t != k.current && t.left(now) <= 0 })
	return slices.DeleteFunc(slices.Clone(k.all), func(t *token) bool { return t.left(now) <= 0 })
}

// isKept reports whether t is the one that new calls depend on credd to keep alive.
func (k *tokens) isKept(t *token) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return t == k.current && t.origin != given && !k.retired
}

// due returns the tokens that are needed and have half their ttl or less left,
// and how long it is until another will have.
func (k *tokens) due() (due []*token, next time.Duration) {
	next = forever
	for _, t := range k.alive() {
		f, now := t.known(), k.api.Now()
		left, kept := f.left(now), k.isKept(t)
		needed := kept || f.shared || clock.Left(now, f.leasesEnd) > left
		canExtend := f.renewable || kept && t.origin == loggedIn
		switch {
		case needed && !f.described:
			due = append(due, t)
		case !needed || !canExtend || f.ends.IsZero():
		case left <= f.ttl/2:
			due = append(due, t)
		default:
			next = min(next, left-f.ttl/2)
		}
	}
	return due, next
}

// upkeep reports no error: a token whose call fails stays due.
func (k *tokens) upkeep(ctx context.Context, due []*token) {
	defer failure.LogPanic(k.api.Log)
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	done, err := k.takeTurn(ctx)
	if err != nil {
		return
	}
	defer done()
	for _, t := range due {
		switch {
		case !t.known().described:
			_ = k.describe(ctx, t)
		case k.isKept(t):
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
	if !known.renewable {
		return nil
	}
	// An increment counts from now, so too small a one would cut t short.
	increment := max(atLeast, known.ttl, known.left(now), clock.Left(now, known.leasesEnd))
	resp, err := k.api.Call(ctx, renewSelf(increment).as(t.secret))
	if err == nil && resp.Auth == nil {
		err = k.api.notVault()
	}
	t.update(func(f *facts) {
		switch {
		case err == nil:
			granted := fromSeconds(resp.Auth.LeaseDuration)
			f.ends, f.renewable = resp.sent.Add(granted), granted >= f.ttl && granted > 0
		case saysDead(err):
			f.renewable, f.refused = false, k.api.Now()
		case !failure.Outage.Is(err):
			f.renewable = false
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
