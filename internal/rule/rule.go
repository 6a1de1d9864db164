// Package rule decides which rule answers a request, and with which Vault path.
package rule

import (
	"slices"
	"time"

	"credd/internal/credential"
	"credd/internal/shape"
)

// A Rule says where the credentials for the hosts of a pattern are.
type Rule struct {
	Source       string // where it was written, as file:line or a flag
	Pattern      Pattern
	Clients      []credential.Client
	UIDs         UIDs
	Paths        []Template
	Params       *Param // nil for a read
	Shape        shape.Spec
	Expires      shape.Field
	TTL          time.Duration
	StaleIfError time.Duration
	Writable     bool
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

// DocumentsOnly reports whether path could hand one password to any stranger
// who asks, and so may answer only from documents keyed by host.
func (r *Rule) DocumentsOnly(path Template) bool {
	return !path.Uses(HostVar) && r.Pattern.Open()
}

// StrayPath reports whether the pattern has a path that was likely copied along
// with the host, and keeps the rule from ever answering the client meant.
func (r *Rule) StrayPath() bool {
	segments := r.Pattern.Segments
	if len(segments) == 1 && (segments[0].Literal == "v1" || segments[0].Literal == "v2") && slices.Contains(r.Clients, credential.Docker) {
		return true
	}
	return len(segments) > 0 && slices.Equal(r.Clients, []credential.Client{credential.Tofu})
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

func (u UIDs) overlaps(v UIDs) bool {
	return u.All && !v.Empty() || slices.ContainsFunc(u.List, v.Has)
}
