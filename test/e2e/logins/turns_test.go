//go:build e2e

package logins

import (
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

// Each run has a daemon of its own, and so needs a login of its own.
func TestLoginsThatNeedOnePortTakeTurns(t *testing.T) {
	l := newLaptop(t, time.Hour)
	start := func() *lab.Process {
		return l.Start(t, "credd", "run", "--", "sh", "-ec", "credd login; credd get "+l.forge.Host)
	}
	first := start()
	page := l.browser.Next(t, first)
	second := start()
	second.Await(t, func() bool { return strings.Contains(second.Log(), "waiting for the login") })
	l.mustHaveOpened(t, 1)

	l.oidc.SignIn(t, page)
	first.Wait(t).Must(t)
	l.signIn(t, second).Must(t)
}
