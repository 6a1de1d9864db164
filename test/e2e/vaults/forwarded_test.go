//go:build e2e

package vaults

import (
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
	"credd/test/lab"
)

// forward passes each connection to a new socket on to this one, as `ssh -R` does.
func forward(t *testing.T, to string) string {
	t.Helper()
	path := lab.Dir(t) + "/credd.sock"
	listener, err := net.Listen("unix", path)
	lab.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(far net.Conn) {
		defer far.Close()
		near, err := net.Dial("unix", to)
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			_, _ = io.Copy(near, far)
		}()
		_, _ = io.Copy(far, near)
	}
	go func() {
		for {
			far, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(far)
		}
	}()
	return path
}

// loggedIn starts a daemon whose only token is from `credd login`, and which serves r.test.
func (r rig) loggedIn(t *testing.T) (password, token string) {
	t.Helper()
	password, token = r.Put(t, "git"), r.Vault.Token(t, r.Grant(time.Hour, 0))
	r.serve(t, uncached, r.Proxy.HCL(), lab.Rule("r.test", r.KV+"/git"))
	r.hand(t, token)
	return password, token
}

// mustGiveOnlyCredentialsAndReports runs credd's commands as a caller who has
// only the clients' socket, and who is of the daemon's own uid.
func (r rig) mustGiveOnlyCredentialsAndReports(t *testing.T, credd func(stdin string, args ...string) lab.Result) {
	t.Helper()
	password, token := r.loggedIn(t)
	if credd("", "get", "r.test").Must(t).Line() != password {
		t.Error("get gave another password")
	}
	for _, report := range [][]string{{"status"}, {"log"}, {"explain", "r.test"}} {
		lab.MustContain(t, credd("", report...).Must(t).Stdout, "r.test")
	}

	other := r.Vault.Token(t, r.Grant(time.Hour, 0))
	for _, command := range [][]string{{"login", "-"}, {"login", "--no-browser"}, {"logout"}, {"stop"}} {
		if result := credd(other, command...); result.Code != 1 || !strings.Contains(result.Stderr, "where the daemon runs") {
			lab.Fatalf(t, "%s was not refused: %v", command, result)
		}
	}
	borrowing := credd("", "run", "--pass-vault-token", "--", "credd", "version")
	if borrowing.Code == 0 || !strings.Contains(borrowing.Stderr, "no Vault token") {
		lab.Fatalf(t, "run had a token: %v", borrowing)
	}

	r.want(t, "r.test", password)
	if r.LastToken(r.KV) != token {
		t.Error("the daemon's login has changed")
	}
	r.MustRun(t, "credd", "run", "--pass-vault-token", "--", "credd", "version") // at home it does borrow
}

func TestAForwardedSocketGivesOnlyCredentialsAndReports(t *testing.T) {
	r := newRig(t)
	forwarded := forward(t, r.Socket())
	far := lab.NewUser(t).Env(r.Proxy.Env("")...).Env("CREDD_SOCKET=" + forwarded)
	r.mustGiveOnlyCredentialsAndReports(t, func(stdin string, args ...string) lab.Result {
		return far.Stdin(stdin).Run(t, "credd", args...)
	})

	// The daemon refuses too, if a client does not look for the other socket.
	for _, call := range []wire.Op{
		control.LendToken.Name, control.GiveToken.Name, control.BeginLogin.Name, control.FinishLogin.Name,
		control.Set.Name, control.Logout.Name, control.Stop.Name,
	} {
		conn, err := socket.Path{File: forwarded}.Dial()
		lab.Must(t, err)
		_, err = helper.Exchange(conn, wire.Request{Op: wire.Control, Call: call, Body: "{}"})
		lab.Must(t, conn.Close())
		if err == nil || !strings.Contains(err.Error(), "gives only credentials and reports") {
			t.Errorf("%s: got %v", call, err)
		}
	}
}

// Whoever has a mount of the socket's folder that is not read-only can change the link.
func TestNoTokenIsHandedToASocketThatIsNotTheDaemons(t *testing.T) {
	r := newRig(t)
	r.serve(t, r.Proxy.HCL(), lab.Rule("r.test", r.KV+"/git"))
	link := r.Socket() + ".owner"
	mustRefuse := func(other string) {
		t.Helper()
		lab.Must(t, os.Remove(link))
		lab.Must(t, os.Symlink(other, link))
		lab.MustContain(t, r.Stdin("some-token").MustFail(t, "credd", "login", "-").Stderr, "where the daemon runs")
	}
	owners, err := os.Readlink(link)
	lab.Must(t, err)
	mustRefuse(forward(t, owners)) // another process
	inFolder := r.Socket() + ".other"
	lab.Must(t, os.Rename(owners, inFolder))
	mustRefuse(inFolder)
}

func TestEveryAnswerThatHoldsASecretIsLogged(t *testing.T) {
	r := newRig(t)
	password, token := r.loggedIn(t)
	daemon := control.Connect(socket.Path{File: r.Socket()})
	r.want(t, "r.test", password)
	for _, host := range []string{"r.test", "no-rule.test"} {
		_, _, _, err := daemon.Peek(credential.Git, credential.ParseAddress(host))
		lab.Must(t, err)
	}
	daemon.LendToken("", r.Proxy.Addr, "")

	entries, err := daemon.Log(0)
	lab.Must(t, err)
	var logged []string
	for _, e := range entries {
		logged = append(logged, string(e.Op)+" "+e.Host)
	}
	if want := []string{"get r.test", "peek r.test", "lend-token "}; !slices.Equal(logged, want) {
		t.Errorf("the log has %q, want %q", logged, want)
	}
	r.MustNotLeak(t, password, token)
}
