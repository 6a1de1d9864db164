package wiring

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/userfile"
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

	given credential.Secrets
}

// givenMarker is a file in Dir, which outlasts a run that is killed.
const givenMarker = "has-secrets"

// NoteGiven records what the command has from Vault in its variables.
func (c *Command) NoteGiven(secrets credential.Secrets) error {
	c.given = secrets
	return os.WriteFile(filepath.Join(c.Dir, givenMarker), nil, 0o600)
}

// MayBeFromVault reports whether a secret that the command has left in Dir may be one
// that it was given. After a SIGKILL, it is known only that there were some.
func (c *Command) MayBeFromVault(secret credential.Secret) bool {
	if c.given == nil {
		return userfile.Exists(filepath.Join(c.Dir, givenMarker))
	}
	return c.given.Has(secret)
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
