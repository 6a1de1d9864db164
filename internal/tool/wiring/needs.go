// Package wiring holds what each tool's package works with: what a config needs
// of the tools, and the three places where a tool can be wired. Those are the
// user's home (Plan), one command (Command) and a sidecar's volume (Volume).
package wiring

import (
	"slices"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/wire"
)

// Needs is what a config asks of the tools.
type Needs struct {
	// The patterns for which each client is to call its helper.
	Git, Docker, Tofu []rule.Pattern
	// Remember asks for the helpers on every host.
	Remember bool
	// LimitedByUID is set if the daemon, or one of its rules, refuses some uids.
	LimitedByUID bool
	AWSProfiles  []AWSProfile
	// ExactOnly lists the clients whose one place for all hosts stays with the user.
	ExactOnly []credential.Client
}

// An AWSProfile is one aws_profile block.
type AWSProfile struct {
	Name   string
	Region string // empty if it has none, or if the needs came from a report
}

// NeedsOf returns the needs of a config.
func NeedsOf(c *config.Config) Needs {
	n := Needs{Remember: c.Remember > 0, LimitedByUID: !c.AllowUIDs.All}
	for _, r := range c.Rules.All() {
		n.LimitedByUID = n.LimitedByUID || !r.UIDs.All
		n.Add(r.Pattern, r.Clients)
	}
	for _, profile := range c.AWSProfiles {
		n.AWSProfiles = append(n.AWSProfiles, AWSProfile{profile.Name, profile.Region})
	}
	return n
}

// NeedsOfReport returns the needs of the config that a daemon has in force, as
// far as the daemon shows it to this caller.
func NeedsOfReport(report wire.ConfigReport) Needs {
	n := Needs{Remember: report.RememberSeconds > 0}
	for _, r := range report.Rules {
		pattern, err := rule.ParsePattern(r.Pattern)
		if err == nil {
			n.Add(pattern, r.Clients)
		}
	}
	for _, name := range report.AWSProfiles {
		n.AWSProfiles = append(n.AWSProfiles, AWSProfile{Name: name})
	}
	return n
}

// Add takes in one rule.
func (n *Needs) Add(p rule.Pattern, clients []credential.Client) {
	git := slices.Contains(clients, credential.Git)
	docker := slices.Contains(clients, credential.Docker)
	tofu := slices.Contains(clients, credential.Tofu)
	wholeHost := p.Segments == nil
	if git {
		n.Git = append(n.Git, p)
	}
	// A path under all three clients is meant for git.
	if docker && (wholeHost || !git || !tofu) {
		n.Docker = append(n.Docker, p)
	}
	// tofu sends no path.
	if tofu && wholeHost {
		n.Tofu = append(n.Tofu, p)
	}
}

// Wants reports whether a client is to be wired.
func (n Needs) Wants(client credential.Client) bool {
	if client == credential.AWS {
		return len(n.AWSProfiles) > 0
	}
	return n.Remember || len(n.For(client)) > 0
}

// WantsManyHosts reports whether a client is to call credd for more than a list of whole hosts.
func (n Needs) WantsManyHosts(client credential.Client) bool {
	return n.Remember || slices.ContainsFunc(n.For(client), func(p rule.Pattern) bool { return !p.IsOneHost() })
}

// For returns the patterns for which a client is to call its helper.
func (n Needs) For(client credential.Client) []rule.Pattern { return *n.listOf(client) }

// Without returns n less those of a client's patterns that drop is true of.
func (n Needs) Without(client credential.Client, drop func(rule.Pattern) bool) Needs {
	*n.listOf(client) = slices.DeleteFunc(slices.Clone(n.For(client)), drop)
	return n
}

func (n *Needs) listOf(client credential.Client) *[]rule.Pattern {
	switch client {
	case credential.Git:
		return &n.Git
	case credential.Docker:
		return &n.Docker
	case credential.Tofu:
		return &n.Tofu
	}
	return new([]rule.Pattern)
}
