package docker

import (
	"maps"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/tool/wiring"
)

// Keys is what a config.json says about where its logins are.
type Keys struct {
	Store   string               `json:"credsStore,omitempty"`
	Helpers map[string]string    `json:"credHelpers,omitempty"`
	Logins  []dockerconfig.Login `json:"-"`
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
func isInline(l dockerconfig.Login) bool { return l.Credential.Password.IsSet() || l.Err != nil }

// usesFile reports whether docker takes the login for a key from the file itself.
// An empty helper asks for that, whatever the credsStore is.
func (k Keys) usesFile(key string) bool {
	helper, named := k.Helpers[key]
	return helper == "" && (named || k.Store == "")
}

// keyringKeys returns the keys of credHelpers for the logins that the credsStore
// holds, each of which docker has marked with an entry in auths.
func (k Keys) keyringKeys() []string {
	if k.keyring() == "" {
		return nil
	}
	var keys []string
	for _, l := range k.Logins {
		key := helperKey(l.Server)
		_, named := k.Helpers[key]
		if !named && !isHubSession(l) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// A claim is one place in a config that must name credd, and what is there now.
type claim struct {
	host   string // a key of credHelpers, or empty for credsStore
	helper string // the helper that the place names now, if any
	login  string // the key of an inline login that credd there would hide, if any
}

// claims returns the places that n calls for, with credsStore last.
func (k Keys) claims(n wiring.Needs) []claim {
	inline := map[string]string{} // by host, and under "" for any host
	for _, l := range slices.Backward(k.Logins) {
		if isInline(l) {
			inline[normalHost(l.Server)], inline[""] = l.Server, l.Server
		}
	}
	var claims []claim
	for _, host := range Hosts(n) {
		claims = append(claims, claim{host, k.Helpers[host], inline[normalHost(host)]})
	}
	if needsStore(n) {
		claims = append(claims, claim{"", k.Store, inline[""]})
	}
	return claims
}

// wanted returns k with credd in each place that n calls for and take allows.
func (k Keys) wanted(n wiring.Needs, take func(claim) bool) Keys {
	want := k.clone()
	for _, c := range k.claims(n) {
		switch {
		case !take(c):
		case c.host == "":
			want.takeStore()
		default:
			want.Helpers[c.host] = wiring.HelperName
		}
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

// helperKey returns the key of credHelpers that goes with a key of auths.
func helperKey(server string) string {
	if server == credential.DockerHubIndex {
		return server
	}
	_, host, _ := credential.SplitURL(server)
	return host
}

// normalHost returns the host of a key as credd's rules see it.
func normalHost(server string) string {
	target, err := credential.ParseTarget(credential.Docker, server)
	if err != nil {
		return server
	}
	return target.Host()
}
