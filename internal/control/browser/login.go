// Package browser is the person's half of an oidc login: it opens the
// provider's page, and passes what the browser brings back to the daemon. The
// daemon makes the calls to Vault, so the token never leaves it.
package browser

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
)

// A Flow is one run of `credd login`.
type Flow struct {
	Daemon control.Client
	Vault  string        // its name in the config; empty for the default
	Wait   time.Duration // for the person
	Out    io.Writer     // where the person reads
	// ReadHidden reads a line from the person's terminal, and is nil if there is none.
	ReadHidden func(context.Context) ([]byte, error)

	NoBrowser bool // only print the URL
	IfNeeded  bool // do nothing if the daemon is logged in
}

// A client may ask again straight after a failure, as tofu does. That is the
// same occasion, and opens no second page.
const sameOccasion = 3 * time.Second

// Run returns once the daemon is logged in. Logins to one Vault take turns, so
// that one page opens however many helpers ask. So do all of a user's logins
// whose browser comes back to one port.
func (f Flow) Run(ctx context.Context) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, f.Wait)
	defer cancel()

	if f.IfNeeded {
		if needed, err := f.isNeeded(); !needed {
			return err
		}
	}

	// This comes before the turn, since it starts the daemon and so makes its folder.
	nonce := credential.NewSecret(rand.Text())
	start, err := f.Daemon.BeginLogin(f.Vault, nonce)
	if err != nil {
		return err
	}

	turn, err := takeTurn(ctx, f.Daemon.Socket.File+".login"+url.PathEscape(f.Vault), f.Out)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return f.timedOut()
	case err != nil:
		return failure.Fault.Failf("cannot lock the login: %v", err).
			WithHint("run `credd login` as the daemon's user")
	}
	defer turn.release()
	if (f.IfNeeded || turn.waited) && f.Daemon.CheckLogin(f.Vault) == nil {
		return nil
	}
	if f.IfNeeded && turn.failedSince(began.Add(-sameOccasion)) {
		return failure.Denial.Failf("a login has just failed").WithHint("run `%s` to try again", f.command())
	}

	portTurn, err := takePortsTurn(ctx, start.Port, f.Out)
	if errors.Is(err, context.DeadlineExceeded) {
		return f.timedOut()
	}
	if err == nil { // Without that lock, the port may still be free.
		defer portTurn.release()
	}
	err = f.signIn(ctx, start.URL, start.Port, nonce)
	if err != nil {
		turn.noteFailure()
	}
	return err
}

// isNeeded starts the daemon, and reports whether the browser would mend its login.
// If not, the error is what else is wrong with that.
func (f Flow) isNeeded() (bool, error) {
	err := f.Daemon.Start()
	if err == nil {
		err = f.Daemon.CheckLogin(f.Vault)
	}
	return err != nil && (failure.From(err).NeedsLogin || errors.Is(err, control.ErrOtherRelease)), err
}

func (f Flow) signIn(ctx context.Context, page string, port int, nonce credential.Secret) error {
	state, err := stateOf(page)
	if err != nil {
		return err
	}
	callback, err := listen(port, state, f.Out, func(reply url.Values) error {
		reply.Set("client_nonce", nonce.Reveal())
		return f.Daemon.FinishLogin(f.Vault, credential.NewSecret(reply.Encode()))
	})
	if err != nil {
		return err
	}
	defer callback.close()

	fmt.Fprintf(f.Out, "credd: to log in to Vault, sign in at\n\n    %s\n\n", page)
	if !f.NoBrowser {
		go f.openOrExplain(page)
	}
	if f.ReadHidden != nil {
		pasting, stop := context.WithCancel(ctx)
		var reading sync.WaitGroup
		reading.Go(func() { f.takePasted(pasting, callback) })
		defer reading.Wait() // until the terminal echoes again
		defer stop()
	}
	select {
	case <-ctx.Done():
		return f.timedOut()
	case err := <-callback.outcome:
		if err == nil {
			fmt.Fprintln(f.Out, "credd: logged in")
		}
		return err
	}
}

func (f Flow) openOrExplain(page string) {
	err := open(page)
	if err != nil {
		fmt.Fprintf(f.Out, "credd: cannot open a browser (%v), so open that URL yourself\n", err)
	}
}

// stateOf returns the value by which the provider's reply to a page is known.
// It also keeps anything but a web page from the system's opener, which would
// start whatever program a URL's scheme names, and anything but one visible
// word from the terminal.
func stateOf(page string) (string, error) {
	parsed, err := url.Parse(page)
	isWebPage := err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http")
	isOneWord := !strings.ContainsFunc(page, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	if !isWebPage || !isOneWord || parsed.Query().Get("state") == "" {
		return "", failure.Fault.Failf("Vault's sign-in URL is not that of an OIDC provider's web page").
			WithHint("check the mount's oidc_discovery_url; on OpenBao, the role needs callback_mode=client")
	}
	return parsed.Query().Get("state"), nil
}

func (f Flow) timedOut() error {
	return failure.Denial.Failf("nobody finished signing in within %v", f.Wait).
		WithHint("run `%s` again, and keep the page open until it says that you are logged in", f.command())
}

func (f Flow) command() string {
	if f.Vault == "" {
		return "credd login"
	}
	return "credd login --vault " + f.Vault
}
