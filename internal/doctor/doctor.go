// Package doctor follows each rule from the clients' own config to Vault, and
// says how to mend each link that is broken. It changes nothing, mints nothing,
// and asks no host but Vault.
package doctor

import (
	"slices"
	"strings"

	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/setup"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
	"credd/internal/tool/plaintext"
	"credd/internal/tool/wiring"
)

// An exam is one run of the doctor.
type exam struct {
	checklist
	machine *tool.Machine
	daemon  control.Client
	vault   *vaultLogins
	needs   wiring.Needs
	named   map[rivalKey]bool // the rivals that have a line
	// forceIsSafe has what forceLosesNothing has found so far.
	forceIsSafe map[credential.Client]bool
}

func newExam(machine *tool.Machine, daemon control.Client) *exam {
	return &exam{
		checklist: newChecklist(), machine: machine, daemon: daemon,
		vault: &vaultLogins{daemon: daemon}, named: map[rivalKey]bool{}, forceIsSafe: map[credential.Client]bool{},
	}
}

// Examine checks the clients of this process's user, and the daemon at path.
func Examine(path socket.Path, source config.Source) Report {
	scope := lookup.ScopeAt(path)
	scope.InRepository = true
	e := newExam(tool.Read(scope), control.Connect(path))
	status, reached := e.checkDaemon(source)
	e.checkClients()
	// From a config, setup also wires the rules that the daemon hides from this uid,
	// and those would look like leftovers.
	if reached && (path.Personal && status.Config.HiddenRules == 0 || setup.FollowsDaemon(path, source)) {
		e.checkDrift()
	}
	e.checkPlainSecrets()
	return Report{OK: !e.hasFailed(), Checks: e.checks}
}

// Diagnose returns the worst that doctor would say of how one program gets its login
// for a URL, which the pattern of a rule matches. If offline, it does not ask Vault, and
// so advises giving up no login.
func Diagnose(
	machine *tool.Machine, daemon control.Client, program tool.Program, pattern rule.Pattern, url string, offline bool,
) (_ Check, found bool) {
	e := newExam(machine, daemon)
	status, _ := daemon.Status() // the daemon has just named the rule
	e.vault.refused, e.vault.offline = status.Refused, offline
	e.needs = wiring.NeedsOfReport(status.Config)
	e.checkURL(program, pattern, url)
	if i := slices.IndexFunc(e.checks, func(c Check) bool { return c.Status == Fail }); i >= 0 {
		return e.checks[i], true
	}
	if len(e.checks) == 0 {
		return Check{}, false
	}
	return e.checks[0], true
}

// checkDrift finds wiring that is left over from an earlier config.
func (e *exam) checkDrift() {
	path, behind := setup.Behind(e.needs)
	if behind {
		e.add("setup", Fail, lookup.RunSetup, "%s is no longer what the config calls for", path)
	}
}

// checkPlainSecrets warns of the other tools' files, unless a line has named one already.
func (e *exam) checkPlainSecrets() {
	for _, find := range plaintext.Search(e.machine.Home) {
		if !slices.ContainsFunc(e.checks, func(c Check) bool { return strings.Contains(c.Detail, find.Path+":") }) {
			e.add("secret", Warn, find.Recipe, "%s", find)
		}
	}
}
