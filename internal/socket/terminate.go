package socket

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"credd/internal/failure"
)

// StopTime is the longest that a daemon takes to stop: it answers the requests
// that are under way, and then revokes.
const StopTime = 12 * time.Second

// isClaimed reports whether a daemon on this machine holds p. A program that
// forwards a socket takes no lock.
func (p Path) isClaimed() bool {
	lock, err := os.Open(p.File + ".lock")
	if err != nil {
		return false
	}
	defer lock.Close()
	return unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

// AwaitRelease waits for a daemon that is stopping to let go of p.
func (p Path) AwaitRelease() error {
	for end := time.Now().Add(StopTime); p.isClaimed(); time.Sleep(pollInterval) {
		if time.Now().After(end) {
			return failure.Fault.Failf("the daemon is still running after %v", StopTime).WithHint("see its log")
		}
	}
	return nil
}

// Terminate stops the daemon with SIGTERM, which needs no protocol in common
// with it. The kernel decides who may.
func (p Path) Terminate() error {
	conn, err := p.Dial()
	if err != nil {
		return err
	}
	daemon, err := PeerOf(conn.fd)
	_ = conn.Close()
	switch {
	case err != nil:
		return err
	case daemon.PID <= 0 || !p.isClaimed():
		return p.elsewhere()
	case unix.Kill(daemon.PID, unix.SIGTERM) != nil:
		return NotOwner(daemon.UID)
	}
	return p.AwaitRelease()
}
