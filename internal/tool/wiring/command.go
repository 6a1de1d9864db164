package wiring

import (
	"errors"
	"os"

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

	Env    []string // NAME=value, to set for the command
	Logins []Login
	Notes  Notes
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

// Setenv sets a variable for the command.
func (c *Command) Setenv(name, value string) { c.Env = append(c.Env, name+"="+value) }
