package doctor

import (
	"slices"

	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
)

// checkClients judges each program on this machine that the config has a use for.
func (e *exam) checkClients() {
	ruled := e.ruledURLs()
	programs := slices.DeleteFunc(slices.Clone(e.machine.Programs()), func(p tool.Program) bool {
		return !p.Present || !e.needs.Wants(p.Client)
	})
	for i, p := range programs {
		e.checkProgram(p, ruled[p.Client])
		if isLast := i+1 == len(programs) || programs[i+1].Heading != p.Heading; isLast && !p.Rare {
			e.pass(p.Heading, "calls credd wherever the config needs it")
		}
	}
	e.checkFiles()
}

func (e *exam) checkProgram(p tool.Program, ruled []ruledURL) {
	if p.Err != nil {
		e.addFault(p, lookup.FaultOf(p.Err))
		return
	}
	patterns := e.needs.For(p.Client)
	if e.needs.Remember && p.Name == p.Heading {
		patterns = append(slices.Clone(patterns), rule.Pattern{Text: "the hosts whose logins it remembers"})
	}
	for _, pattern := range patterns {
		e.checkURL(p, pattern, pattern.URL("probe"))
	}
	for _, r := range ruled {
		e.checkURL(p, r.pattern, r.url)
	}
	for _, fault := range p.Model.Faults(p.Name, e.needs) {
		if fault.RivalAt == "" || p.Client == credential.AWS || e.vault.hasRule(p.Client, fault.RivalAt) {
			e.addFault(p, fault)
		}
	}
}

// A ruledURL is one that a tool's config has something for, and a rule matches. The
// tool may treat it otherwise than the rest of that rule.
type ruledURL struct {
	url     string
	pattern rule.Pattern
}

func (e *exam) ruledURLs() map[credential.Client][]ruledURL {
	ruled, urls := map[credential.Client][]ruledURL{}, e.machine.URLs()
	for _, client := range credential.Clients {
		if len(e.needs.For(client)) == 0 {
			continue
		}
		patterns := map[string]rule.Pattern{}
		for _, pattern := range e.needs.For(client) {
			patterns[pattern.Text] = pattern
		}
		for _, url := range urls {
			if explained := e.vault.explain(client, url); explained.Rule != nil {
				if pattern, isWired := patterns[explained.Rule.Pattern]; isWired {
					ruled[client] = append(ruled[client], ruledURL{url, pattern})
				}
			}
		}
	}
	return ruled
}

// checkURL reports whatever a program takes before credd for a URL, and why it does
// not ask credd at all.
func (e *exam) checkURL(p tool.Program, pattern rule.Pattern, url string) {
	before, asksCredd := p.Sources(url).BeforeCredd()
	if asksCredd && len(before) == 0 {
		return
	}
	displaced := p.Model.Displaced(p.Client, pattern)
	if !asksCredd {
		fault, matters := p.Model.WhyUnwired(p.Name, pattern, url)
		if !matters {
			return
		}
		e.addUnwired(p, pattern, fault, displaced)
	}
	isDisplaced := map[string]bool{}
	for _, d := range displaced {
		isDisplaced[d.String()] = true
	}
	for _, source := range before {
		switch {
		case isDisplaced[source.String()]: // the wiring is at fault, and has a line
		case source.Kind == lookup.Helper && (!asksCredd || pattern.Labels == nil):
			// A rule for every host is meant to leave the user's helpers in place.
		default:
			e.addRival(p, source, url)
		}
	}
}

// addUnwired adds the fault of a program that does not ask credd. Where setup has left
// the place to a login of the user's, that is the cause.
func (e *exam) addUnwired(p tool.Program, pattern rule.Pattern, fault lookup.Fault, displaced []lookup.Displaced) {
	i := slices.IndexFunc(displaced, func(d lookup.Displaced) bool { return d.Guarded })
	if i < 0 || fault.Fix != lookup.RunSetup {
		e.addFault(p, fault)
		return
	}
	fault.Detail += ": that would put " + displaced[i].String() + " out of use"
	fault.Fix = lookup.RunSetup + " --force"
	if !e.forceLosesNothing(p.Client) {
		fault.Fix = "`" + RunImport + "` moves the logins that credd lacks; then: " + fault.Fix
	}
	if pattern.IsOneHost() {
		fault.RivalAt = pattern.URL("")
	}
	e.addWeighed(p, fault, displaced[i].Source)
}

// forceLosesNothing reports whether credd serves every login that `setup --force` would
// put out of use, since that takes all of a client's places at once.
func (e *exam) forceLosesNothing(client credential.Client) bool {
	if safe, known := e.forceIsSafe[client]; known {
		return safe
	}
	losesOne := slices.ContainsFunc(e.needs.For(client), func(pattern rule.Pattern) bool {
		return slices.ContainsFunc(e.machine.Displaced(client, pattern), func(d lookup.Displaced) bool {
			url := pattern.URL("probe")
			if d.Entry != nil {
				url = d.Entry.URL
			}
			// A store for every host keeps the logins that it holds.
			return d.Guarded && !d.General && !e.vault.serves(client, url, false)
		})
	})
	e.forceIsSafe[client] = !losesOne
	return !losesOne
}
