package wiring

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// LendTofu wires tofu for one command, until done is called. No variable adds a
// helper, so this is in the user's home. The helper's block and link stay there,
// since they do no harm without a daemon. The blocks for OCI registries would
// hide the user's own logins, so they go when the last such command ends.
func (h *Home) LendTofu(n Needs) (done func(), err error) {
	has, err := h.prepareTofu(n)
	if err != nil {
		return nil, err
	}
	extended := func(name, blocks string) (path, text string) {
		path = filepath.Join(h.tofuDir(), name)
		text, _, _ = readFile(path)
		return path, cmp.Or(text, generated) + blocks
	}
	_, text := extended(tofuDropIn, n.tofuHelper(has))
	if err := h.writeDropIn(n, has, text); err != nil {
		return nil, err
	}
	lasting := h.Changes
	temporary, text := extended(tofuRunDropIn, n.tofuOCI(has))
	if text != generated {
		if err := h.write(Change{Path: temporary, after: text, mode: 0o644}); err != nil {
			return nil, err
		}
	}
	if err := h.Apply(); err != nil {
		return nil, err
	}
	h.Changes = lasting

	// Each command holds a shared lock on the folder, so only the last gets it alone.
	users, err := os.Open(h.tofuDir())
	if err != nil {
		return nil, err
	}
	_ = unix.Flock(int(users.Fd()), unix.LOCK_SH)
	return func() {
		defer users.Close()
		if home, err := OpenHome(); err == nil {
			defer home.Close()
		}
		if err := unix.Flock(int(users.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			_ = os.Remove(temporary)
		}
	}, nil
}
