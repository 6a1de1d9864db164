package docker

import (
	"slices"

	"credd/internal/credential"
	helper "credd/internal/helper/docker"
	"credd/internal/rule"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
)

// loginKeepers are the stores that have only what `docker login` gave them, which
// docker marks in auths. Any other, such as ecr-login, may have a login for any host.
var loginKeepers = []string{"desktop", "desktop.exe", "osxkeychain", "pass", "secretservice", "wincred"}

// Displaced returns what is in the place of docker's config that a pattern needs: a
// host's key in credHelpers, or else the credsStore.
func (m *Model) Displaced(client credential.Client, pattern rule.Pattern) []lookup.Displaced {
	switch {
	case client != credential.Docker:
		return nil
	case pattern.IsOneHost():
		return m.displacedAt(hostKeys(pattern))
	}
	f := m.config
	if f.Store == wiring.HelperName {
		return nil
	}
	var displaced []lookup.Displaced
	if f.Store != "" {
		store := m.HelperSources(f.Store, f.path, "", true)[0]
		displaced = append(displaced, lookup.Displaced{Source: store, Guarded: true})
	}
	for _, l := range f.Logins {
		for _, source := range f.byKey[l.Server].sources() {
			displaced = append(displaced, lookup.Displaced{Source: source, Guarded: true})
		}
	}
	return displaced
}

// displacedAt returns what serves a host now, given its keys in credHelpers.
func (m *Model) displacedAt(keys []string) []lookup.Displaced {
	f, host := m.config, normalHost(keys[0])
	if !slices.ContainsFunc(keys, func(key string) bool { return f.Helpers[key] != wiring.HelperName }) {
		return nil
	}
	var displaced []lookup.Displaced
	add := func(guarded bool, sources ...lookup.Source) {
		for _, source := range sources {
			displaced = append(displaced, lookup.Displaced{Source: source, Guarded: guarded})
		}
	}
	store, isNamed := m.ownStore().Helper, false
	for _, key := range keys {
		if name := f.Helpers[key]; name != "" && name != wiring.HelperName && !isNamed {
			// When credd takes the credsStore, it names the old one for the logins that it holds.
			isNamed = true
			add(name != store || f.Store != wiring.HelperName, m.HelperSources(name, f.path, key, false)[0])
		}
	}
	for _, e := range f.byHost[host] {
		add(true, e.sources()...)
	}
	for _, e := range m.file(helper.LoginsFile(m.own.path)).byHost[host] {
		add(false, e.sources()...)
	}
	if store != "" && !isNamed && (f.isMarked(host) || !slices.Contains(loginKeepers, store)) {
		add(false, m.HelperSources(store, f.path, host, true)[0])
	}
	return displaced
}
