package userfile

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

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

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// ExpandHome replaces a path's leading ~/ by home.
func ExpandHome(path, home string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(home, rest)
	}
	return path
}
