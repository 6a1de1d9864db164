package netrc

import (
	"cmp"
	"os"
	"path/filepath"
)

const (
	// Variable names the file in place of ~/.netrc, for the clients that heed it.
	Variable = "NETRC"
	// OwnVariable keeps the user's own file under `credd run --netrc`, which sets Variable.
	OwnVariable = "CREDD_OWN_NETRC"
)

// InHome returns the file that every client reads by default.
func InHome(home string) string { return filepath.Join(home, ".netrc") }

// Path returns the file that a client which heeds [Variable] reads now.
func Path(home string) string { return cmp.Or(os.Getenv(Variable), InHome(home)) }

// OwnPath is [Path], but it looks past the file that credd has given a command.
func OwnPath(home string) string { return cmp.Or(os.Getenv(OwnVariable), Path(home)) }
