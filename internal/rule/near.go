package rule

import (
	"fmt"
	"slices"
	"strings"

	"credd/internal/credential"
)

// A Miss is a rule that comes close to answering a query.
type Miss struct {
	Rule   *Rule
	Reason string
}

// Near returns the caller's rules that fit q's host name and yet do not answer.
func (s *Set) Near(q Query) []Miss {
	winner, _ := s.Match(q)
	var misses []Miss
	for _, r := range s.rules {
		if r != winner.Rule && r.UIDs.Has(q.UID) && r.Pattern.nameFits(q.Target) {
			misses = append(misses, Miss{r, r.whyNot(q)})
		}
	}
	return misses
}

func (p Pattern) nameFits(t credential.Target) bool {
	return p.Labels == nil || slices.EqualFunc(p.Labels, strings.Split(t.Name, "."), func(part Part, label string) bool {
		return part.Literal == label || part.wild() && !t.IsIP()
	})
}

func (r *Rule) whyNot(q Query) string {
	var alone Set
	_ = alone.Add(r) // one rule cannot tie
	_, matches := alone.Match(q)
	switch p := r.Pattern; {
	case matches:
		return "the winner is more specific"
	case p.Labels != nil && p.Port != q.Target.Port:
		return "it is for another port"
	case !r.Serves(q.Client, q.UID):
		return fmt.Sprintf("it is not for %s", q.Client)
	case !p.schemeFits(q):
		return "it answers git over " + p.Scheme() + " only"
	case q.Target.Path == nil:
		return "it needs a path, and the request has none or one with a dot segment"
	case len(q.Target.Path) >= len(p.Segments) && !p.capturesFit(q.Target):
		return "a capture would hold more than a-z, 0-9, '.', '_' and '-'"
	}
	return "it is for another path"
}
