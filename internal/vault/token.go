package vault

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"credd/internal/clock"
	"credd/internal/credential"
	"credd/internal/failure"
)

const forever = time.Duration(math.MaxInt64)

// An origin says how credd came by a token.
type origin int

const (
	loggedIn origin = iota
	given
	handed
)

// A token is one Vault token. The package comment describes its states.
type token struct {
	secret credential.Secret
	origin origin
	own    bool // credd may revoke it
	born   time.Time

	mu    sync.Mutex
	facts facts
}

// facts are what is known of a token.
type facts struct {
	described bool          // Vault has given the next four
	term                    // zero for no end, or none that is known
	ttl       time.Duration // what a renewal normally grants
	renewable bool          // false too once it has reached its maximum life
	limited   bool          // by num_uses, so every call spends some of it

	refused time.Time // when Vault called it invalid
	doubted time.Time // when Vault last refused it everything, and did not say why
	revoked bool
	batch   bool          // Vault has said that it cannot be revoked
	rebuffs clock.Backoff // of look-ups and renewals that Vault refused

	leasesEnd time.Time // of the last of its leases
	shared    bool      // another program has it, for as long as credd runs
	openMints int       // calls that may have made a lease whose id has not arrived
}

func (t *token) known() facts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.facts
}

func (t *token) update(change func(*facts)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.facts)
}

func (t *token) left(now time.Time) time.Duration { return t.known().left(now) }

func (f facts) left(now time.Time) time.Duration {
	switch {
	case f.revoked || !f.refused.IsZero():
		return 0
	case f.ends.IsZero():
		return forever
	}
	return clock.Left(now, f.ends)
}

func (t *token) mostLeft(now time.Time) time.Duration {
	f := t.known()
	if f.revoked || !f.refused.IsZero() || f.ends.IsZero() {
		return f.left(now)
	}
	return f.mostLeft(now)
}

// rebuff puts off the next look-up or renewal. No refusal is final, since it may
// be about where the call came from, or not be Vault's at all.
func (f *facts) rebuff(now time.Time) {
	const firstPause, longestPause = time.Second, 10 * time.Minute
	f.rebuffs.Fail(now, firstPause, min(max(f.left(now).Abs()/4, firstPause), longestPause))
}

// tokens keeps those of one Client.
type tokens struct {
	api  *API
	auth Auth
	wake chan struct{} // tells keepAlive that a token has changed

	// turn is held across each login, renewal and reading of a given token. It
	// guards the next group.
	turn         chan struct{}
	lastRead     reading
	lastIdentity credential.Secret
	lastFailure  error // what retry is waiting out
	retry        clock.Backoff

	mu       sync.Mutex
	current  *token
	all      []*token // that may be alive
	loginErr error
	retired  bool // the current token is no longer kept for its own sake
	closed   bool
}

func newTokens(api *API, auth Auth) *tokens {
	k := &tokens{api: api, auth: auth, wake: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
	if h := auth.Handed; h.Token.IsSet() {
		k.adopt(&token{secret: h.Token, origin: handed, own: h.Own, born: api.Now()})
	}
	return k
}

// takeTurn waits for any other login or renewal. The caller must call done.
func (k *tokens) takeTurn(ctx context.Context) (done func(), err error) {
	select {
	case k.turn <- struct{}{}:
		return func() { <-k.turn }, nil
	case <-ctx.Done():
		return nil, atLogin(k.api.unreachable(ctx.Err()))
	}
}

// adopt makes t the current token.
func (k *tokens) adopt(t *token) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current, k.loginErr = t, nil
	k.all = append(k.all, t)
	k.nudge()
}

