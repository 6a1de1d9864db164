package wiring

import (
	"errors"
	"os"
	"slices"
	"strings"

	"credd/internal/credential"
)

// A Command collects the wiring for the command of `credd run`, which would
// otherwise get this process's environment.
type Command struct {
	Dir string // a private folder, which goes when the command has ended
	Bin string // the folder of credd's programs
	// ChangeHome applies a plan to the user's home, for a tool that no variable
	// can wire.
	ChangeHome func(Steps) (*Plan, error)

	Env      []string // NAME=value, to set for the command
	Withheld []string // the names of variables that it does not inherit
	Logins   []Login
	Notes    Notes
	// Locks are held until the command has ended.
	Locks []*os.File
}

// ErrKeepDir is wrapped by the error of an UnwireCommand that has left something of
// the user's in Dir.
var ErrKeepDir = errors.New("so that folder stays")

// A Login is the user's own, from a file whose copy for the command has no
// secret in it. The private daemon serves it from memory.
type Login struct {
	Client     credential.Client
	Server     string
	Credential credential.Credential
}

// Withholds reports whether the command must not inherit a NAME=value.
func (c *Command) Withholds(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains(c.Withheld, name)
}

// Setenv sets a variable for the command.
func (c *Command) Setenv(name, value string) { c.Env = append(c.Env, name+"="+value) }
