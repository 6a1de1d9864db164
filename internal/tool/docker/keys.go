package docker

import (
	"maps"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	helper "credd/internal/helper/docker"
	"credd/internal/tool/wiring"
)

// Keys is what a config.json says about where its logins are.
type Keys struct {
	Store   string               `json:"credsStore,omitempty"`
	Helpers map[string]string    `json:"credHelpers,omitempty"`
	Logins  []dockerconfig.Entry `json:"-"`
}

// clone returns a copy whose store and helpers may be changed.
func (k Keys) clone() Keys {
	helpers := map[string]string{}
	maps.Copy(helpers, k.Helpers)
	return Keys{k.Store, helpers, k.Logins}
}

func (k Keys) isBlank() bool { return k.Store == "" && len(k.Helpers)+len(k.Logins) == 0 }

// keyring returns the credsStore, unless that is credd.
func (k Keys) keyring() string {
	if k.Store == wiring.HelperName {
		return ""
	}
	return k.Store
}

// isInline reports whether the file itself holds the password. An entry without
// one is docker's mark of a login that a helper holds.
func isInline(l dockerconfig.Entry) bool { return l.Credential.Password.IsSet() || l.Err != nil }

// helperFor returns the helper that docker asks about a key, or "" if it takes the login
// from the file itself. An empty one in credHelpers asks for that, whatever the store is.
func (k Keys) helperFor(key, store string) (name string, isStore bool) {
	if name, isNamed := k.Helpers[key]; isNamed {
		return name, false
	}
	return store, true
}

// usesFile reports whether docker takes the login for a key from the file itself.
func (k Keys) usesFile(key string) bool {
	name, _ := k.helperFor(key, k.Store)
	return name == ""
}

// keyringKeys returns the keys of credHelpers for the logins that the credsStore
// holds, each of which docker has marked with an entry in auths.
func (k Keys) keyringKeys() []string {
	if k.keyring() == "" {
		return nil
	}
	var keys []string
	for _, l := range k.Logins {
		key := helper.HelperKey(l.Server)
		_, named := k.Helpers[key]
		if !named && !isHubSession(l) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// wanted returns k with credd in each place that n calls for.
func (k Keys) wanted(n wiring.Needs) Keys {
	want := k.clone()
	for _, host := range Hosts(n) {
		want.Helpers[host] = wiring.HelperName
	}
	if needsStore(n) {
		want.takeStore()
	}
	return want
}

// takeStore makes credd the credsStore, and leaves the old one the logins that it holds.
func (k *Keys) takeStore() {
	for _, key := range k.keyringKeys() {
		k.Helpers[key] = k.Store
	}
	k.Store = wiring.HelperName
}

// normalHost returns the host of a key as credd's rules see it.
func normalHost(server string) string {
	target, err := credential.ParseTarget(credential.Docker, server)
	if err != nil {
		return server
	}
	return target.Host()
}
