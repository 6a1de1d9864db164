// Package checklist collects the lines of `credd doctor`, to which each tool's
// package adds its own.
package checklist

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
	"credd/internal/wire"
)

// A Status is the result of a Check.
type Status string

// The statuses. Only Fail makes doctor fail.
const (
	Pass Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// A Check is one line of the checklist. It holds no value from a secret.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix is a shell command where the fault is on this machine, and advice
	// where it is in Vault or in the config.
	Fix string `json:"fix,omitempty"`
}

// RunSetup is the fix for wiring that is missing from a home.
const RunSetup = "credd setup"

// TofuOCI names the lines about the OCI registries of tofu's modules.
const TofuOCI = "tofu oci"

// An Exam is one run of the doctor.
type Exam struct {
	Home    string
	Bin     string // where credd's programs are
	Sidecar string // the shared volume, if the daemon is a sidecar
	Daemon  control.Client
	Needs   wiring.Needs
	Refused []wire.RefusalReport // the values in Vault that a host has refused
	// IgnoreRepository leaves out the git config of the working folder.
	IgnoreRepository bool
	// Offline keeps Vault from being asked, so that no login counts as served.
	Offline bool
	Checks  []Check
}

// NewExam returns an exam of this process's user and the daemon at path, with no
// needs yet.
func NewExam(path socket.Path) Exam {
	e := Exam{Daemon: control.Connect(path)}
	e.Home, _ = os.UserHomeDir()
	e.Bin, _ = socket.BinDir()
	run := filepath.Dir(path.File)
	if userfile.Exists(filepath.Join(run, socket.SidecarMarker)) {
		e.Sidecar = filepath.Dir(run)
	}
	return e
}

// Failed reports whether any check has failed.
func (e *Exam) Failed() bool {
	return slices.ContainsFunc(e.Checks, func(c Check) bool { return c.Status == Fail })
}

// Add adds a line, unless the list has the same one already.
func (e *Exam) Add(name string, status Status, fix, format string, args ...any) {
	c := Check{name, status, Printable(fmt.Sprintf(format, args...)), Printable(fix)}
	if !slices.Contains(e.Checks, c) {
		e.Checks = append(e.Checks, c)
	}
}

// AddError adds a failure whose fix is the error's hint.
func (e *Exam) AddError(name string, err error) {
	f := failure.From(err)
	e.Add(name, Fail, f.Hint, "%s", f.Message)
}

// Pass adds a line for name unless it has a failure already.
func (e *Exam) Pass(name, format string, args ...any) {
	if !slices.ContainsFunc(e.Checks, func(c Check) bool { return c.Name == name && c.Status == Fail }) {
		e.Add(name, Pass, "", format, args...)
	}
}

// WireWith returns the fix for a client that does not call credd: in a pod the
// variables that lead to the sidecar, and elsewhere setup.
func (e *Exam) WireWith(variables ...string) string {
	if e.Sidecar == "" {
		return RunSetup
	}
	fix := "export"
	for _, variable := range variables {
		fix += " " + userfile.ShellQuote(variable)
	}
	return fix
}

// CheckOnPath adds a failure unless a client that looks for this helper on PATH
// finds credd's.
func (e *Exam) CheckOnPath(name, program string) {
	fix := "export PATH=" + userfile.ShellQuote(e.Bin) + `:"$PATH"`
	path, err := exec.LookPath(program)
	if err != nil {
		e.Add(name, Fail, fix, "%s is not on PATH", program)
	} else if !wiring.IsHelper(path, program) {
		e.Add(name, Fail, fix, "another program, %s, comes before credd's on PATH", path)
	}
}

// Covers reports whether one of the patterns is for the host of a URL.
func Covers(patterns []rule.Pattern, url string) bool {
	return slices.ContainsFunc(patterns, func(p rule.Pattern) bool {
		p.Segments = nil
		return Matches(p, credential.Docker, url) // which takes either scheme
	})
}

// Matches reports whether a rule with this pattern would answer a client about a URL.
func Matches(p rule.Pattern, client credential.Client, url string) bool {
	address := control.TypedAddress(url)
	target, err := credential.NewTarget(client, address.Scheme, address.Host, address.Path)
	return err == nil && p.Matches(client, target)
}

// Printable escapes whatever in text could steer a terminal or hide other text.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
