package check

import (
	"fmt"
	"strings"

	"credd/internal/check/source"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/tool"
	"credd/internal/tool/checklist"
	"credd/internal/tool/tofu"
	"credd/internal/tool/wiring"
	"credd/internal/wire"
)

// notWired says why a client does not get its login from a rule that matches.
func (c *checker) notWired(r request, matched wire.RuleReport) verdict {
	switch r.kind {
	case source.Download:
		return newVerdict(NotWired, useAnotherSource,
			"%s wants a login, and %s asks no helper for an https source", r.host(), r.program)
	case source.TerragruntModule:
		// terragrunt's own variable would go to every registry that the repository names.
		variable := tofu.TokenVariable(terragruntHost(r.url))
		fix := "credd run --env " + shellWord(variable+"="+r.host()) + " -- terragrunt init"
		return newVerdict(NotWired, fix, "terragrunt asks no helper for a tfr:// source")
	}
	key := fmt.Sprint(r.program, " ", r.client, " ", matched.Pattern)
	diagnosis := c.diagnoses.get(key, func() verdict { return c.diagnose(r, matched) })

	// git's config has the part of the rule's path that comes before any wildcard.
	_, _, rulePath := credential.SplitURL(matched.Pattern)
	literal, _, _ := strings.Cut(rulePath, "{")
	literal, _, _ = strings.Cut(literal, "*")
	path := control.TypedAddress(r.url).Path
	switch {
	case r.client == credential.Docker && rulePath != "" && !r.sendsPath:
		return newVerdict(NotWired, c.addRule(r),
			"the rule %q needs a path, and %s tells its helper only the host", matched.Pattern, r.program)
	case diagnosis.status != "":
		return diagnosis
	case r.client == credential.Git && len(path) >= len(literal) && path[:len(literal)] != literal:
		return newVerdict(NotWired,
			fmt.Sprintf("write %q in both the URL and the rule at %s, then run `credd setup`",
				path[:len(literal)], matched.Source),
			"the rule %q matches in any letter case, but git compares paths by case, "+
				"and so does not ask credd", matched.Pattern)
	case r.login.Origin != "":
		return newVerdict(NotWired, "credd doctor",
			"%s takes its login for %s from %s, not from credd", r.program, r.host(), r.login.Origin)
	}
	return newVerdict(NotWired, c.machine.WireWith(),
		"%s does not ask credd about %s", r.program, r.host())
}

// diagnose returns the first fault that doctor finds in a program's config for
// one rule, or the zero verdict.
func (c *checker) diagnose(r request, matched wire.RuleReport) verdict {
	exam := c.machine
	exam.Needs = wiring.NeedsOfReport(wire.ConfigReport{Rules: []wire.RuleReport{matched}})
	exam.IgnoreRepository, exam.Offline = true, c.Offline
	status, _ := c.daemon.Status() // the daemon has just named the rule
	exam.Refused = status.Refused
	for _, program := range tool.All {
		program.Check(&exam)
	}
	name, grade := r.program, checklist.Fail
	if r.kind == source.OCIModule {
		name, grade = checklist.TofuOCI, checklist.Warn
	}
	for _, line := range exam.Checks {
		if line.Name == name && line.Status == grade {
			return verdict{status: NotWired, detail: line.Detail, fix: line.Fix}
		}
	}
	return verdict{}
}
