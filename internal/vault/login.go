package vault

import (
	"context"
	"errors"
	"time"

	"credd/internal/clock"
	"credd/internal/credential"
	"credd/internal/failure"
)

const (
	firstRetry, longestRetry = 250 * time.Millisecond, 10 * time.Second
	firstRetryAfterDenial    = time.Second
)

// login makes a new current token, unless a failure with the same identity is
// still being waited out. The caller holds the turn.
func (k *tokens) login(ctx context.Context) error {
	k.mu.Lock()
	closed := k.closed
	k.mu.Unlock()
	if closed {
		return ErrClosed
	}
	identity, err := k.auth.Login.Identity()
	if err != nil {
		return k.setLoginErr(err)
	}
	if !identity.Equal(k.lastIdentity) {
		k.lastIdentity, k.retry = identity, clock.Backoff{}
	}
	if !k.retry.Ready(k.api.Now()) {
		return k.setLoginErr(k.lastFailure)
	}
	if err := k.api.outage.holdsBack(callKind{operation: "login"}); err != nil {
		return k.setLoginErr(err) // before a cloud is asked for proof in vain
	}
	// A login that is abandoned would leave a token that nobody revokes.
	ctx, cancel := detach(ctx)
	defer cancel()
	began := k.api.Now()
	t, err := k.sendLogin(ctx)
	if err != nil {
		k.lastFailure = k.backOff(began, err)
		k.api.Log.Warn("login failed", "method", k.auth.Method, "error", k.lastFailure)
		return k.setLoginErr(k.lastFailure)
	}
	k.api.Log.Info("logged in", "method", k.auth.Method, "ttl", t.facts.ttl)
	k.retry = clock.Backoff{}
	k.adopt(t)
	return nil
}

// detach returns a context with the deadline of ctx that nothing else ends.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, bounded := ctx.Deadline()
	if !bounded {
		return context.WithTimeout(context.WithoutCancel(ctx), upkeepTimeout)
	}
	return context.WithDeadline(context.WithoutCancel(ctx), deadline)
}

func (k *tokens) sendLogin(ctx context.Context) (*token, error) {
	path := "auth/" + k.auth.Mount + "/login"
	if err := k.auth.Guard.check(ctx, k.api, path); err != nil {
		return nil, err
	}
	prove := func() (Proof, error) { return k.auth.Login.Prove(ctx, k.api) }
	proof, err := repeat(ctx, prove, k.api.patience)
	if err != nil {
		return nil, err
	}
	body := map[string]string{}
	for name, value := range proof.Body {
		body[name] = value.Reveal()
	}
	resp, err := k.api.Call(ctx, Write("login", path, body).Proving(proof.Secrets...))
	if k.auth.Guard.record(err) {
		return nil, lastTry(err)
	}
	switch {
	case err != nil:
		return nil, err
	case resp.Auth == nil:
		return nil, k.api.notVault()
	case resp.Auth.ClientToken == "":
		return nil, failure.Denial.Failf("Vault wants a second factor for the %s login", k.auth.Method).
			WithHint("use a role without MFA")
	}
	f := facts{
		described: true, ttl: fromSeconds(resp.Auth.LeaseDuration),
		renewable: resp.Auth.Renewable, limited: resp.raw.Auth.NumUses != 0,
	}
	if f.ttl > 0 {
		f.grant(resp.sent, k.api.Now(), f.ttl)
	}
	return &token{secret: credential.NewSecret(resp.Auth.ClientToken), own: true, born: resp.sent, facts: f}, nil
}

// backOff starts the pause that a failed login calls for, and describes the failure.
func (k *tokens) backOff(began time.Time, err error) error {
	var pause time.Duration
	if r, refused := errors.AsType[*Refusal](err); refused {
		usual := r.failure
		if usual == nil {
			usual = failure.Denial.Failf("Vault refused the %s login at auth/%s (%v)", k.auth.Method, k.auth.Mount, r)
		}
		err, pause = k.auth.Login.Refused(r, usual)
	}
	switch now := k.api.Now(); {
	case errors.As(err, new(outOfTries)):
		k.retry.Fail(now, Lockout, Lockout)
	case pause > 0:
		k.retry.Fail(now, pause, pause)
	case failure.Outage.Is(err):
		k.retry.FailWithJitter(began, firstRetry, longestRetry) // a login that hung has had its pause
	default:
		k.retry.Fail(now, firstRetryAfterDenial, longestRetry)
	}
	return err
}
