package wiring

import "credd/internal/failure"

// Generated is the first line of a file that is wholly credd's.
const Generated = "# Written by credd from its config. Changes here are lost.\n"

// Notes are what credd has left for the user to do. They stop nothing.
type Notes []error

// Addf adds a note, and the next step for it.
func (n *Notes) Addf(hint, format string, args ...any) {
	*n = append(*n, failure.Fault.Failf(format, args...).WithHint("%s", hint))
}
