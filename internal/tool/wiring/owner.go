package wiring

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// MkdirAll makes private folders, each with the owner of the one above it. Under
// `sudo -E`, a folder of root's would lock the user out of their own home.
func MkdirAll(dir string) error {
	if Exists(dir) {
		return nil
	}
	parent := filepath.Dir(dir)
	if err := MkdirAll(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	CopyOwner(parent, dir)
	return nil
}

// CopyOwner gives path the owner and group of model, as far as this user may.
func CopyOwner(model, path string) {
	info, err := os.Stat(model)
	if err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
}
