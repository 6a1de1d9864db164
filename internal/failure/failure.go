// Package failure gives an error a kind and a next step.
package failure

import (
	"errors"
	"fmt"
)

// A Kind says what a failure means for a cached value.
type Kind uint8

// The kinds of failure.
const (
	Fault  Kind = iota // bad input, or a secret of the wrong shape
	Outage             // Vault gave no verdict, so a cached value may stand in
	Denial             // Vault refused, so a cached value must go
	Absent             // Vault says that nothing is there
)

func (k Kind) String() string { return [...]string{"error", "outage", "denied", "absent"}[k] }

// An Error says what failed and what to do about it. Neither holds a secret,
// nor any text from a reply that might.
type Error struct {
	Kind    Kind
	Message string
	Hint    string
	// Login marks a failure to log in. It says nothing about any one path, and
	// the login spaces out its own tries.
	Login bool
	// HeldBack marks an outage that was not met anew: no call was made, since
	// tries are being spaced out already.
	HeldBack bool
	// NeedsLogin says that a login in the browser would mend it. Vault is the
	// name to give `credd login`, and is empty for the default Vault.
	NeedsLogin bool
	Vault      string
	// Final tells a caller that asks in a loop to stop.
	Final bool
}

func (f *Error) Error() string { return f.Message }

// Failf returns an Error of this kind.
func (k Kind) Failf(format string, args ...any) *Error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// WithHint returns a copy of f that has this next step.
func (f *Error) WithHint(format string, args ...any) *Error {
	hinted := *f
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// From flattens an error that is not nil: the message is err's own, and
// the rest is that of the Error that it wraps, if any.
func From(err error) *Error {
	var flat Error
	if f, ok := errors.AsType[*Error](err); ok {
		flat = *f
	}
	flat.Message = err.Error()
	return &flat
}

// Is reports whether err is an Error of this kind.
func (k Kind) Is(err error) bool {
	f, ok := errors.AsType[*Error](err)
	return ok && f.Kind == k
}

// Describe renders err for a person: the program's name, the cause, and a line
// with the next step.
func Describe(err error) string {
	f := From(err)
	if f.Hint == "" {
		return "credd: " + f.Message
	}
	return "credd: " + f.Message + "\nhint: " + f.Hint
}
