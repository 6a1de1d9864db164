package wiring

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"credd/internal/socket"
)

// A Volume is a sidecar's folder. Other containers share it, so nothing in it can
// be trusted that credd did not just write.
type Volume struct {
	Dir  string // absolute, and the same in each container
	Root *os.Root
	// Writable, if set, has the folders that callers write. Each caller mounts
	// them over those of the same name in Root.
	Writable *Volume
	// GitByPath makes a git rule with a path leave the rest of its host to git's
	// other helpers. Otherwise credd is that host's only helper.
	GitByPath bool
	// Notes are for what a caller has spoiled, which must not fail the pod.
	Notes Notes
}

// ErrForeignFolder is wrapped by the error for a folder that another uid has made.
var ErrForeignFolder = errors.New("is there already, and belongs to another uid")

// Mkdir makes a folder, or checks that the one there is credd's, and sets its mode.
func (v *Volume) Mkdir(name string, mode fs.FileMode) error {
	if err := v.Root.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := v.Root.Lstat(name)
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is there already, and is not a folder", name)
	case !socket.Owned(info):
		return fmt.Errorf("the folder %s %w", name, ErrForeignFolder)
	}
	return v.Root.Chmod(name, mode)
}

// MkdirWritable makes a folder that any caller may write, and returns the volume
// that has its files. The folder is not sticky, so that one uid can replace
// another's file by rename.
func (v *Volume) MkdirWritable(name string) (*Volume, error) {
	if v.Writable == nil {
		return v, v.Mkdir(name, 0o777)
	}
	// A runtime cannot make the mount point itself in a volume that is read-only.
	return v.Writable, errors.Join(v.Mkdir(name, 0o755), v.Writable.Mkdir(name, 0o777))
}

// Write replaces whatever is at name with a file, in one step. It leaves a file
// that is right already, so that a restart needs no free space.
func (v *Volume) Write(name string, content io.ReadSeeker, mode fs.FileMode) error {
	if err := v.Root.RemoveAll(name + pendingSuffix); err != nil {
		return err
	}
	if v.holds(name, content, mode) {
		return nil
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return v.replace(name, content, func(f *os.File) error { return f.Chmod(mode) })
}

// Rewrite replaces a file that a caller may have made, and that old describes.
// Its owner can still write it afterwards, and nobody new can read it.
func (v *Volume) Rewrite(name string, content io.Reader, old fs.FileInfo) error {
	if err := v.Root.RemoveAll(name + pendingSuffix); err != nil {
		return err
	}
	return v.replace(name, content, func(f *os.File) error {
		owner, mode := old.Sys().(*syscall.Stat_t), old.Mode().Perm()
		if f.Chown(-1, int(owner.Gid)) != nil {
			mode = groupLikeOthers(mode) // the group is now credd's own
		}
		if f.Chown(int(owner.Uid), -1) != nil {
			// Only root can give a file away. The old owner is now one of its readers.
			mode = readersMayWrite(mode)
		}
		return f.Chmod(mode)
	})
}

// groupLikeOthers returns mode with the group's rights set to those of anyone.
func groupLikeOthers(mode fs.FileMode) fs.FileMode {
	owner, others := mode&syscall.S_IRWXU, mode&syscall.S_IRWXO
	return owner | others<<3 | others
}

// readersMayWrite lets the group and others write, where mode lets them read.
func readersMayWrite(mode fs.FileMode) fs.FileMode {
	if mode&syscall.S_IRGRP != 0 {
		mode |= syscall.S_IWGRP
	}
	if mode&syscall.S_IROTH != 0 {
		mode |= syscall.S_IWOTH
	}
	return mode
}

// A file or link is made under its own name with this suffix. The name is fixed so
// that the next start finds what a killed one left.
const pendingSuffix = ".credd-new"

func (v *Volume) replace(name string, content io.Reader, setAccess func(*os.File) error) error {
	pending := name + pendingSuffix
	f, err := v.Root.OpenFile(pending, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	err = errors.Join(err, setAccess(f), f.Close())
	if err == nil {
		err = v.Root.Rename(pending, name)
	}
	if err != nil {
		_ = v.Root.Remove(pending)
	}
	return err
}

// holds reports whether name is credd's own file, with this content and mode.
func (v *Volume) holds(name string, content io.Reader, mode fs.FileMode) bool {
	info, err := v.Root.Lstat(name)
	if err != nil || info.Mode() != mode || !socket.Owned(info) {
		return false
	}
	f, err := v.Root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	have, want := sha256.New(), sha256.New()
	_, haveErr := io.CopyN(have, f, info.Size())
	_, wantErr := io.Copy(want, content)
	return haveErr == nil && wantErr == nil && bytes.Equal(have.Sum(nil), want.Sum(nil))
}

// Link replaces whatever is at name with a link to target, in one step.
func (v *Volume) Link(target, name string) error {
	pending := name + pendingSuffix
	if err := v.Root.RemoveAll(pending); err != nil {
		return err
	}
	if err := v.Root.Symlink(target, pending); err != nil {
		return err
	}
	return v.Root.Rename(pending, name)
}
