package wiring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// An Action is what a Change does to its path.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Link   Action = "link"
	Remove Action = "remove"
)

// A Change is to one file of a home.
type Change struct {
	Action Action
	Path   string

	before, after string // the text, which may hold the user's secrets, or a link's target
	mode          fs.FileMode
	// view, if set, picks out what is safe to show of the text.
	view func(string) string
}

// Diff shows the change without context, since a neighbouring line may hold a token.
func (c Change) Diff() string {
	if c.Action == Link {
		return fmt.Sprintf("link %s -> %s\n", c.Path, c.after)
	}
	if c.Action == Remove {
		return "remove " + c.Path + "\n"
	}
	show := func(text string) string {
		if text != "" && c.view != nil {
			text = c.view(text)
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		return text
	}
	before, from := show(c.before), c.Path
	if c.Action == Create {
		from = os.DevNull
	}
	diff, _ := udiff.ToUnified(from, c.Path, before, udiff.Lines(before, show(c.after)), 0) // the edits are its own
	return diff
}

// apply changes the file in one step, and through a link if it is one.
func (c Change) apply() error {
	if c.Action == Remove {
		return os.Remove(c.Path)
	}
	if err := os.MkdirAll(filepath.Dir(c.Path), 0o700); err != nil {
		return err
	}
	if c.Action == Link {
		return renameio.Symlink(c.after, c.Path)
	}
	path := c.Path
	if c.Action == Update {
		var err error
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	return renameio.WriteFile(path, []byte(c.after), c.mode, renameio.WithTempDir(filepath.Dir(path)))
}

// replaceable is false for a file in a read-only folder, as Nix keeps dotfiles.
func replaceable(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	return err != nil || unix.Access(filepath.Dir(target), unix.W_OK) == nil
}

// readFile returns the text of a file that may not exist.
func readFile(path string) (text string, exists bool, err error) {
	raw, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return string(raw), err == nil, err
	}
	if _, err := os.Lstat(path); err == nil {
		return "", false, unparsable(path, errors.New("it is a link to nothing"))
	}
	return "", false, nil
}
