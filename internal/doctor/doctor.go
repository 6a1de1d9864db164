// Package doctor follows each rule from the clients' own config to Vault, and
// says how to mend each link that is broken. It changes nothing, mints nothing,
// and asks no host but Vault.
package doctor

import (
	"credd/internal/config"
	"credd/internal/setup"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/checklist"
)

// A Report is the whole checklist.
type Report struct {
	OK     bool              `json:"ok"`
	Checks []checklist.Check `json:"checks"`
}

// An exam is the checklist so far.
type exam struct{ checklist.Exam }

// Examine checks the clients of this process's user, and the daemon at path.
func Examine(path socket.Path, source config.Source) Report {
	e := &exam{checklist.NewExam(path)}
	status, reached := e.checkDaemon(source)
	for _, program := range tool.All {
		program.Check(&e.Exam)
	}
	// setup also wires the rules that the daemon hides from this uid, and those
	// would look like leftovers.
	if reached && path.Personal && status.Config.HiddenRules == 0 {
		e.checkDrift()
	}
	return Report{OK: !e.Failed(), Checks: e.Checks}
}

// checkDrift finds wiring that is left over from an earlier config.
func (e *exam) checkDrift() {
	path, behind := setup.Behind(e.Needs)
	if behind {
		e.Add("setup", checklist.Fail, checklist.RunSetup,
			"%s is no longer what the config calls for", path)
	}
}