// setLoginErr records for Status why there is no good token, and returns that.
func (k *tokens) setLoginErr(err error) error {
	if err != nil {
		err = atLogin(err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.loginErr = err
	return err
}

// latest returns the current token, alive or not, or nil before the first.
func (k *tokens) latest() *token {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

// currentWith returns the current token if it has more than this share of its
// ttl left.
func (k *tokens) currentWith(share float64) *token {
	t := k.latest()
	if t == nil {
		return nil
	}
	if f := t.known(); f.left(k.api.Now()) <= time.Duration(share*float64(f.ttl)) {
		return nil
	}
	return t
}

// get returns a token that is good for a call.
func (k *tokens) get(ctx context.Context) (*token, error) {
	if k.api.address == "" {
		return nil, atLogin(errNoAddress)
	}
	if k.auth.Login == nil && !k.auth.Handed.Token.IsSet() {
		return k.readGiven(ctx)
	}
	// A token is renewed at half its life, so less than a quarter is left only
	// after a sleep or an outage.
	if t := k.currentWith(0.25); t != nil {
		return t, nil
	}
	done, err := k.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	return k.refresh(ctx)
}

// refresh renews or replaces the current token if half its ttl is gone. The
// caller holds the turn.
func (k *tokens) refresh(ctx context.Context) (*token, error) {
	old := k.latest()
	var err error
	if old != nil && k.currentWith(0.5) == nil && old.mostLeft(k.api.Now()) > 0 {
		err = k.renew(ctx, old, 0)
	}
	if t := k.currentWith(0.5); t != nil {
		return t, nil
	}
	if now := k.api.Now(); k.auth.Login == nil && old.known().renewable && old.left(now) <= 0 && old.mostLeft(now) > 0 {
		// Only a renewal can tell whether this handed token is still alive.
		if failure.Outage.Is(err) {
			return nil, atLogin(err)
		}
		return nil, k.doubtfulGiven()
	}
	// Even a 500 may be about this token alone, so a login is still worth a try.
	return k.replaceOrKeep(ctx)
}

// replaceOrKeep logs in, or makes do with a current token that is still alive.
// The caller holds the turn.
func (k *tokens) replaceOrKeep(ctx context.Context) (*token, error) {
	err := ErrTokenChanged // a handed token cannot be replaced
	if k.auth.Login != nil {
		err = k.login(ctx)
	}
	if t := k.currentWith(0); t != nil {
		return t, nil
	}
	return nil, cmp.Or(err, atLogin(errBornExpired))
}

var errBornExpired = failure.Outage.Failf("the new Vault token had ended by the time it arrived").
	WithHint("try again, or lengthen the role's token_ttl")

// What a token should have left before it mints, since a lease dies with it.
const mintingLife = 10 * time.Minute

var errLimitedUses = failure.Fault.Failf("the Vault token has num_uses, so its leases would end without notice and credd mints nothing with it").
	WithHint("use a token or role without num_uses")

// forMinting returns a token whose end is known, and is not near if a login can help.
func (k *tokens) forMinting(ctx context.Context) (*token, error) {
	t, err := k.get(ctx)
	switch {
	case err != nil:
		return nil, err
	case t.origin != loggedIn:
		// Its owner may have renewed it. A 403 is left to the mint to explain.
		err = k.describe(ctx, t)
		if err != nil && !isForbidden(err) && !t.known().described {
			return nil, undescribed(err)
		}
	case t.left(k.api.Now()) < mintingLife && !t.known().limited:
		if t, err = k.lengthen(ctx); err != nil {
			return nil, err
		}
	}
	if t.known().limited {
		return nil, errLimitedUses
	}
	return t, nil
}

// undescribed explains a look-up that failed. Its status says nothing about the
// path that was to be minted at.
func undescribed(err error) error {
	if r, refused := errors.AsType[*Refusal](err); refused && r.failure == nil {
		return failure.Outage.Failf("Vault did not say when the token ends (%v)", r).
			WithHint("try again; `vault token lookup` makes the same call")
	}
	return explain(err, "reading", lookUpSelfPath)
}

// lengthen asks for mintingLife, and logs in again if the token is near its
// maximum life. Vault reveals that only by granting less than it was asked for.
func (k *tokens) lengthen(ctx context.Context) (*token, error) {
	done, err := k.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if t := k.currentWith(0); t != nil {
		if t.left(k.api.Now()) < mintingLife {
			_ = k.renew(ctx, t, mintingLife+time.Minute) // a failure shows in what is left
		}
		// A token with more left than it has used would gain little from a login.
		if now := k.api.Now(); t.left(now) > 0 && t.left(now) >= min(mintingLife, clock.Age(now, t.born)) {
			return t, nil
		}
	}
	return k.replaceOrKeep(ctx)
}
