package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"credd/internal/failure"
)

// People forward the clients' socket, and mount its folder in containers. So
// what only the daemon's owner may do has a second socket, in another folder.
// A link beside the first says where that is. A forwarded socket comes without
// the link, and in a container the link leads nowhere.
const (
	ownersLink   = ".owner"
	ownersPrefix = "credd-owner-"
)

// ErrNoOwnersSocket says that a daemon runs here, and has only the clients' socket.
var ErrNoOwnersSocket = failure.Fault.Failf("the daemon has no socket for its owner's commands").
	WithHint("if it is of an older release, run `credd stop`; otherwise restart it with a TMPDIR that it may write")

// ClaimOwners chooses the place of the owner's socket, and links to it. Its name has
// the first 10 bytes of random, so that nobody can take it first in a shared folder. Those
// are the caller's to make, since every helper would pay for linking crypto/rand here.
func (c *Claim) ClaimOwners(random string) (*Claim, error) {
	c.path.RemoveOwners() // that of a daemon that was killed
	dirs := slices.Concat(
		filepath.SplitList(os.Getenv("RUNTIME_DIRECTORY")), // all that a sandboxed systemd unit shares
		[]string{RuntimeDir(), TempDir(), "/tmp", "/var/tmp"})
	for _, dir := range dirs {
		if !suitsSocket(dir) || unix.Access(dir, unix.W_OK) != nil || isWithin(dir, filepath.Dir(c.path.File)) {
			continue
		}
		file := filepath.Join(dir, ownersPrefix+random[:10]+".sock")
		return &Claim{path: Path{File: file}}, os.Symlink(file, c.path.File+ownersLink)
	}
	return nil, ErrNoOwnersSocket
}

// isWithin reports whether dir is parent, or lies below it.
func isWithin(dir, parent string) bool {
	dir, _ = filepath.EvalSymlinks(dir)
	parent, _ = filepath.EvalSymlinks(parent)
	return strings.HasPrefix(dir+"/", parent+"/")
}

// RemoveOwners removes the owner's socket of a daemon that has ended, and the link to it.
func (p Path) RemoveOwners() {
	file, err := os.Readlink(p.File + ownersLink)
	if err == nil && strings.HasPrefix(filepath.Base(file), ownersPrefix) {
		_ = os.Remove(file)
	}
	_ = os.Remove(p.File + ownersLink)
}

// DialAsOwner connects to the owner's socket of the daemon that serves p.
func (p Path) DialAsOwner() (*Conn, error) {
	clients, err := p.Dial()
	if err != nil {
		return nil, err
	}
	defer clients.Close()
	daemon, err := PeerOf(clients.fd)
	if err != nil {
		return nil, err
	}
	file, err := os.Readlink(p.File + ownersLink)
	switch {
	case err != nil && p.isClaimed():
		return nil, ErrNoOwnersSocket
	case err != nil:
		return nil, p.elsewhere()
	case !filepath.IsAbs(file) || isWithin(filepath.Dir(file), filepath.Dir(p.File)):
		return nil, p.elsewhere() // no daemon makes such a link, but a container with the folder could
	}

	conn, err := Path{File: file}.dial()
	if errors.Is(err, fs.ErrPermission) {
		return nil, NotOwner(daemon.UID)
	}
	if err != nil {
		return nil, p.elsewhere()
	}
	// Where the link leads to a shared folder, anyone may have put a socket there.
	if peer, err := PeerOf(conn.fd); err != nil || peer != daemon {
		_ = conn.Close()
		return nil, p.elsewhere()
	}
	return conn, nil
}

// NotOwner is the refusal of another user by a daemon that runs as uid.
func NotOwner(uid uint32) error {
	return failure.Denial.Failf("only uid %d and root may ask that of this daemon", uid).
		WithHint("run it as that user")
}

// HintElsewhere is the next step for an owner's command that has reached only the clients' socket.
const HintElsewhere = "run this command on the machine, and in the container, where the daemon runs"

var errElsewhere = failure.Denial.Failf("gives only credentials and reports, as a forwarded or mounted socket does").
	WithHint(HintElsewhere)

func (p Path) elsewhere() error { return fmt.Errorf("from here, %s %w", p.File, errElsewhere) }

// IsElsewhere reports whether p is served from another machine or container.
func (p Path) IsElsewhere() bool {
	conn, err := p.DialAsOwner()
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, errElsewhere)
}
