package setup

import (
	"fmt"
	"os"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"credd/internal/tool/wiring"
)

// Diff shows a change without context, since a neighbouring line may hold a token.
func Diff(c wiring.Change) string {
	from := c.Path
	switch c.Action {
	case wiring.Link:
		return fmt.Sprintf("link %s -> %s\n", c.Path, c.After)
	case wiring.Remove:
		return "remove " + c.Path + "\n"
	case wiring.Create:
		from = os.DevNull
	}
	before, after := shown(c, c.Before), shown(c, c.After)
	diff, _ := udiff.ToUnified(from, c.Path, before, udiff.Lines(before, after), 0) // the edits are its own
	return diff
}

func shown(c wiring.Change, text string) string {
	if text != "" && c.View != nil {
		text = c.View(text)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
