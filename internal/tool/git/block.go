package git

import (
	"regexp"
	"strings"
)

// The lines around the block that setup appends to the user's global config, and
// the comment on the one line in it that has a value.
const (
	blockStart = "# credd: start (keep this block last; `credd setup --undo` removes it)"
	blockEnd   = "# credd: end"
	blockMark  = " # credd"
)

// withBlock appends the block. Its empty [credential] is where a later
// `git config --global credential.helper` lands, which keeps that ahead of the include.
func withBlock(text, include string) string {
	return text + blockStart + "\n[credential]\n[include]\n" +
		"\tpath = " + Quote(include) + blockMark + "\n" + blockEnd + "\n"
}

// isIncludeLine reports whether a line is the one that includes credd's file.
func isIncludeLine(line string) bool {
	bare := strings.TrimSpace(line)
	return strings.HasPrefix(bare, `path = "`) &&
		strings.HasSuffix(bare, "/credd/"+includeName+`"`+blockMark)
}

// withoutBlock keeps whatever git or the user has since put in the block or after
// it. A section's header stays if any such setting is under it.
func withoutBlock(text string) string {
	var kept strings.Builder
	inside := false
	header := "" // the block's latest, until a setting needs it
	for line := range strings.Lines(text) {
		switch bare := strings.TrimSpace(line); {
		case bare == blockStart, bare == blockEnd:
			inside = bare == blockStart
		case isIncludeLine(line):
		case inside && (bare == "[credential]" || bare == "[include]"):
			header = line
		case bare == "", bare[0] == '#', bare[0] == ';':
			kept.WriteString(line)
		case bare[0] == '[':
			kept.WriteString(line)
			header = ""
		default:
			kept.WriteString(header + line)
			header = ""
		}
	}
	return kept.String()
}

// safeStart matches as much of a line as cannot hold a secret: a section's name
// without its URL, or a key.
var safeStart = regexp.MustCompile(`^\s*(\[[\w.-]*\]?|[\w-]+\s*=)?`)

// hideValues is for the user's lines that move when the block does, since a
// helper, an insteadOf or a comment can hold a token.
func hideValues(text string) string {
	var shown strings.Builder
	for line := range strings.Lines(text) {
		bare, safe := strings.TrimSpace(line), safeStart.FindString(line)
		if bare == blockStart || bare == blockEnd || isIncludeLine(line) || bare == strings.TrimSpace(safe) {
			shown.WriteString(line)
		} else {
			shown.WriteString(safe + "...\n")
		}
	}
	return shown.String()
}
