package git

import (
	"fmt"
	"path/filepath"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/tool/checklist"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// Check finds what keeps git from calling credd.
func (Tool) Check(e *checklist.Exam) {
	if !e.Needs.WantsGit() || !wiring.Installed("git") {
		return
	}
	// tofu clones its modules outside any repository, and the user perhaps in one.
	outside, err := gitSettings(outsideRepository)
	if err != nil {
		e.AddError("git", err)
		return
	}
	here := outside
	if !e.IgnoreRepository {
		here, _ = gitSettings("") // git reports a repository's broken config at every turn
	}
	patterns := e.Needs.Git
	if e.Needs.Remember {
		patterns = append(slices.Clone(patterns),
			rule.Pattern{Text: "the hosts whose logins it remembers"})
	}
	for _, p := range patterns {
		url := p.URL("probe")
		general, local := applying(outside, url), applying(here, url)
		switch i := slices.IndexFunc(helpersIn(local), isOurs); {
		case slices.ContainsFunc(helpersIn(general), isOurs):
			checkHelpers(e, p, general)
			if !slices.Equal(general, local) {
				checkHelpers(e, p, local)
			}
		case i >= 0:
			e.Add("git", checklist.Fail, wiringFix(e),
				"credd's helper for %s is set only in %s, so module clones will miss it", p.Text,
				helpersIn(local)[i].file)
		default:
			e.Add("git", checklist.Fail, wiringFix(e), "git does not call credd for %s", p.Text)
		}
	}
	checkRivals(e, here)
	e.CheckCopies("git", Logins())
	e.Pass("git", "calls credd for each of its rules")
}

func writesToDisk(h setting) error {
	return failure.Fault.
		Failf("%s can write to disk the passwords that credd remembers, or gives under a rule for *",
			h.title()).
		WithHint("%s", removal(h))
}

func isOurs(s setting) bool { return s.runs(wiring.GitHelper) }

func wiringFix(e *checklist.Exam) string {
	variables, _ := includeEnv(filepath.Join(e.Sidecar, "gitconfig"))
	return e.WireWith(variables...)
}

func checkHelpers(e *checklist.Exam, p rule.Pattern, settings []setting) {
	helpers := helpersIn(settings)
	ours := slices.IndexFunc(helpers, isOurs)
	if ours < 0 { // a repository's own config has reset the list
		reset := settings[len(settings)-1]
		for _, s := range settings {
			if s.name == "helper" && s.value == "" {
				reset = s
			}
		}
		e.Add("git", checklist.Fail, unset(e, reset),
			"%s turns credd's helper off for %s", reset.file, p.Text)
		return
	}
	if program := helpers[ours].program(); !filepath.IsAbs(program) {
		e.CheckOnPath("git", program)
	} else if !wiring.IsHelper(program, wiring.GitHelper) {
		e.Add("git", checklist.Fail, wiringFix(e),
			"git runs %s, which is missing or is another program", program)
	}
	if p.Segments != nil && !usesPath(settings) {
		e.Add("git", checklist.Fail, wiringFix(e),
			"git does not send the path that %s needs, since useHttpPath is off", p.Text)
	}
	for i, h := range helpers {
		switch {
		case isOurs(h):
		case p.Labels == nil && h.runs(storeHelper):
			// Under * the user's other helpers are meant to stay.
			warning := failure.From(writesToDisk(h))
			if !servesEachStoredLogin(e) {
				// Otherwise its other logins would stop working.
				warning.Hint = checklist.RunImport + " && " + warning.Hint
			}
			e.AddError("git", warning)
		case p.Labels == nil:
		case i < ours:
			e.Add("git", checklist.Fail, overrule(e, p, h),
				"%s answers for %s before credd, and is given its passwords", h.title(), p.Text)
		case !h.runs(cacheHelper):
			e.Add("git", checklist.Fail, overrule(e, p, h),
				"%s comes after credd, and can write to disk the passwords for %s", h.title(), p.Text)
		}
	}
}

// overrule returns the fix for another helper, which may hold the only login that
// works: for the rule's hosts, or for others if the fix takes the helper away.
func overrule(e *checklist.Exam, p rule.Pattern, h setting) string {
	fix := unset(e, h)
	_, isExact := p.ExactHost()
	switch {
	case h.value == "store" && servesEachStoredLogin(e):
	case fix == wiringFix(e) && (!isExact || e.Serves(credential.Git, p.URL("probe"))):
	case h.runs(cacheHelper):
	default:
		return "put that helper's logins in Vault first; then: " + fix
	}
	return fix
}

// servesEachStoredLogin also counts the logins that are not in use outside a
// repository, since the helper of a repository may use them.
func servesEachStoredLogin(e *checklist.Exam) bool {
	return !slices.ContainsFunc(credfile.Logins(Logins().Find(e.Home)), func(l *credfile.Login) bool {
		return l.File != netrcFile(e.Home) && !e.Serves(l.Client, l.URL)
	})
}

// unset returns the fix for a setting that is in credd's way. credd's wiring
// overrules those that git reads before it, and so need not remove them.
func unset(e *checklist.Exam, s setting) string {
	if e.Sidecar != "" || s.scope == "system" || s.scope == "global" {
		return wiringFix(e)
	}
	return removal(s)
}

func removal(s setting) string {
	if s.file == "" && !s.alone {
		return fmt.Sprintf("take that %s out of the %s, and keep their other settings", s.name, s.place())
	}
	if s.file == "" {
		return "unset GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS"
	}
	return configCommand(s) + " --unset-all " + userfile.ShellQuote(s.key)
}

// configCommand returns the start of a command that edits a setting's file.
func configCommand(s setting) string {
	if s.scope == "local" && !filepath.IsAbs(s.file) {
		return "git config --local" // its path is from the top of the repository
	}
	return "git config --file " + userfile.ShellQuote(s.file)
}
