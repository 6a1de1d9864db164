package userfile

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

const editWait = 30 * time.Second

// EditJSON changes a file of logins, which is private if it is new. It takes turns
// with `credd setup` and with other edits, by the lock on the home folder.
func EditJSON(path string, edit func(JSON)) error {
	if home, err := os.Open(os.Getenv("HOME")); err == nil {
		defer home.Close()
		ctx, cancel := context.WithTimeout(context.Background(), editWait)
		defer cancel()
		_ = Lock(ctx, home) // Without the lock, Replace still notices another writer.
	}
	file, err := Load(path)
	if err != nil {
		return err
	}
	text := file.Text
	if strings.TrimSpace(text) == "" {
		text = "{\n}\n"
	}
	doc, err := ParseJSON([]byte(text))
	if err != nil {
		return Unparsable(path, err)
	}
	edit(doc)
	if err := file.Replace(doc.Text(), 0o600); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
