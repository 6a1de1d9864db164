//go:build e2e

package logins

import (
	"testing"
	"time"
)

func TestEnvAndNetrcOpenTheBrowser(t *testing.T) {
	l := newLaptop(t, time.Hour)
	run := "credd run --env TOKEN=" + l.forge.Host + " --netrc " + l.forge.Host + ` -- sh -c 'grep -qF "password $TOKEN" "$NETRC"'`
	mustFailWith(t, l.Run(t, "sh", "-c", run), "credd login")

	// With no daemon of the user's, the login is the run's own.
	l.MustRun(t, "credd", "stop")
	l.signIn(t, inTerminal(t, l.User, run)).Must(t)
	if l.Vault.TokenLive(t, l.lastToken(t)) {
		t.Error("run left its own token alive")
	}

	// With one, the login stays for the next run.
	l.MustRun(t, "credd", "explain", l.forge.Host)
	l.signIn(t, inTerminal(t, l.User, run)).Must(t)
	l.MustRun(t, "sh", "-c", run)
	l.mustHaveOpened(t, 2)
}
