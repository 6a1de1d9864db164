package lookup

import (
	"os"
	"os/exec"
	"path/filepath"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// A Scope says whose config is to be read.
type Scope struct {
	Home   string
	Bin    string // the folder of credd's programs
	Volume string // a sidecar's, if that is where the daemon is
	// InRepository also counts the config of the repository around the working folder.
	InRepository bool
	// Lasting leaves out what holds for this command only, such as the wiring of a
	// `credd run` around it.
	Lasting bool
}

// ScopeAt returns the scope of this process's user, whose clients call the daemon at path.
func ScopeAt(path socket.Path) Scope {
	var s Scope
	s.Home, _ = os.UserHomeDir()
	s.Bin, _ = socket.BinDir()
	if run := filepath.Dir(path.File); userfile.Exists(filepath.Join(run, socket.SidecarMarker)) {
		s.Volume = filepath.Dir(run)
	}
	return s
}

// RunSetup is the fix for wiring that is missing from a home.
const RunSetup = "credd setup"

// WiringFix returns the fix for a program that does not call credd: beside a sidecar
// these variables, each as NAME=value, and elsewhere setup.
func (s Scope) WiringFix(variables ...string) string {
	if s.Volume == "" {
		return RunSetup
	}
	fix := "export"
	for _, variable := range variables {
		fix += " " + failure.ShellWord(variable)
	}
	return fix
}

// A Model is one tool's config, read once. The time that a method takes for one host
// does not grow with the number of other hosts, and none starts a program for each.
type Model interface {
	// Programs lists those that read this config.
	Programs() []Program
	// Sources returns where a program looks for a login to url, which may name a user.
	Sources(program, url string) Sources
	// URLs lists those for which the config has something of their own.
	URLs() []string
	// Files returns the files of logins that exist, whether or not a program reads them now.
	Files() []*credfile.File
	// Displaced returns what may hold a lasting login now, and would no longer be
	// asked once a client's rule with this pattern is wired.
	Displaced(client credential.Client, pattern rule.Pattern) []Displaced
	// WhyUnwired says why credd is not among a program's sources for a URL that the
	// pattern matches. It returns false if the program could never use such a rule.
	WhyUnwired(program string, pattern rule.Pattern, url string) (Fault, bool)
	// Faults returns whatever else keeps a program from these needs.
	Faults(program string, n wiring.Needs) []Fault
}

// A Program is one of a tool's programs, or one way of running it.
type Program struct {
	Name    string
	Heading string            // of its lines in doctor
	Client  credential.Client // as which it calls credd
	// Present is set if this machine runs it, and it can ask credd.
	Present bool
	// OwnsFiles is set if it says which entries of some file count, even if it is not present.
	OwnsFiles bool
	// Rare is set if few people need it, so that its faults are only warnings.
	Rare bool
	Err  error // why it cannot read its config
}

// A Fault is something in a tool's config that keeps a rule from working.
type Fault struct {
	Detail string
	Fix    string // a command, or what to change and where
	Minor  bool   // the rule works for most, or it may be meant
	// RivalAt is set if Fix takes away a login for this URL, and so is safe only
	// once credd has one.
	RivalAt string
}

// FaultOf returns an error as a fault, with its hint as the fix.
func FaultOf(err error) Fault {
	cause := failure.From(err)
	return Fault{Detail: cause.Message, Fix: cause.Hint}
}

// IsCredd reports whether a program, by its path or on PATH, is credd's of this name.
func IsCredd(program, name string) bool {
	path, err := exec.LookPath(program)
	return err == nil && wiring.IsHelper(path, name)
}

// NotOnPath returns the fault of a helper that is looked for on PATH, and is not credd's.
func (s Scope) NotOnPath(program string) Fault {
	fault := Fault{
		Detail: program + " is not on PATH",
		Fix:    "export PATH=" + failure.ShellWord(s.Bin) + `:"$PATH"`,
	}
	if path, err := exec.LookPath(program); err == nil {
		fault.Detail = "another program, " + path + ", comes before credd's on PATH"
	}
	return fault
}
