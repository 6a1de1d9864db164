// Package rule decides which rule answers a request, and with which Vault path.
package rule

import (
	"fmt"
	"slices"
	"time"

	"credd/internal/credential"
	"credd/internal/shape"
)

// A Rule says where the credentials for the hosts of a pattern are. An ssh_key
// or an aws_profile is one too, with a name in place of the pattern.
type Rule struct {
	// ID is the same for as long as a reload leaves what the rule reads as it was.
	ID      string
	Source  string // where it was written, as file:line or a flag
	Pattern Pattern
	Name    string
	Clients []credential.Client
	UIDs    UIDs

	Vault  string // the name of one; empty for the default
	Paths  []Template
	Params *Param // nil for a read
	Query  *Param // for the URL of a read

	Shape    shape.Spec
	Expires  shape.Field
	Exchange string // what the secret is traded for before it is handed out
	Region   string // of AWS

	TTL, StaleIfError time.Duration
	Writable          bool
	Forward           bool // an ssh_key is offered to hosts that the agent is forwarded to
}

// Serves reports whether the rule exists for this client and caller.
func (r *Rule) Serves(client credential.Client, uid uint32) bool {
	return slices.Contains(r.Clients, client) && r.UIDs.Has(uid)
}

// Fixed reports whether no path takes anything from the request, so that a
// missing secret is a mistake rather than a host without a credential.
func (r *Rule) Fixed() bool {
	return !slices.ContainsFunc(r.Paths, func(t Template) bool { return !t.Fixed() })
}

// CanBeWritable reports whether the rule has one place to write a login to.
func (r *Rule) CanBeWritable() bool {
	_, exact := r.Pattern.ExactHost()
	return exact && len(r.Paths) == 1 && r.Fixed() && r.Shape.Document == nil && r.Params == nil
}

// FitsFlag reports whether a --rule for one of the rule's hosts and paths would give
// the same callers the same answer.
func (r *Rule) FitsFlag() bool {
	s := r.Shape
	return r.Pattern.Segments == nil && slices.Equal(r.Clients, credential.DefaultClients) && r.UIDs.All &&
		r.Vault == "" && r.Params == nil && r.Query == nil && r.Expires == nil && r.Exchange == "" &&
		s.Username == "" && s.UsernameField == nil && s.Password == nil && s.Document == nil
}

// DocumentsOnly reports whether path could hand its password to a stranger at the
// host of this name, and so may answer it only from documents keyed by host.
func (r *Rule) DocumentsOnly(path Template, name string) bool {
	return r.Name == "" && r.Exchange == "" && !path.Uses(HostVar) && !r.Pattern.Owns(name)
}

// Warnings says where the rule answers less than its author may expect.
func (r *Rule) Warnings() []string {
	var warnings []string
	for _, path := range r.Paths {
		if r.DocumentsOnly(path, r.Pattern.anyName()) && r.Shape.Document == nil {
			warnings = append(warnings, fmt.Sprintf("%s: anyone can own a host that matches %s, "+
				"so %s answers only from a credentials file keyed by host", r.Source, r.Pattern.Text, path))
		}
	}
	if r.StrayPath() {
		warnings = append(warnings, fmt.Sprintf("%s: tofu sends no path, and docker's /v1/ and /v2/ are dropped; "+
			"for %s to answer them, leave the path out", r.Source, r.Pattern.Text))
	}
	return warnings
}

// StrayPath reports whether the pattern has a path that was likely copied along
// with the host, and keeps the rule from ever answering the client meant.
func (r *Rule) StrayPath() bool {
	segments := r.Pattern.Segments
	isAPIRoot := func(c credential.Client) bool {
		return len(segments) == 1 && slices.Contains(c.Traits().APIRoots, segments[0].Literal)
	}
	sendsPath := func(c credential.Client) bool { return c.Traits().SendsPath }
	nobodySendsIt := len(segments) > 0 && !slices.ContainsFunc(r.Clients, sendsPath)
	return nobodySendsIt || slices.ContainsFunc(r.Clients, isAPIRoot)
}

// ByPattern groups the rules that match the same requests, under Pattern.URL("*").
func ByPattern(rules []*Rule) map[string][]*Rule {
	groups := map[string][]*Rule{}
	for _, r := range rules {
		url := r.Pattern.URL("*")
		groups[url] = append(groups[url], r)
	}
	return groups
}

// UIDs is a set of callers.
type UIDs struct {
	All  bool
	List []uint32
}

// Has reports whether uid is in the set.
func (u UIDs) Has(uid uint32) bool { return u.All || slices.Contains(u.List, uid) }

// Empty reports whether nobody is in the set.
func (u UIDs) Empty() bool { return !u.All && len(u.List) == 0 }

// Overlaps reports whether some uid is in both sets.
func (u UIDs) Overlaps(v UIDs) bool {
	return u.All && !v.Empty() || slices.ContainsFunc(u.List, v.Has)
}
