// Package lookup is how a tool says where its programs look for a login. doctor,
// check, import, setup and run all work from that one answer.
package lookup

import (
	"fmt"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
)

// A Kind is a sort of place.
type Kind uint8

// The kinds.
const (
	Entry    Kind = iota + 1 // in a file of logins, which import can read and cut
	Variable                 // a variable that holds this login alone
	Setting                  // among other settings, so that only the user can take it out
	Helper                   // a program, which may or may not have a login
	Credd                    // credd's own helper
)

// A Source is one place where a program looks for a login. The zero Source is none.
type Source struct {
	Kind Kind
	// What and Place name it for a person, as "an extraHeader" and a file. Neither
	// holds a secret.
	What, Place string

	Login credential.Credential // that of an Entry, a Variable or a Setting
	Entry *credfile.Login       // the entry itself
	// Command runs a helper, unless it is missing or credd's helper runs it. A docker
	// helper is given each of Servers in turn, until it has a login.
	Command, Servers []string

	// General is set if it is there for every host, and may well have nothing for this one.
	General bool
	// Tentative is set if the program goes on to the next source when the host
	// refuses this one.
	Tentative bool
	// Masks is set if the program sends this login even after it has asked a helper,
	// and then reports a refusal as that of the helper's login.
	Masks bool
}

// OfEntry returns the source that is an entry of a file.
func OfEntry(e *credfile.Login) Source {
	return Source{Kind: Entry, What: "the login", Place: e.Where(), Login: e.Credential, Entry: e}
}

// Exists reports whether s is a source at all.
func (s Source) Exists() bool { return s.Kind != 0 }

// IsCredd reports whether s is credd's helper.
func (s Source) IsCredd() bool { return s.Kind == Credd }

// IsStored reports whether the login is in the place itself, so that the program
// is sure to find it there.
func (s Source) IsStored() bool { return s.Kind == Entry || s.Kind == Variable || s.Kind == Setting }

func (s Source) String() string {
	if s.Place == "" {
		return s.What
	}
	return s.What + " in " + s.Place
}

// Sources are in the order in which a program looks. Each is what the program would
// turn to if those before it had no login, or were gone.
type Sources []Source

// First returns the first source, or the zero Source.
func (s Sources) First() Source {
	if len(s) == 0 {
		return Source{}
	}
	return s[0]
}

// BeforeCredd returns the sources that come before credd's helper. If the program
// never asks that, it returns them all, and false.
func (s Sources) BeforeCredd() (before Sources, asksCredd bool) {
	i := slices.IndexFunc(s, Source.IsCredd)
	if i < 0 {
		return s, false
	}
	return s[:i], true
}

// A Displaced is a source that wiring a rule would put out of use.
type Displaced struct {
	Source
	// Guarded is set if the user named this source for this very host. setup leaves
	// it in use unless it is told otherwise.
	Guarded bool
	// OnlyFor names the few that use it, such as "some repositories", unless all do.
	OnlyFor string
	// Mirrors is set for a helper that is handed each login that works, and so has
	// the same ones as a file that is read beside it.
	Mirrors bool
}

// AsRival returns the fault of a source that a program takes for a URL in place of credd.
func (s Source) AsRival(program, url string) Fault {
	host := credential.ParseAddress(url).Host
	fault := Fault{
		Detail:  fmt.Sprintf("for %s, %s takes %s in place of credd's", host, program, s),
		Fix:     fmt.Sprintf("take %s out of %s, and keep the rest", s.What, s.Place),
		RivalAt: url, Minor: s.General,
	}
	switch s.Kind {
	case Variable:
		fault.Fix = "unset " + failure.ShellWord(s.What)
	case Helper:
		fault.Detail = fmt.Sprintf("for %s, %s asks %s before credd", host, program, s)
		if s.Place == "" { // the program has picked it by itself
			fault.Fix = fmt.Sprintf("erase any login for %s from %s", host, s.What)
		}
	}
	return fault
}
