package socket

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"credd/internal/failure"

	"golang.org/x/sys/unix"
)

const (
	// Longer than the daemon's own limit, so that its error arrives first.
	answerTimeout = 10 * time.Second
	startingWait  = 2 * time.Second
	pollInterval  = 5 * time.Millisecond
)

// ErrNoDaemon is wrapped by the error of a dial that nobody answered.
var ErrNoDaemon = errors.New("no daemon is listening")

var errTimeout = failure.Outage.Failf("the daemon did not answer within %v", answerTimeout).
	WithHint("see its log, or restart it")

// A Conn is a blocking connection to the daemon, good for one exchange.
type Conn struct {
	fd       int
	deadline time.Time
}

// Dial connects to a daemon that is running now.
func (p Path) Dial() (*Conn, error) {
	var conn *Conn
	err := p.checkDir()
	if err == nil {
		conn, err = p.dial()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ECONNREFUSED):
		return nil, p.notListening()
	case errors.Is(err, fs.ErrPermission):
		return nil, p.Refusal(Self().UID)
	case errors.As(err, new(unix.Errno)):
		return nil, failure.Fault.Failf("cannot connect to %s: %v", p.File, err).WithHint("check CREDD_SOCKET and XDG_RUNTIME_DIR")
	case err != nil:
		return nil, err
	}
	if p.Personal {
		if peer, err := PeerOf(conn.fd); err != nil || !peer.IsOwner() {
			_ = conn.Close()
			return nil, failure.Denial.Failf("%s is served by another user", p.File).WithHint("remove it, and start your own credd")
		}
	}
	return conn, nil
}

// Reach is Dial, but it starts a personal daemon if there is a config for one,
// and gives any other daemon time to come up.
func (p Path) Reach() (*Conn, error) {
	conn, err := p.Dial()
	switch {
	case !errors.Is(err, ErrNoDaemon):
		return conn, err
	case p.Personal:
		return p.autostart()
	}
	wait := startingWait
	if p.isSidecars() {
		wait = answerTimeout // the kubelet waits 10 s before it restarts a container
	}
	end := time.Now().Add(wait)
	for errors.Is(err, ErrNoDaemon) && time.Now().Before(end) {
		time.Sleep(pollInterval)
		conn, err = p.Dial()
	}
	return conn, err
}

// Refusal is the error for a uid that the daemon at p does not admit.
func (p Path) Refusal(uid uint32) error {
	hint := "add it to allow_uids in the socket block of the daemon's config"
	if p.isSidecars() {
		hint += " or, where the chart adds the sidecar, to the pod's annotation credd/allow-uids"
	}
	return failure.Denial.Failf("uid %d may not use this daemon, at %s", uid, p.File).WithHint("%s", hint)
}

// isSidecars reports whether a sidecar has installed itself around p.
func (p Path) isSidecars() bool { return p.isBeside(SidecarMarker) }

// A noDaemon is ErrNoDaemon, in the words of its cause.
type noDaemon struct{ error }

func (e noDaemon) Unwrap() []error { return []error{ErrNoDaemon, e.error} }

func (p Path) notListening() error {
	const serve = "start `credd serve` with that socket, or correct CREDD_SOCKET"
	hint, name := serve, filepath.Base(p.File)
	switch {
	case p.CanStart():
		hint = "it starts when a wired git, docker or tofu asks; to start it now, run `credd doctor` or `credd serve`"
	case p.Personal:
		hint = "run `credd setup --rule HOST=VAULT/PATH` once, or start `credd serve`; for a daemon elsewhere, set CREDD_SOCKET"
	case p.isSidecars():
		hint = "the credd sidecar is not running; `kubectl logs POD -c credd --previous` says why"
	case p.isBeside(name + ".lock"): // a daemon has run here, so it was not forwarded
	case p.isBeside(name):
		// sshd leaves its socket behind, and by default will not replace it.
		hint = "if it was forwarded, the forward is gone: remove that file, and connect again with `ssh -R`; otherwise " + serve
	default:
		hint = "if it is to be forwarded or mounted, connect with `ssh -R` or mount its folder; otherwise " + serve
	}
	return noDaemon{failure.Fault.Failf("%v on %s", ErrNoDaemon, p.File).WithHint("%s", hint)}
}

func (p Path) dial() (*Conn, error) {
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	c := &Conn{fd: fd, deadline: time.Now().Add(answerTimeout)}
	_, err = c.call(unix.SO_SNDTIMEO, func() (int, error) { return 0, unix.Connect(fd, &unix.SockaddrUnix{Name: p.File}) })
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// WaitFor gives the daemon this long from now to answer, in place of the usual time.
func (c *Conn) WaitFor(d time.Duration) { c.deadline = time.Now().Add(d) }

// call makes a blocking system call that ends by the deadline.
func (c *Conn) call(timeoutOption int, do func() (int, error)) (int, error) {
	for {
		left := time.Until(c.deadline)
		if left <= 0 {
			return 0, errTimeout
		}
		timeout := unix.NsecToTimeval(int64(left))
		// macOS refuses this once the peer has closed, when nothing can block.
		_ = unix.SetsockoptTimeval(c.fd, unix.SOL_SOCKET, timeoutOption, &timeout)
		n, err := do()
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			return max(n, 0), err
		}
	}
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.call(unix.SO_RCVTIMEO, func() (int, error) { return unix.Read(c.fd, p) })
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = c.call(unix.SO_SNDTIMEO, func() (int, error) { return unix.Write(c.fd, p[written:]) })
		written += n
	}
	return written, err
}

// Close ends the connection.
func (c *Conn) Close() error { return unix.Close(c.fd) }
