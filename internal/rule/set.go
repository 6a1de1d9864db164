package rule

import (
	"fmt"
	"slices"
	"strings"

	"credd/internal/credential"
)

const maxCapture = 255 // bytes, as in a file name

// A Set finds the rule for a request, in a time that does not depend on how
// many rules it has. The zero Set is empty. It is safe for concurrent use once
// nothing more is added.
type Set struct {
	rules   []*Rule
	hosts   node // by port, then by labels from the right
	anyHost node // by path
	// byName has positions in rules, by the host's name. Those with a wildcard in it are under "".
	byName map[string][]int
}

// A node of the tree. Its child "" is the wildcard's.
type node struct {
	children map[string]*node
	paths    *node   // where a host ends: the tree of its path segments
	rules    []*Rule // where a path ends
}

func (n *node) grow(key string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	if n.children[key] == nil {
		n.children[key] = new(node)
	}
	return n.children[key]
}

// Add puts r in the set, unless it would tie with a rule that is there.
func (s *Set) Add(r *Rule) error {
	n := &s.anyHost
	if r.Pattern.Labels != nil {
		n = s.hosts.grow(r.Pattern.Port)
		for _, label := range slices.Backward(r.Pattern.Labels) {
			n = n.grow(label.Literal)
		}
		if n.paths == nil {
			n.paths = new(node)
		}
		n = n.paths
	}
	for _, segment := range r.Pattern.Segments {
		n = n.grow(segment.Literal)
	}
	for _, other := range n.rules {
		for _, client := range r.Clients {
			sameCallers := slices.Contains(other.Clients, client) && other.UIDs.Overlaps(r.UIDs)
			if sameCallers && other.Pattern.HTTP == r.Pattern.HTTP {
				return fmt.Errorf("it ties with the rule at %s for %s", other.Source, client)
			}
		}
	}
	// Docker and tofu have no scheme, so they take either; https first.
	if r.Pattern.HTTP {
		n.rules = append(n.rules, r)
	} else {
		n.rules = slices.Insert(n.rules, 0, r)
	}
	if s.byName == nil {
		s.byName = map[string][]int{}
	}
	name, _ := r.Pattern.ExactName()
	s.rules, s.byName[name] = append(s.rules, r), append(s.byName[name], len(s.rules))
	return nil
}

// All returns the rules in the order they were added.
func (s *Set) All() []*Rule { return s.rules }

// Around returns, in their order, the rules for a host's name and those with a wildcard
// in theirs. No other can match that host.
func (s *Set) Around(name string) []*Rule {
	positions := slices.Concat(s.byName[name], s.byName[""])
	slices.Sort(positions)
	var rules []*Rule
	for _, i := range slices.Compact(positions) {
		rules = append(rules, s.rules[i])
	}
	return rules
}

// A Query is a request in normal form.
type Query struct {
	Client credential.Client
	UID    uint32
	Target credential.Target
}

// A Match is the winning rule, and what the request gives its templates.
type Match struct {
	*Rule
	Vars Vars
}

// Match returns the one rule that answers q.
func (s *Set) Match(q Query) (Match, bool) {
	var r *Rule
	if byPort := s.hosts.children[q.Target.Port]; byPort != nil {
		r = byPort.matchHost(&q, q.Target.Name)
	}
	if r == nil {
		r = s.anyHost.matchPath(&q, q.Target.Path)
	}
	if r == nil {
		return Match{}, false
	}
	return Match{r, r.Pattern.Vars(q.Target)}, true
}

// matchHost consumes name from the right, and tries literal labels first.
func (n *node) matchHost(q *Query, name string) *Rule {
	switch {
	case n == nil:
		return nil
	case name == "":
		return n.paths.matchPath(q, q.Target.Path)
	}
	dot := strings.LastIndexByte(name, '.')
	label, rest := name[dot+1:], name[:max(dot, 0)]
	if r := n.children[label].matchHost(q, rest); r != nil {
		return r
	}
	// An address has no labels: *.0.0.1 is nobody's domain.
	if wild := n.children[""]; wild != nil && !q.Target.IsIP() {
		return wild.matchHost(q, rest)
	}
	return nil
}

// matchPath returns the rule with the longest path, and of those the one with
// a literal segment furthest to the left.
func (n *node) matchPath(q *Query, path []string) *Rule {
	if n == nil {
		return nil
	}
	var best *Rule
	consider := func(r *Rule) {
		if r != nil && (best == nil || len(r.Pattern.Segments) > len(best.Pattern.Segments)) {
			best = r
		}
	}
	if len(path) > 0 {
		consider(n.children[path[0]].matchPath(q, path[1:]))
		if bare := credential.TrimGit(path[0]); bare != path[0] && bare != "" {
			consider(n.children[bare].matchPath(q, nil))
		}
		consider(n.children[""].matchPath(q, path[1:]))
	}
	if best != nil {
		return best
	}
	for _, r := range n.rules {
		if r.Serves(q.Client, q.UID) && r.Pattern.schemeFits(*q) && r.Pattern.capturesFit(q.Target) {
			return r
		}
	}
	return nil
}

func (p Pattern) schemeFits(q Query) bool {
	return !q.Client.Traits().SendsScheme || p.HTTP == q.Target.HTTP
}

// capturesFit is what keeps a request inside its Vault prefix. Host labels
// need no such check, being valid DNS.
func (p Pattern) capturesFit(t credential.Target) bool {
	for i, segment := range p.Segments {
		if segment.Capture == "" {
			continue
		}
		v := credential.TrimGit(t.Path[i])
		if v == "" || v == "." || v == ".." || len(v) > maxCapture || !credential.IsWord(v) {
			return false
		}
	}
	return true
}

// Vars returns what a target that matches p gives to templates.
func (p Pattern) Vars(t credential.Target) Vars {
	vars := Vars{HostVar: t.Host()}
	rest := t.Name
	for _, part := range p.Labels {
		var label string
		label, rest, _ = strings.Cut(rest, ".")
		if part.Capture != "" {
			vars[part.Capture] = label
		}
	}
	for i, part := range p.Segments {
		if part.Capture != "" {
			vars[part.Capture] = credential.TrimGit(t.Path[i])
		}
	}
	return vars
}
