//go:build e2e && linux

package limits

import (
	"log/slog"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"credd/internal/socket"
	"credd/internal/socket/listener"
	"credd/test/lab"
)

// The shell is the parent of what it looks into, so that it is credd that
// refuses and not a kernel which lets only parents look.
const lookIntoProcess = `"$@" &
read -r _
true </proc/$!/mem && echo opened its memory
cat /proc/$!/environ
kill $!`

func TestTheSameUIDCannotLookIntoTheDaemon(t *testing.T) {
	t.Parallel()
	dir, token := lab.Dir(t), lab.Canary()
	lab.Must(t, os.Chmod(dir, 0o777))
	user := lab.NewUser(t).In(dir).Env("HOME="+dir, "CREDD_SOCKET="+dir+"/credd.sock", "VAULT_TOKEN="+token)
	look := func(ready func() bool, args ...string) (memory, environment bool) {
		cue, giveCue, err := os.Pipe()
		lab.Must(t, err)
		defer cue.Close()
		defer giveCue.Close()
		cmd := user.Command(t, "sh", append([]string{"-c", lookIntoProcess, "sh", "credd"}, args...)...)
		if cmd.Stdin = cue; os.Geteuid() == 0 { // root may look into anything
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		shell := lab.Start(t, cmd)
		shell.Await(t, ready)
		giveCue.Close()
		seen := shell.Wait(t).Must(t).Stdout
		return strings.Contains(seen, "opened its memory"), strings.Contains(seen, token)
	}

	// The control is the same program, in a command that holds no secret: it
	// waits for an answer that this test never gives.
	mute, err := net.Listen("unix", dir+"/mute.sock")
	lab.Must(t, err)
	defer mute.Close()
	lab.Must(t, os.Chmod(dir+"/mute.sock", 0o666))
	called := func() bool {
		conn, err := mute.Accept()
		lab.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		return true
	}
	if memory, environment := look(called, "status", "--socket", dir+"/mute.sock"); !memory || !environment {
		t.Fatalf("this check is blind: of `credd status` it saw memory %t, environment %t", memory, environment)
	}

	serving := func() bool { return user.Run(t, "credd", "ready").Code == 0 }
	if memory, environment := look(serving, "serve", "--remember", "1h"); memory || environment {
		t.Errorf("the daemon's own uid saw its memory (%t) or its environment (%t)", memory, environment)
	}
}

// No known request makes the real daemon panic, so this has a handler of its own.
func TestAPanicDoesNotPrintItsValue(t *testing.T) {
	t.Parallel()
	dir, canary := lab.Dir(t), lab.Canary()
	log, err := os.Create(dir + "/log")
	lab.Must(t, err)
	defer log.Close()
	claim, err := socket.Path{File: dir + "/credd.sock"}.Claim()
	lab.Must(t, err)
	defer claim.Release()
	l, err := listener.Serve(claim, false, slog.New(slog.NewTextHandler(log, nil)), func(*net.UnixConn, socket.Peer) { panic(canary) })
	lab.Must(t, err)
	defer l.Close()

	conn, err := net.Dial("unix", dir+"/credd.sock")
	lab.Must(t, err)
	defer conn.Close()
	lab.Eventually(t, "the trace", func() bool { return strings.Contains(lab.ReadFile(t, log.Name()), "goroutine") })
	mustHide(t, "the log", lab.ReadFile(t, log.Name()), t.Name(), []string{canary})
}
