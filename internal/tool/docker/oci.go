package docker

import "credd/internal/tool/lookup"

// An Offer is a source for tofu's OCI repositories, and how closely it fits one. tofu
// takes the closest of all that it is offered, and of equals the first.
type Offer struct {
	Sources lookup.Sources
	// Fit is 0 for every host, 1 for one host, and one more for each segment of a path.
	Fit int
}

// TofuFiles returns the files in which tofu looks for an OCI registry's login, in
// order, unless its config names others. It ignores DOCKER_CONFIG.
func TofuFiles(home string) []string {
	return append(sharedAuthFiles(home), defaultConfigFile(home))
}

// OffersToTofu returns what tofu finds for a repository in one file of docker's format.
// It reads only "auth", and takes no other spelling of a key.
func (m *Model) OffersToTofu(path, host, repository string) []Offer {
	f := m.file(path)
	var offers []Offer
	scopes := scopesOf(host, repository)
	for i, scope := range scopes {
		if e := f.byKey[scope]; e.HasAuth {
			sources := e.sources()
			for i := range sources {
				sources[i].Login = e.Auth
			}
			offers = append(offers, Offer{sources, len(scopes) - i})
		}
	}
	if name := f.Helpers[host]; name != "" {
		offers = append(offers, Offer{m.HelperSources(name, path, "https://"+host, false), 1})
	}
	if f.Store != "" {
		offers = append(offers, Offer{m.HelperSources(f.Store, path, "https://"+host, true), 0})
	}
	return offers
}

// Err returns why a file of docker's format cannot be read, or nil.
func (m *Model) Err(path string) error { return m.file(path).err }

// IsConfig reports whether a file is the one that docker reads, and so the one that is wired.
func (m *Model) IsConfig(path string) bool { return m.file(path) == m.own }
