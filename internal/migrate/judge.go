package migrate

import (
	"cmp"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/rule"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
)

// A standing is how an entry fares with the programs on this machine.
type standing struct {
	// displaced is set if wiring a rule for its host puts it out of use. If it is also
	// guarded, setup does that only when told to.
	displaced, guarded bool
	// foreign is set if it is in none of the places where a program looks.
	foreign bool
	// besideCredd is set if some program asks credd for its host, and never gets to it.
	besideCredd bool
	// hides lists the entries that a program would take next, ahead of credd, if it were gone.
	hides []*credfile.Login
	// unwired says why its program would not ask credd if it were gone.
	unwired string
}

// A judge works out the standing of each entry from the programs' sources.
type judge struct {
	machine *tool.Machine
	hosts   map[string]*displacement // by the key of a rule
}

// A displacement is what wiring one rule would put out of use.
type displacement struct {
	entries map[*credfile.Login]lookup.Displaced
	// others are the helpers, and the entries that only some repositories use.
	others []lookup.Displaced
}

func newJudge(machine *tool.Machine) judge { return judge{machine, map[string]*displacement{}} }

// known returns the items of files in which the programs look.
func (j judge) known(files []*credfile.File) []*Item {
	items := newItems(files)
	for _, item := range items {
		if item.URL != "" {
			j.place(item)
			j.guard(item)
		}
	}
	j.holdBackRivals(items)
	return items
}

// named returns the items of a file that only the user has named.
func (j judge) named(file *credfile.File) []*Item {
	items := foreignItems(file)
	for _, item := range items {
		if item.URL != "" {
			item.unwired = j.whyNoneAsksCredd(item.Login)
			j.guard(item)
		}
	}
	return items
}

func newItems(files []*credfile.File) []*Item {
	var items []*Item
	for _, l := range credfile.Logins(files) {
		items = append(items, &Item{Login: l})
	}
	return items
}

// foreignItems returns the items of a file for which no tool's config says how it is used.
func foreignItems(file *credfile.File) []*Item {
	hidden := map[*credfile.Login][]*credfile.Login{}
	for _, l := range file.Logins {
		hidden[l.HiddenBy] = append(hidden[l.HiddenBy], l)
	}
	items := newItems([]*credfile.File{file})
	for _, item := range items {
		item.foreign, item.hides = true, hidden[item.Login]
	}
	return items
}

func (j judge) programsOf(client credential.Client) []tool.Program {
	return slices.DeleteFunc(slices.Clone(j.machine.Programs()), func(p tool.Program) bool { return p.Client != client })
}

// place finds an entry among the sources of each program. It is in use if one of them
// gets to it.
func (j judge) place(item *Item) {
	d := j.displacementAt(item.Login)
	own, isDisplaced := d.entries[item.Login]
	item.displaced, item.guarded = isDisplaced && own.OnlyFor == "", own.Guarded
	item.unwired = j.whyNoneAsksCredd(item.Login)

	inUse, instead := false, ""
	for _, p := range j.programsOf(item.Client) {
		sources := p.Sources(item.Request())
		before, asksCredd := sources.BeforeCredd()
		i := slices.IndexFunc(sources, func(s lookup.Source) bool { return s.Entry == item.Login })
		if i < 0 {
			item.besideCredd = item.besideCredd || p.Present && asksCredd && !slices.ContainsFunc(before, lookup.Source.IsStored)
			instead = cmp.Or(instead, sources.First().String())
			continue
		}
		if !asksCredd {
			item.unwired = cmp.Or(item.unwired, notWired(p, item.Login))
		}
		if winner := takenBefore(sources, i); winner.Exists() {
			instead = winner.String()
		} else {
			inUse = true
		}
		for _, next := range before[min(i+1, len(before)):] {
			if hidden, isGoing := d.entries[next.Entry]; next.Entry != nil && (!isGoing || hidden.OnlyFor != "") {
				item.hides = append(item.hides, next.Entry)
			}
		}
	}
	switch {
	case inUse:
	case own.OnlyFor != "":
		item.Unfit = cmp.Or(item.Unfit, "only "+own.OnlyFor+" use it, and a rule would give it to all")
	case instead != "":
		item.Unused = cmp.Or(item.Unused, instead+" is used in its place")
	default:
		item.Unused = cmp.Or(item.Unused, string(item.Client)+" does not read this file for this host")
	}
}

