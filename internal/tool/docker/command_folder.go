package docker

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/docker-credential-helpers/credentials"
	"golang.org/x/sys/unix"

	helper "credd/internal/helper/docker"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

func privateFolder(c *wiring.Command) string { return filepath.Join(c.Dir, "docker") }

// shareFolder makes private a stand-in for the folder of the user's own config, with
// a link to each of its contexts, plugins and builders.
func shareFolder(original, private string) error {
	own := filepath.Dir(original)
	entries, _ := os.ReadDir(own)
	var names []string
	for _, entry := range entries {
		if !isPrivate(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	if err := userfile.LinkAll(own, private, names); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(private, helper.OriginalNote), []byte(original), 0o600)
}

// UnwireCommand moves to the user's folder what the command has added to its own,
// such as a login or a signing key.
func (Tool) UnwireCommand(c *wiring.Command) error {
	if c.Dir == "" {
		return nil
	}
	private := privateFolder(c)
	original := helper.OriginalOf(private)
	if original == "" { // the command may have emptied the folder
		home, _ := os.UserHomeDir()
		original = helper.OwnConfigFile(cmp.Or(home, c.Dir))
	}
	return errors.Join(keepNewLogins(c, original), keepNewEntries(filepath.Dir(original), private))
}

// keepNewLogins stores each login that docker wrote in the command's config, as it
// would have stored it with the user's own. The others went to a helper at once.
func keepNewLogins(c *wiring.Command, original string) error {
	var failed error
	for _, l := range readAuthFile(filepath.Join(privateFolder(c), configName)).Logins {
		if !l.Credential.Password.IsSet() || c.MayBeFromVault(l.Credential.Password) {
			continue
		}
		store, err := helper.OwnStoreFor(original, l.Server)
		if err == nil {
			err = store.Open().Add(&credentials.Credentials{
				ServerURL: l.Server, Username: l.Credential.Username, Secret: l.Credential.Password.Reveal(),
			})
		}
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("the command's docker login for %s is not kept: %w", l.Host(), err))
		}
	}
	return failed
}

// isPrivate reports whether a name is credd's own, or that of the config or of
// one of docker's drafts of it. Those may hold a login that the command made.
func isPrivate(name string) bool {
	return name == helper.OriginalNote || strings.HasPrefix(name, configName)
}

func keepNewEntries(own, private string) error {
	entries, _ := os.ReadDir(private) // the command may have removed it
	var failed error
	for _, entry := range entries {
		from, to := filepath.Join(private, entry.Name()), filepath.Join(own, entry.Name())
		target, _ := os.Readlink(from)
		if isPrivate(entry.Name()) || target == to {
			_ = os.Remove(from)
			continue
		}
		failed = errors.Join(failed, copyTree(from, to))
	}
	if failed != nil {
		return fmt.Errorf("cannot move to %s what the command added to %s, %w: %w",
			own, private, wiring.ErrKeepDir, failed)
	}
	return nil
}

// copyTree keeps modes, which os.CopyFS does not. The private folder is usually
// on another file system, so a rename would not do.
func copyTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		dest := to + strings.TrimPrefix(path, from)
		if err := userfile.MkdirAll(filepath.Dir(dest)); err != nil {
			return err
		}
		if changedAfter(dest, path) {
			return nil // as the user may well have done since a run was killed
		}
		isNew := !userfile.Exists(dest)
		err = copyEntry(path, dest, info.Mode())
		if isNew {
			userfile.CopyOwner(filepath.Dir(dest), dest)
		}
		return err
	})
}

// changedAfter compares the times of the last change, which mv and cp -p do not keep.
func changedAfter(path, other string) bool {
	var a, b unix.Stat_t
	return unix.Lstat(path, &a) == nil && unix.Lstat(other, &b) == nil && a.Ctim.Nano() > b.Ctim.Nano()
}

// copyEntry passes over sockets and pipes, which hold nothing.
func copyEntry(from, to string, mode fs.FileMode) error {
	switch mode.Type() {
	case fs.ModeDir:
		return os.MkdirAll(to, mode.Perm()|0o700)
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case 0:
		return copyFile(from, to, mode.Perm())
	}
	return nil
}

func copyFile(from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	dest, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(dest, source)
	return errors.Join(err, dest.Close())
}
