//go:build e2e

package laptop

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"credd/internal/failure"
	"credd/internal/wire"
	"credd/test/lab"
)

// serveAsBeforeTheUpgrade stands in for a daemon of fc4d8a9, with the answer that one
// gives to each of today's commands.
func serveAsBeforeTheUpgrade(t *testing.T, socket string) {
	t.Helper()
	lab.Must(t, os.MkdirAll(filepath.Dir(socket), 0o700))
	listener, err := net.Listen("unix", socket)
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	unknown := failure.Fault.Failf("the daemon (dev) does not know this request").
		WithHint("restart it from the same release as this program")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if _, err := wire.ReadRequest(conn); err == nil {
				_ = wire.WriteResponse(conn, wire.Response{Failure: unknown})
			}
			_ = conn.Close()
		}
	}()
}

func TestCommandsSayToStopADaemonFromBeforeTheUpgrade(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.Allow(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.WriteFile(t, ".git-credentials", "https://me:"+lab.Canary()+"@other.test\n")
	serveAsBeforeTheUpgrade(t, l.Socket())
	before := snapshot(t, l.Home)
	l.Proxy.Reset()

	for _, command := range [][]string{
		{"status"}, {"doctor"}, {"log"}, {"flush"}, {"explain", l.forge.Host},
		{"check", l.forge.AddRepo(t, "team/app", nil)},
		{"import", "--to", l.KV + "/me", "--remove"},
	} {
		result := l.MustFail(t, "credd", command...)
		lab.MustContain(t, result.Stdout+result.Stderr, "of another release", "`credd stop`")
	}
	mustBeUnchanged(t, before, l.Home, "the commands that failed")
	if l.Reads() > 0 {
		t.Error("import began to move the login")
	}
}
