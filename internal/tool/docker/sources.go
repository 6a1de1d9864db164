package docker

import (
	"cmp"
	"slices"

	"credd/internal/credential"
	helper "credd/internal/helper/docker"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
)

// Sources follows one of the four programs, for HOST[/REPOSITORY].
func (m *Model) Sources(program, url string) lookup.Sources {
	address := credential.ParseAddress(url)
	host, repository := address.Host, address.Path
	switch program {
	case crane:
		return m.craneSources(host, repository)
	case helm:
		return m.helmSources(serverOf(host))
	case podman:
		return m.podmanSources(host, repository)
	}
	f := m.config
	return m.cliSources(f, serverOf(host), cmp.Or(f.Store, m.detectedFor(f)))
}

// serverOf returns the name by which docker knows a host.
func serverOf(host string) string {
	if host == credential.DockerHub || host == "index.docker.io" {
		return credential.DockerHubIndex
	}
	return host
}

// detectedFor returns the keyring that docker and helm use while a file says nothing.
func (m *Model) detectedFor(f *authFile) string {
	if f.isBlank() {
		return m.keyring()
	}
	return ""
}

// cliSources follows docker's own library: the variable, and then either one helper or
// the file.
func (m *Model) cliSources(f *authFile, server, store string) lookup.Sources {
	var sources lookup.Sources
	if login, found := m.inVariable[server]; found {
		sources = lookup.Sources{{Kind: lookup.Setting, What: "the login for " + server, Place: authVariable, Login: login}}
	}
	name, isStore := f.helperFor(server, store)
	if name == "" {
		return append(sources, f.asDocker(server)...)
	}
	if inFile := f.asDocker(server).First(); inFile.Exists() && f.byKey[inFile.Entry.Key].HasRegistryToken {
		sources = append(sources, inFile)
	}
	return append(sources, m.HelperSources(name, f.path, server, isStore)...)
}

// craneSources are docker's, but crane first asks about the whole repository.
func (m *Model) craneSources(host, repository string) lookup.Sources {
	f := m.craneFile
	if f.file == nil && !m.hasDefaultConfig {
		return nil // without any file, crane does not look at the variable either
	}
	forHost := m.cliSources(f, serverOf(host), f.Store)
	if repository == "" {
		return forHost
	}
	if host == credential.DockerHub {
		host = "index.docker.io"
	}
	forRepository := m.cliSources(f, host+"/"+repository, f.Store)
	if len(forRepository) == 0 || len(forHost) == 0 || !forRepository[0].General {
		return append(forRepository, forHost...)
	}
	if slices.Equal(forRepository[0].Command, forHost[0].Command) {
		forHost[0].Servers = append(forRepository[0].Servers, forHost[0].Servers...)
		return forHost
	}
	if slices.Contains(loginKeepers, f.Store) {
		return forHost
	}
	return append(forRepository, forHost...)
}

// helmSources follows oras, in helm's own file and then in docker's. To it an empty
// helper is none.
func (m *Model) helmSources(server string) lookup.Sources {
	if server == "registry-1.docker.io" {
		server = credential.DockerHubIndex
	}
	var sources lookup.Sources
	for _, f := range slices.Compact([]*authFile{m.helmFile, m.config}) {
		mark, isMarked := m.config.byKey[server]
		switch name := cmp.Or(f.Helpers[server], f.Store); {
		case name != "":
			sources = append(sources, m.HelperSources(name, f.path, server, f.Helpers[server] == "")...)
		// helm's file names the keyring once helm has put a login there. Until then it
		// has only those of docker.
		case m.detectedFor(f) != "" && (f == m.config || isMarked && mark.entry == nil):
			sources = append(sources, m.HelperSources(m.keyring(), "", server, true)...)
		default:
			sources = append(sources, f.asDocker(server)...)
		}
	}
	return sources
}

// podmanSources goes through the helpers that registries.conf lists, of which one stands
// for the files. podman ignores credsStore.
func (m *Model) podmanSources(host, repository string) lookup.Sources {
	var sources lookup.Sources
	for _, listed := range m.listed {
		if listed != ownLoginsHelper {
			sources = append(sources, m.HelperSources(listed, "registries.conf", host, true)...)
			continue
		}
		for _, f := range m.podmans {
			if name, isNamed := f.Helpers[host]; isNamed {
				sources = append(sources, m.HelperSources(name, f.path, host, false)...)
				if name == "" {
					break // podman fails to run that one, and reads no more files
				}
			} else {
				sources = append(sources, f.asContainers(host, repository)...)
			}
		}
	}
	return sources
}

// HelperSources returns the helper of this name, which place names and which is asked
// about server. credd's is followed by where it looks when it has no login itself.
func (m *Model) HelperSources(name, place, server string, general bool) lookup.Sources {
	program := "docker-credential-" + name
	source := lookup.Source{
		Kind: lookup.Helper, What: program, Place: place, General: general,
		Command: []string{program, "get"}, Servers: []string{server},
	}
	if _, known := m.isCredd[name]; !known {
		m.isCredd[name] = lookup.IsCredd(program, wiring.DockerHelper)
	}
	if !m.isCredd[name] {
		return lookup.Sources{source}
	}
	source.Kind = lookup.Credd
	// A program that docker's config does not send here has never used docker's keyring.
	inDocker, _ := m.config.helperFor(helper.HelperKey(server), m.config.Store)
	if own := m.ownStore(); own.Helper != "" && inDocker == wiring.HelperName {
		return lookup.Sources{source, {Kind: lookup.Helper, What: "docker-credential-" + own.Helper, General: true}}
	}
	kept := m.file(helper.LoginsFile(m.own.path)).asDocker(helper.HelperKey(server))
	return append(lookup.Sources{source}, kept...)
}
