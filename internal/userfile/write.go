package userfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"credd/internal/failure"
)

// ErrChanged is the error for a file that is no longer as it was loaded.
var ErrChanged = failure.Fault.Failf("another program keeps changing it").
	WithHint("try again once that has finished")

// Replace gives the file a new text in one step, through a link if it is one, or
// returns ErrChanged. The file keeps its owner and mode; mode is for a new one.
// Writers of one file must hold a lock, since they share the name of its draft.
func (f File) Replace(text string, mode fs.FileMode) error {
	path := Resolve(f.Path)
	if err := MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	RemoveDraft(path)
	defer RemoveDraft(path)
	if err := writeDraft(path, text, mode); err != nil {
		return err
	}
	// The check comes last, so that another program has next to no time to slip in.
	if err := f.CheckUnchanged(); err != nil {
		return err
	}
	return os.Rename(draftOf(path), path)
}

// CheckUnchanged returns ErrChanged if the file is no longer as it was loaded.
func (f File) CheckUnchanged() error {
	now, err := Load(f.Path)
	if err == nil && now != f {
		return ErrChanged
	}
	return err
}

// draftOf names the file that is to replace the one at path. The name is always
// the same, so that a draft left by a killed process is found and removed.
func draftOf(path string) string {
	dir, name := filepath.Split(Resolve(path))
	return filepath.Join(dir, "."+name+".credd-new")
}

// RemoveDraft removes what a process left that was killed while it replaced path.
func RemoveDraft(path string) { _ = os.Remove(draftOf(path)) }

// writeDraft gives the draft the owner and mode of the file that it will replace.
func writeDraft(path, text string, mode fs.FileMode) error {
	old, err := os.Stat(path)
	exists := err == nil
	model := filepath.Dir(path)
	if exists {
		mode, model = 0o600, path // private until it has the right group
	}
	draft, err := os.OpenFile(draftOf(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	CopyOwner(model, draft.Name())
	_, err = draft.WriteString(text)
	if err == nil && exists {
		err = draft.Chmod(old.Mode().Perm())
	}
	return errors.Join(err, draft.Sync(), draft.Close())
}

// Link replaces whatever is at path with a link to target, in one step.
func Link(target, path string) error {
	dir := filepath.Dir(path)
	if err := MkdirAll(dir); err != nil {
		return err
	}
	if err := renameio.Symlink(target, path); err != nil {
		return err
	}
	CopyOwner(dir, path)
	return nil
}

// LinkAll makes the folder to, with a link to each of these names in from.
func LinkAll(from, to string, names []string) error {
	err := os.Mkdir(to, 0o700)
	for _, name := range names {
		err = errors.Join(err, os.Symlink(filepath.Join(from, name), filepath.Join(to, name)))
	}
	return err
}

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
