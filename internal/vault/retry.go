package vault

import (
	"context"
	"errors"
	"net/http"
	"time"

	"credd/internal/clock"
	"credd/internal/failure"
)

const (
	firstPause = 50 * time.Millisecond
	// The last pause while Vault says that it is not ready for a call, and while a
	// command waits to start. The pauses before it add up to as much again.
	lastCatchUp, lastPatientPause = 800 * time.Millisecond, 1600 * time.Millisecond
)

// repeat calls try until it works, with a pause that doubles. It gives up when the
// pause is longer than lastPause allows for the error.
func repeat[T any](ctx context.Context, try func() (T, error), lastPause func(error) time.Duration) (T, error) {
	for pause := firstPause; ; pause *= 2 {
		result, err := try()
		if err == nil || pause > lastPause(err) {
			return result, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return result, err
		}
	}
}

// lastPause is zero unless r may be sent again after this error.
func (a *API) lastPause(r Request, err error) time.Duration {
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case refused && refusal.tooEarly():
		return lastCatchUp
	case r.isLogin && refused && refusal.turnedAway(), r.onlyReads && r.mint == Call{} && !r.isLogin:
		return a.patience(err)
	}
	return 0
}

// patience is lastPause for what is safe to repeat.
func (a *API) patience(err error) time.Duration {
	if failure.Outage.Is(err) && clock.Left(a.Now(), a.PatientUntil) > 0 {
		return lastPatientPause
	}
	return 0
}

// tooEarly reports whether Vault did nothing, and will soon be able to: a
// replica has not yet seen the login, or a mount is being upgraded.
func (r *Refusal) tooEarly() bool {
	return r.Status == http.StatusPreconditionFailed || r.Mentions(saysUpgrading)
}

// turnedAway reports whether Vault said that it takes no calls just now.
func (r *Refusal) turnedAway() bool {
	return r.Status == http.StatusTooManyRequests || r.Status == http.StatusServiceUnavailable && r.isVaults()
}
