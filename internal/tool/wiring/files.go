package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"credd/internal/failure"
)

// Generated is the first line of a file that is wholly credd's.
const Generated = "# Written by credd from its config. Changes here are lost.\n"

// A File is one of the user's files as it was when it was read.
type File struct {
	Path   string
	Text   string // the exact bytes, which may hold secrets
	Exists bool
}

// ReadFile reads a file that need not exist.
func ReadFile(path string) (File, error) {
	raw, err := os.ReadFile(path)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return File{Path: path, Text: string(raw), Exists: err == nil}, err
	case IsLink(path):
		return File{Path: path}, Unparsable(path, errors.New("it is a link to nothing"))
	}
	return File{Path: path}, nil
}

// Unparsable is the error for a file of the user's that credd cannot understand.
// The cause must quote nothing from the file.
func Unparsable(path string, cause error) error {
	hinted := failure.Fault.Failf("%v", cause).WithHint("correct the file; credd has changed nothing")
	return fmt.Errorf("%s: %w", path, hinted)
}

// Exists reports whether path leads to anything.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsLink reports whether path is a symbolic link.
func IsLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == fs.ModeSymlink
}

// Resolve follows the links in a path, if it leads to anything.
func Resolve(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path
	}
	return target
}

// Replaceable reports whether a new file can be put at path. It cannot in a
// read-only folder, where Nix keeps dotfiles, nor in place of a bind mount, which
// is how a container gets them.
func Replaceable(path string) bool {
	path = Resolve(path)
	dir := filepath.Dir(path)
	for !Exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return unix.Access(dir, unix.W_OK) == nil && !isMountPoint(path)
}

var mountEscapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

// isMountPoint is false where there is no /proc. Only Linux mounts single files.
func isMountPoint(path string) bool {
	const mountPointField = 4
	table, _ := os.ReadFile("/proc/self/mountinfo")
	escaped := mountEscapes.Replace(path)
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(line, " ")
		if len(fields) > mountPointField && fields[mountPointField] == escaped {
			return true
		}
	}
	return false
}

// ConfigHome returns $XDG_CONFIG_HOME, or its default under home.
func ConfigHome(home string) string {
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
}

// LinkAll makes the folder to, with a link to each of these names in from.
func LinkAll(from, to string, names []string) error {
	err := os.Mkdir(to, 0o700)
	for _, name := range names {
		err = errors.Join(err, os.Symlink(filepath.Join(from, name), filepath.Join(to, name)))
	}
	return err
}

// Notes are what credd has left for the user to do. They stop nothing.
type Notes []error

// Addf adds a note, and the next step for it.
func (n *Notes) Addf(hint, format string, args ...any) {
	*n = append(*n, failure.Fault.Failf(format, args...).WithHint("%s", hint))
}
