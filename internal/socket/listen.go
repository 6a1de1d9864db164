package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"credd/internal/failure"

	"golang.org/x/sys/unix"
)

// A Claim is the right to serve at a path, held through a lock file that the
// kernel releases however the process ends.
type Claim struct {
	path  Path
	lock  *os.File
	bound os.FileInfo // the socket that Listen made
}

// Claim takes the path, or fails if a live daemon has it.
func (p Path) Claim() (*Claim, error) {
	if len(p.File) > maxPathBytes {
		return nil, failure.Fault.Failf("the socket's path %s is longer than %d bytes", p.File, maxPathBytes).
			WithHint("set CREDD_SOCKET to a shorter one")
	}
	lock, err := p.lock(".lock")
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, failure.Fault.Failf("another credd is serving %s", p.File).
			WithHint("`credd status` describes it, and `credd stop` ends it")
	}
	return &Claim{path: p, lock: lock}, err
}

// lock takes a lock beside the socket without waiting. The file is never
// removed, since two processes could then lock two files of one name.
func (p Path) lock(suffix string) (*os.File, error) {
	if err := p.PrepareDir(); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(p.File+suffix, os.O_CREATE|os.O_RDWR|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Listen replaces a stale socket with a listening one. Only its owner and root
// can connect to it unless it is shared.
func (c *Claim) Listen(shared bool) (*os.File, error) {
	file := c.path.File
	if info, err := os.Lstat(file); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, failure.Fault.Failf("%s exists and is not a socket", file).WithHint("move it, or choose another path")
	}
	// Other programs, such as ssh-agent, do not take our lock.
	if conn, err := c.path.dial(); err == nil {
		_ = conn.Close()
		return nil, failure.Fault.Failf("another program is serving %s", file).WithHint("choose another path")
	}
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	listener := os.NewFile(uintptr(fd), file)
	// Callers are refused until listen, so none sees the socket before its mode.
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: file}); err == nil {
		err = c.Share(shared)
	}
	if err == nil {
		c.bound, err = os.Lstat(file)
	}
	if err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("cannot listen on %s: %w", file, err)
	}
	return listener, nil
}

// Share opens the socket to every uid, or closes it to all but its owner. The
// daemon checks each caller either way.
func (c *Claim) Share(shared bool) error {
	if shared {
		return os.Chmod(c.path.File, 0o666)
	}
	return os.Chmod(c.path.File, 0o600)
}

// Lost reports whether the socket is gone, as after a logout has emptied the
// runtime folder. What is at its path now may be another daemon's.
func (c *Claim) Lost() bool {
	info, err := os.Lstat(c.path.File)
	return err != nil || !os.SameFile(info, c.bound)
}

// Unlink removes the socket, unless it is lost.
func (c *Claim) Unlink() {
	if !c.Lost() {
		_ = os.Remove(c.path.File)
	}
}

// Release gives the path up.
func (c *Claim) Release() { _ = c.lock.Close() }

func newSocket() (int, error) {
	syscall.ForkLock.RLock() // macOS has no SOCK_CLOEXEC
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	unix.CloseOnExec(fd)
	return fd, nil
}
