package vault

import (
	"context"
	"errors"
	"net/http"
	"time"

	"credd/internal/failure"
)

// Lockout is how long five failed logins lock an AppRole, for all who share it.
// Vault also forgets the failures after this long.
const Lockout = 15 * time.Minute

// maxUnanswered leaves two of those five tries to a person.
const maxUnanswered = 3

// A LockoutGuard keeps logins whose replies are lost from locking a role: for
// all that credd knows, Vault refused each of them. A nil guard does nothing.
type LockoutGuard struct {
	unanswered int // since the last login that worked
}

// check makes sure that Vault's replies to a login arrive before another is risked,
// so that an outage uses up one try at most. It sends a login that names no role,
// and so counts against none.
func (g *LockoutGuard) check(ctx context.Context, api *API, path string) error {
	if g == nil || g.unanswered == 0 {
		return nil
	}
	_, err := api.callNow(ctx, Write[string]("login", path, nil))
	if r, refused := errors.AsType[*Refusal](err); err == nil || refused && !wentUnanswered(err) && !r.turnedAway() {
		return nil
	}
	return failure.From(err) // flattened, since it is no verdict on the role
}

// record notes the outcome of a login, and reports whether that was the last try.
func (g *LockoutGuard) record(err error) (exhausted bool) {
	switch {
	case g == nil:
	case err == nil:
		g.unanswered = 0
	case wentUnanswered(err):
		g.unanswered = (g.unanswered + 1) % maxUnanswered
		return g.unanswered == 0
	}
	return false
}

// wentUnanswered reports whether a call was sent and Vault's reply was lost. A
// gateway may say so with any status of its own.
func wentUnanswered(err error) bool {
	r, refused := errors.AsType[*Refusal](err)
	return mayHaveSucceeded(err) || refused && r.Status >= http.StatusInternalServerError && !r.isVaults()
}

// outOfTries is the failure of a login that has used up its tries.
type outOfTries struct{ error }

func (e outOfTries) Unwrap() error { return e.error }

// lastTry is a denial, as a locked role is. Vault has just answered the guard's check,
// and an outage would have old values served while nobody asks it about them.
func lastTry(err error) error {
	f := failure.From(err)
	f.Kind = failure.Denial
	return outOfTries{f.WithHint("%d logins got no answer, and more could lock the role; "+
		"credd tries again in %.0f minutes, or when the secret ID changes", maxUnanswered, Lockout.Minutes())}
}
