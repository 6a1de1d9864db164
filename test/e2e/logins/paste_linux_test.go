//go:build e2e

package logins

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"credd/test/lab"
)

// A keyboard types at a command that runs on a terminal of its own.
type keyboard struct {
	*lab.Process
	keys *os.File
	link string // to the terminal
}

// atKeyboard starts a command. When that has ended, the shell prints its exit code
// and the terminal's settings.
func atKeyboard(t *testing.T, user lab.User, command string) keyboard {
	t.Helper()
	in, keys, err := os.Pipe()
	lab.Must(t, err)
	defer in.Close()
	t.Cleanup(func() { keys.Close() })
	link := lab.Dir(t) + "/tty"
	cmd := user.Command(t, "script", "--quiet", "--echo=always", "--command",
		`trap : INT; ln -s "$(tty)" `+link+"; "+command+`; echo "exit $?"; stty -a`, "/dev/null")
	cmd.Stdin = in
	return keyboard{lab.Start(t, cmd), keys, link}
}

// typeHidden types once the command has turned the echo off, which a person is too slow to beat.
func (k keyboard) typeHidden(t *testing.T, text string) {
	t.Helper()
	k.Await(t, func() bool {
		terminal, err := os.OpenFile(k.link, os.O_RDONLY|unix.O_NOCTTY, 0)
		if err != nil {
			return false
		}
		defer terminal.Close()
		settings, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		return err == nil && settings.Lflag&unix.ECHO == 0
	})
	_, err := k.keys.WriteString(text)
	lab.Must(t, err)
}

// mustEnd waits for an exit code, and for a terminal that echoes again and has shown no secret.
func (k keyboard) mustEnd(t *testing.T, exit string, secrets ...string) {
	t.Helper()
	shown := k.Wait(t).Stdout
	lab.MustContain(t, shown, exit, " echo ")
	for _, secret := range secrets {
		if lab.Reveals(shown, secret) {
			t.Error("the terminal showed a secret")
		}
	}
}

func TestTheURLAtWhichTheBrowserEndsCanBePasted(t *testing.T) {
	l := newLaptop(t, time.Hour)
	login := atKeyboard(t, l.User, "credd login")
	page := l.browser.Next(t, login.Process)
	final := l.oidc.Authorize(t, page)
	code := final.Query().Get("code")

	for i, wrong := range []string{page, "%zz", strings.Replace(final.String(), "state=", "state=x", 1)} {
		login.typeHidden(t, wrong+"\r")
		login.Await(t, func() bool { return strings.Count(login.Log(), "still waiting") > i })
	}
	login.typeHidden(t, "\r "+final.String()+" \r")
	login.mustEnd(t, "exit 0", code)
	l.clone(t).Must(t)
}

func TestTheEchoIsBackHoweverALoginEnds(t *testing.T) {
	l := newLaptop(t, time.Hour)
	byCallback := atKeyboard(t, l.User, "credd login")
	byCallback.typeHidden(t, "")
	l.oidc.SignIn(t, l.browser.Next(t, byCallback.Process))
	byCallback.mustEnd(t, "exit 0")

	for _, command := range []string{"credd login --no-browser", "credd login -"} {
		interrupted := atKeyboard(t, l.User, command)
		interrupted.typeHidden(t, "\x03")
		interrupted.mustEnd(t, "exit 130")
	}
}

func TestATokenThatIsTypedIsNotShown(t *testing.T) {
	r := newRig(t)
	r.serve(t)
	token := r.Vault.Reader(t, r.KV)
	login := atKeyboard(t, r.User, "credd login -")
	login.typeHidden(t, token+"\r")
	login.mustEnd(t, "exit 0", token)
	r.clone(t).Must(t)
}

func TestThePromptOfSetShowsNoSecret(t *testing.T) {
	r := newRig(t)
	r.Allow(t)
	r.VaultLogin(t)
	r.serve(t)
	r.forge.Rotate()
	for typed, exit := range map[string]string{"\x03": "exit 130", "\r": "exit 1", r.forge.Password() + "\r": "exit 0"} {
		set := atKeyboard(t, r.User, "credd set "+r.forge.Host)
		set.typeHidden(t, typed)
		set.mustEnd(t, exit, r.forge.Password())
	}
	// The terminal cuts this one short, so it must not replace the login.
	set := atKeyboard(t, r.User, "credd set "+r.forge.Host)
	set.typeHidden(t, strings.Repeat("a", 5000)+"\r")
	set.mustEnd(t, "exit 1", r.forge.Password())
	r.clone(t).Must(t)
}
