// Package wiring knows what each client needs in order to call credd's
// helpers, and writes it for a home, for one command or for a sidecar's volume.
package wiring

import (
	"debug/buildinfo"
	"slices"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/rule"
)

// The names by which the clients know the helpers.
const (
	HelperName     = "vault"
	GitHelper      = "git-credential-vault"
	DockerHelper   = "docker-credential-vault"
	TofuHelper     = "tofu-credentials-vault"
	TofuHelperLink = "terraform-credentials-vault" // the only name that tofu looks for
)

var programs = []string{"credd", GitHelper, DockerHelper, TofuHelper}

// IsHelper reports whether the file at path is credd's program of this name,
// from any release. It does not run the file.
func IsHelper(path, name string) bool {
	info, err := buildinfo.ReadFile(path)
	return err == nil && info.Path == "credd/cmd/"+name
}

// Needs is what a config asks of the clients.
type Needs struct {
	Git, Docker, Tofu []rule.Pattern
	Remember          bool // the helpers are wanted for every host

	dockerPaths bool
}

// NeedsOf returns the needs of a config.
func NeedsOf(c *config.Config) Needs {
	n := Needs{Remember: c.Remember > 0}
	for _, r := range c.Rules.All() {
		n.Add(r.Pattern, r.Clients)
	}
	return n
}

// Add takes in one rule.
func (n *Needs) Add(p rule.Pattern, clients []credential.Client) {
	if slices.Contains(clients, credential.Git) {
		n.Git = append(n.Git, p)
	}
	// tofu sends no path, and a path under all three clients is meant for git.
	if slices.Contains(clients, credential.Tofu) && p.Segments == nil {
		n.Tofu = append(n.Tofu, p)
	}
	if slices.Contains(clients, credential.Docker) && (p.Segments == nil || len(clients) < len(credential.Clients)) {
		n.Docker = append(n.Docker, p)
		n.dockerPaths = n.dockerPaths || p.Segments != nil
	}
}

// DockerHosts returns the keys of credHelpers, which docker compares exactly.
func (n Needs) DockerHosts() []string {
	var hosts []string
	for _, p := range n.Docker {
		if host, exact := p.ExactHost(); exact && p.Segments == nil {
			_, typed, _ := credential.SplitURL(p.Text)
			hosts = append(append(hosts, typed), spellings(host)...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func spellings(host string) []string {
	if slices.Contains(credential.DockerHubSpellings, host) {
		return credential.DockerHubSpellings
	}
	return []string{host}
}

// DockerWildcard reports whether a docker rule has no exact host.
func (n Needs) DockerWildcard() bool {
	return slices.ContainsFunc(n.Docker, func(p rule.Pattern) bool {
		_, exact := p.ExactHost()
		return !exact
	})
}

// DockerStore reports whether the helper must be docker's credsStore: a key of
// credHelpers is one exact host, and its helper is never told the path.
func (n Needs) DockerStore() bool { return n.Remember || n.dockerPaths || n.DockerWildcard() }

// WantsGit reports whether git is to be wired.
func (n Needs) WantsGit() bool { return n.Remember || len(n.Git) > 0 }

// WantsDocker reports whether docker is to be wired.
func (n Needs) WantsDocker() bool { return n.Remember || len(n.Docker) > 0 }

// WantsTofu reports whether tofu needs its own helper.
func (n Needs) WantsTofu() bool { return n.Remember || len(n.Tofu) > 0 }
