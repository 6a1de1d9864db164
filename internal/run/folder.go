package run

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/failure"
	"credd/internal/setup"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// A run locks its private folder, and only then puts the marker in it. So a folder
// that has the marker and no lock is that of a run that was killed.
const (
	dirPrefix = "credd-"
	marker    = socket.RunMarker
)

// parentDirs returns the places for a private folder, the best first. Each suits a
// socket, and an entry of PATH.
func parentDirs() []string {
	dirs := slices.Compact([]string{socket.RuntimeDir(), socket.TempDir(), "/tmp"})
	return slices.DeleteFunc(dirs, func(dir string) bool {
		return dir == "" || strings.ContainsRune(dir, filepath.ListSeparator)
	})
}

// privateDir makes a folder, which is this run's for as long as lock is open.
func privateDir() (dir string, lock *os.File, err error) {
	for _, parent := range parentDirs() {
		dir, err = os.MkdirTemp(parent, dirPrefix)
		if err == nil {
			break
		}
	}
	if err != nil {
		return "", nil, failure.Fault.Failf("cannot make a temporary folder: %v", err).
			WithHint("set TMPDIR to the short, absolute path of a folder that you may write")
	}
	// Without a lock, as on NFS, or a marker, the folder only outlasts a SIGKILL.
	lock, locked := tryLock(dir)
	if locked {
		_ = os.WriteFile(filepath.Join(dir, marker), nil, 0o600)
	}
	return dir, lock, nil
}

// tryLock returns a file to close, whether or not it has got the lock.
func tryLock(dir string) (lock *os.File, locked bool) {
	lock, err := os.Open(dir)
	return lock, err == nil && userfile.TryLock(lock) == nil
}

// cleanUp unwires the tools, and removes the private folder.
func cleanUp(c *wiring.Command, warn func(...error)) {
	for _, lock := range c.Locks {
		_ = lock.Close()
	}
	remove := c.Dir
	for _, program := range slices.Backward(tool.All) {
		err := program.UnwireCommand(c)
		if err != nil {
			warn(err)
		}
		if errors.Is(err, wiring.ErrKeepDir) {
			remove = filepath.Join(c.Dir, marker) // the folder is the user's from now on
		}
	}
	_ = os.RemoveAll(remove)
}

// ClearKilled cleans up after each run of this user's that was killed.
func ClearKilled(warn func(...error)) {
	for _, parent := range parentDirs() {
		entries, err := os.ReadDir(parent)
		if err != nil {
			continue
		}
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), dirPrefix) {
				clearIfKilled(filepath.Join(parent, entry.Name()), warn)
			}
		}
		break // privateDir looks no further either
	}
	// A logout or a reboot takes the folder, but not what the run put in the home.
	cleanUp(&wiring.Command{ChangeHome: setup.Apply}, warn)
}

func clearIfKilled(dir string, warn func(...error)) {
	// What is in the folder says where files go, so nobody else may have written it.
	info, err := os.Lstat(dir)
	if err != nil || info.Mode().Perm() != 0o700 || !info.IsDir() || !socket.Owned(info) {
		return
	}
	isMarked := func() bool { return userfile.Exists(filepath.Join(dir, marker)) }
	if !isMarked() {
		return
	}
	lock, locked := tryLock(dir)
	defer lock.Close()
	if locked && isMarked() { // its run may have ended since the first look
		socket.Path{File: filepath.Join(dir, socket.Name)}.RemoveOwners()
		cleanUp(&wiring.Command{Dir: dir, ChangeHome: setup.Apply}, warn)
	}
}
