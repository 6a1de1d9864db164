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
	for _, r := range s.Around(q.Target.Name) {
		if r != winner.Rule && r.UIDs.Has(q.UID) && r.Pattern.nameFits(q.Target) {
			misses = append(misses, Miss{r, r.whyNot(q)})
		}
	}
	return misses
}

// Matches reports whether a rule with this pattern would answer the client for
// t, if it were the only rule.
func (p Pattern) Matches(client credential.Client, t credential.Target) bool {
	if !p.MatchesHost(t) || !p.schemeFits(Query{Client: client, Target: t}) || len(t.Path) < len(p.Segments) {
		return false
	}
	for i, part := range p.Segments {
		isRepository := i == len(p.Segments)-1 && part.Literal == credential.TrimGit(t.Path[i])
		if !part.wild() && part.Literal != t.Path[i] && !isRepository {
			return false
		}
	}
	return p.capturesFit(t)
}

// MatchesHost reports whether the pattern is for t's name and port, whatever
// the scheme and the path.
func (p Pattern) MatchesHost(t credential.Target) bool {
	return p.Labels == nil || p.Port == t.Port && p.nameFits(t)
}

func (p Pattern) nameFits(t credential.Target) bool {
	labels := strings.Split(t.Name, ".")
	return p.Labels == nil || slices.EqualFunc(p.Labels, labels, func(part Part, label string) bool {
		return part.Literal == label || part.wild() && !t.IsIP()
	})
}

func (r *Rule) whyNot(q Query) string {
	switch p := r.Pattern; {
	case r.Serves(q.Client, q.UID) && p.Matches(q.Client, q.Target):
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
