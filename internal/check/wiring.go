package check

import (
	"fmt"
	"strings"

	"credd/internal/check/source"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/doctor"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
	"credd/internal/tool/tofu"
	"credd/internal/wire"
)

// notWired says why a client does not get its login from a rule that matches.
func (c *checker) notWired(r request, matched wire.RuleReport) verdict {
	if r.kind == source.TerragruntModule {
		// terragrunt's own variable would go to every registry that the repository names.
		variable := tofu.TokenVariable(tofu.TerragruntHost(r.url))
		fix := "credd run --env " + failure.Command(variable+"="+r.host()) + " -- terragrunt init"
		return newVerdict(NotWired, fix, "terragrunt asks no helper for a tfr:// source")
	}
	key := r.reader.Name + " " + r.url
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
	case r.client == credential.Git && len(path) >= len(literal) && path[:len(literal)] != literal:
		return newVerdict(NotWired,
			fmt.Sprintf("write %q in both the URL and the rule at %s, then run `credd setup`",
				path[:len(literal)], matched.Source),
			"the rule %q matches in any letter case, but git compares paths by case, "+
				"and so does not ask credd", matched.Pattern)
	case diagnosis.status != "":
		return diagnosis
	case r.hasOtherLogin():
		return newVerdict(NotWired, "credd doctor",
			"%s takes its login for %s from %s, not from credd", r.program, r.host(), r.login)
	}
	return newVerdict(NotWired, "credd doctor", "%s does not ask credd about %s", r.program, r.host())
}

// diagnose returns what doctor says of a program's config for a request that a rule
// matches, or the zero verdict.
func (c *checker) diagnose(r request, matched wire.RuleReport) verdict {
	pattern, _ := rule.ParsePattern(matched.Pattern) // the daemon has parsed it
	c.looking.Lock()
	defer c.looking.Unlock()
	line, found := doctor.Diagnose(c.machine(), c.daemon, r.reader, pattern, r.url, c.Offline)
	if !found {
		return verdict{}
	}
	return verdict{status: NotWired, detail: line.Detail, fix: line.Fix}
}

func (c *checker) program(name string) tool.Program { return c.machine().Program(name) }

// sources returns where a program looks for its login to a URL.
func (c *checker) sources(program tool.Program, url string) lookup.Sources {
	c.looking.Lock()
	defer c.looking.Unlock()
	return program.Sources(url)
}

// expecting returns r with the source that is likely to give its login, where none is
// asked. A helper before credd's may well have nothing for the host.
func (r request) expecting(sources lookup.Sources) request {
	r.login = sources.First()
	for _, source := range sources {
		if source.IsStored() || source.IsCredd() {
			r.login = source
			return r.reaching(source)
		}
	}
	return r
}

// reaching returns r as a request for which the client gets as far as this source.
func (r request) reaching(source lookup.Source) request {
	if source.IsCredd() {
		r.asksCredd, r.sendsPath = true, len(source.Servers) > 1
	}
	return r
}