// takenBefore returns the source that keeps a program from getting to sources[i], if any.
func takenBefore(sources lookup.Sources, i int) lookup.Source {
	for _, earlier := range sources[:i] {
		if earlier.IsStored() && (!earlier.Tentative || sources[i].Tentative) {
			return earlier
		}
	}
	return lookup.Source{}
}

func (j judge) whyNoneAsksCredd(l *credfile.Login) string {
	programs := j.programsOf(l.Client)
	for _, p := range programs {
		if _, asksCredd := p.Sources(l.Request()).BeforeCredd(); asksCredd && !p.Rare {
			return ""
		}
	}
	return notWired(programs[0], l)
}

func notWired(p tool.Program, l *credfile.Login) string {
	reason := p.Name + " does not call credd for this host"
	if pattern, _, ok := patternOf(l); ok {
		if fault, found := p.Model.WhyUnwired(p.Name, pattern, l.URL); found {
			reason = fault.Detail
		}
	}
	return reason + "; see `credd doctor`"
}

// guard holds back an entry whose rule would put out of use what may give another login.
func (j judge) guard(item *Item) {
	for _, other := range j.displacementAt(item.Login).others {
		switch {
		case other.Entry == item.Login, other.IsStored() && item.Is(other.Login):
		case other.OnlyFor != "":
			item.Unfit = cmp.Or(item.Unfit, "a rule would replace "+other.String()+", which "+other.OnlyFor+" use")
			return
		case !other.Mirrors || !item.displaced:
			// A helper that makes tokens of its own leaves a copy in the file, which soon expires.
			item.Unfit = cmp.Or(item.Unfit, "a rule would replace "+other.String()+", which may have another login, or renew this one")
			return
		}
	}
}

func (j judge) displacementAt(l *credfile.Login) *displacement {
	pattern, key, ok := patternOf(l)
	if d := j.hosts[key]; d != nil {
		return d
	}
	d := &displacement{entries: map[*credfile.Login]lookup.Displaced{}}
	j.hosts[key] = d
	if ok {
		d.add(j.machine, l.Client, pattern)
	}
	return d
}

func (d *displacement) add(machine *tool.Machine, client credential.Client, pattern rule.Pattern) {
	for _, displaced := range machine.Displaced(client, pattern) {
		if _, isKnown := d.entries[displaced.Entry]; isKnown {
			continue
		}
		if displaced.Entry != nil {
			d.entries[displaced.Entry] = displaced
		}
		if displaced.Entry == nil || displaced.OnlyFor != "" {
			d.others = append(d.others, displaced)
		}
	}
}

// holdBackRivals holds back the entries of a host for which a program tries one login,
// and another if that is refused. The files do not say which of the two works.
func (j judge) holdBackRivals(items []*Item) {
	reasons := map[string]string{} // by the key of a rule
	judged := map[string]bool{}
	for _, item := range items {
		_, key, ok := patternOf(item.Login)
		if !ok || judged[key] {
			continue
		}
		judged[key] = true
		for _, p := range j.programsOf(item.Client) {
			first, second := triedInTurn(p.Sources(item.URL))
			if second != nil && !first.Is(second.Credential) {
				_, firstKey, _ := patternOf(first)
				reasons[key] = p.Heading + " tries " + first.Where() + ", and " + second.Where() +
					" if that is refused; remove the one that is out of date"
				reasons[firstKey] = reasons[key]
			}
		}
	}
	for _, item := range items {
		if _, key, _ := patternOf(item.Login); reasons[key] != "" {
			item.Unfit, item.Keep = reasons[key], reasons[key]
		}
	}
}

// triedInTurn returns a host's own entry that a program sends first, and the one that
// it turns to if that is refused. Both are nil if there is no such pair.
func triedInTurn(sources lookup.Sources) (first, second *credfile.Login) {
	if head := sources.First(); head.Tentative && !head.General {
		for _, s := range sources {
			if s.Entry != nil && !s.Tentative {
				return head.Entry, s.Entry
			}
		}
	}
	return nil, nil
}
