package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"credd/internal/failure"
	"credd/internal/tool/wiring"
)

// errChanged is wrapped by the error for a file that is no longer as it was read.
var errChanged = failure.Fault.Failf("another program keeps changing it").
	WithHint("try again once that has finished")

func applyChange(c wiring.Change) (err error) {
	switch c.Action {
	case wiring.Remove:
		err = removeFile(c)
	case wiring.Link:
		err = linkFile(c)
	default:
		err = writeFile(c)
	}
	if err != nil && !errors.Is(err, errChanged) {
		err = failure.Fault.Failf("%v", err).
			WithHint("mend that and run the command again, or make by hand the change that --dry-run shows")
	}
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", c.Action, c.Path, err)
	}
	return nil
}

func removeFile(c wiring.Change) error {
	if c.Before != "" {
		if err := checkUnchanged(c); err != nil {
			return err
		}
	}
	return os.Remove(c.Path)
}

func linkFile(c wiring.Change) error {
	dir := filepath.Dir(c.Path)
	if err := wiring.MkdirAll(dir); err != nil {
		return err
	}
	if err := renameio.Symlink(c.After, c.Path); err != nil {
		return err
	}
	wiring.CopyOwner(dir, c.Path)
	return nil
}

// writeFile replaces a file in one step, and through a link if it is one. The
// check comes last, so that another program has next to no time to slip in.
func writeFile(c wiring.Change) error {
	path := wiring.Resolve(c.Path)
	if err := wiring.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	removeDraft(path)
	defer removeDraft(path)
	if err := writeDraft(path, c); err != nil {
		return err
	}
	if err := checkUnchanged(c); err != nil {
		return err
	}
	return os.Rename(draftOf(path), path)
}

// draftOf names the file that is to replace the one at path. The name is always
// the same, so that a draft left by a killed process is found and removed.
func draftOf(path string) string {
	dir, name := filepath.Split(wiring.Resolve(path))
	return filepath.Join(dir, "."+name+".credd-new")
}

func removeDraft(path string) { _ = os.Remove(draftOf(path)) }

// writeDraft gives the draft the owner and mode of the file that it will replace.
func writeDraft(path string, c wiring.Change) error {
	old, err := os.Stat(path)
	exists := err == nil
	mode, model := c.Mode, filepath.Dir(path)
	if exists {
		mode, model = 0o600, path // private until it has the right group
	}
	draft, err := os.OpenFile(draftOf(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	wiring.CopyOwner(model, draft.Name())
	_, err = draft.WriteString(c.After)
	if err == nil && exists {
		err = draft.Chmod(old.Mode().Perm())
	}
	return errors.Join(err, draft.Sync(), draft.Close())
}

func checkUnchanged(c wiring.Change) error {
	now, err := wiring.ReadFile(c.Path)
	if err == nil && (now.Text != c.Before || now.Exists == (c.Action == wiring.Create)) {
		return errChanged
	}
	return err
}
