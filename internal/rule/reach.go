package rule

import (
	"regexp"
	"slices"
	"strings"
)

// A Reach is the Vault paths that some templates can give. The zero Reach is empty.
type Reach struct {
	fixed    map[string]bool
	patterns []*regexp.Regexp
}

// Add widens the reach.
func (r *Reach) Add(templates ...Template) {
	if r.fixed == nil {
		r.fixed = map[string]bool{}
	}
	for _, t := range templates {
		if text := t.String(); !r.fixed[text] {
			if r.fixed[text] = true; !t.Fixed() {
				r.patterns = append(r.patterns, t.regexp())
			}
		}
	}
}

// Has reports whether one of the templates can give path.
func (r *Reach) Has(path string) bool {
	return r.fixed[path] || slices.ContainsFunc(r.patterns, func(p *regexp.Regexp) bool { return p.MatchString(path) })
}

func (t Template) regexp() *regexp.Regexp {
	var expr strings.Builder
	for _, piece := range t {
		if expr.WriteString(regexp.QuoteMeta(strings.ToValidUTF8(piece.Text, "\uFFFD"))); piece.Var != "" {
			expr.WriteString("[^/]+")
		}
	}
	return regexp.MustCompile("^" + expr.String() + "$")
}
