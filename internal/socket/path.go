// Package socket finds, opens and dials credd's unix socket, and knows who is
// at the other end. It does without package net, whose start-up a helper would
// pay for on every call.
package socket

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"credd/internal/failure"
)

// Names in the folder of the socket.
const (
	Name          = "credd.sock"
	AgentName     = "ssh.sock"
	SidecarMarker = "sidecar"   // tells a sidecar's run folder from /run
	RunMarker     = "credd-run" // marks the private folder of a `credd run`
)

const maxPathBytes = len(unix.RawSockaddrUnix{}.Path) - 1

// A Path is where the socket is.
type Path struct {
	File string
	// Personal is true at the default places, where the daemon is the user's
	// own: there the folder and the daemon's uid are checked, and a helper may
	// start it. Elsewhere someone else runs it, and a helper waits for it.
	Personal bool
}

// Locate returns the path that this process should use.
func Locate() Path {
	if file := os.Getenv("CREDD_SOCKET"); file != "" {
		return Path{File: file}
	}
	if dir, ok := sidecarDir(); ok {
		return InSidecar(dir)
	}
	return PersonalPaths()[0]
}

// PersonalPaths returns the places where the user's own daemon may be, the one
// that this process uses first.
func PersonalPaths() []Path {
	dirs := []string{filepath.Join(TempDir(), "credd-"+strconv.Itoa(os.Geteuid()))}
	runtime := RuntimeDir()
	if runtime != "" {
		dirs = []string{filepath.Join(runtime, "credd"), dirs[0]}
	}
	var paths []Path
	for _, dir := range dirs {
		paths = append(paths, Path{File: filepath.Join(dir, Name), Personal: true})
	}
	return paths
}

// RuntimeDir returns XDG_RUNTIME_DIR, or "" if that is of no use. After su or
// `sudo -E` it is another user's, and after a logout it is gone.
func RuntimeDir() string {
	dir := os.Getenv("XDG_RUNTIME_DIR")
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() || !Owned(info) || !suitsSocket(dir) {
		return ""
	}
	return dir
}

// TempDir returns TMPDIR, or /tmp if a socket cannot be under that.
func TempDir() string {
	dir := os.TempDir()
	if !suitsSocket(dir) {
		return "/tmp"
	}
	return dir
}

// suitsSocket reports whether a folder of credd's in dir can hold a socket that
// each process finds at the same path.
func suitsSocket(dir string) bool {
	const longestInside = "/credd-4294967295/" + Name
	return filepath.IsAbs(dir) && len(dir)+len(longestInside) <= maxPathBytes
}

// InSidecar returns the socket of the sidecar that is installed in dir.
func InSidecar(dir string) Path { return Path{File: filepath.Join(dir, "run", Name)} }

// sidecarDir returns the sidecar install that the running binary is part of.
func sidecarDir() (dir string, ok bool) {
	bin, err := BinDir()
	if err != nil {
		return "", false
	}
	dir = filepath.Dir(bin)
	_, err = os.Lstat(filepath.Join(dir, "run", SidecarMarker))
	return dir, err == nil
}

// BinDir returns the folder that the running binary really is in.
func BinDir() (string, error) {
	exe, err := executable()
	return filepath.Dir(exe), err
}

// Agent returns the path of the SSH agent's socket beside p.
func (p Path) Agent() Path {
	return Path{File: filepath.Join(filepath.Dir(p.File), AgentName), Personal: p.Personal}
}

// WiresItsCallers reports whether p is that of a sidecar or a `credd run`. Those wire
// the clients through variables, and leave nothing for `credd setup` to do.
func (p Path) WiresItsCallers() bool { return p.isBeside(SidecarMarker) || p.isBeside(RunMarker) }

// isBeside reports whether the socket's folder has a file of this name.
func (p Path) isBeside(name string) bool {
	_, err := os.Lstat(filepath.Join(filepath.Dir(p.File), name))
	return err == nil
}

// UserConfig returns where the user's own config file belongs, or "" if there
// is no home to put it in.
func UserConfig() string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(home, ".config")
	}
	// The path is written into git's config, and given to a daemon that runs elsewhere.
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return filepath.Join(dir, "credd", "credd.hcl")
}

// PrepareDir makes the socket's folder if it is missing.
func (p Path) PrepareDir() error {
	mode := os.FileMode(0o755)
	if p.Personal {
		mode = 0o700
	}
	if err := os.MkdirAll(filepath.Dir(p.File), mode); err != nil {
		return failure.Fault.Failf("cannot make the socket's folder: %v", err).
			WithHint("set CREDD_SOCKET to a path that you may write")
	}
	return p.checkDir()
}

// checkDir refuses a personal folder that someone else could have planted in
// the temp folder.
func (p Path) checkDir() error {
	if !p.Personal {
		return nil
	}
	dir := filepath.Dir(p.File)
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || info.Mode().Perm() != 0o700 || !Owned(info) {
		return failure.Fault.Failf("%s must be your own folder, with mode 0700, and not a link", dir).
			WithHint("remove it, or set XDG_RUNTIME_DIR to a private folder")
	}
	return nil
}

// IsOwn reports whether the folder of a personal socket is there, and is this user's.
func (p Path) IsOwn() bool { return p.Personal && p.checkDir() == nil }

// Owned reports whether a file belongs to this process's user.
func Owned(info os.FileInfo) bool {
	return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
