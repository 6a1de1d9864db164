package setup

import (
	"errors"
	"fmt"
	"os"

	"credd/internal/failure"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

func applyChange(c wiring.Change) (err error) {
	old := userfile.File{Path: c.Path, Text: c.Before, Exists: c.Action != wiring.Create}
	switch c.Action {
	case wiring.Remove:
		err = removeFile(old)
	case wiring.Link:
		err = userfile.Link(c.After, c.Path)
	default:
		err = old.Replace(c.After, c.Mode)
	}
	if err != nil && !errors.Is(err, userfile.ErrChanged) {
		err = failure.Fault.Failf("%v", err).
			WithHint("mend that and run the command again, or make by hand the change that --dry-run shows")
	}
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", c.Action, c.Path, err)
	}
	return nil
}

func removeFile(old userfile.File) error {
	if old.Text != "" {
		if err := old.CheckUnchanged(); err != nil {
			return err
		}
	}
	return os.Remove(old.Path)
}
