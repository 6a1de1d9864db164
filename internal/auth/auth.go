// Package auth holds the ways to come by a Vault token: one file for each
// method, and the table of them.
package auth

import (
	"slices"
	"strings"

	"credd/internal/vault"
)

// methods is the one table of them, in the order in which they are listed to a person.
var methods = []Method{
	token, oidc, kubernetes, jwt, githubActions, amazon, google, azure, appRole, cert, proxy,
}

// A Method is one kind of auth block.
type Method struct {
	Name string
	Keys []Key
	// TakesTokens is true if `credd login` may hand the daemon a token.
	TakesTokens bool
	// OwnsTokens is true if its tokens are credd's own, to renew and revoke.
	OwnsTokens bool
	// ProvesByTLS is true if the vault block's client certificate is its proof.
	ProvesByTLS bool

	// locksOut is true if Vault locks the login after a few failures.
	locksOut bool
	// needs, if set, says what else the settings lack, as in "a role".
	needs func(Settings, vault.TLS) string
	// One of login and given is set.
	login func(Settings, Place) vault.Prover
	given func(Settings, Place) vault.Given
	// secretVariables, if set, names those with which a command could log in as credd does.
	secretVariables func(Settings) []string
}

// A Key is one of an auth block's.
type Key struct {
	Name    string
	Kind    Kind
	Default string
}

// A Kind says how the config reads a key. Each value is kept as text.
type Kind int

// The kinds.
const (
	Text     Kind = iota
	File          // made absolute
	Variable      // the name of an environment variable
	Boolean       // "true", or absent
	Number
	Mount // a Vault path, less any auth/ before it
)

var roleKey = Key{Name: "role"}

func mountKey(otherwise string) Key { return Key{Name: "mount", Kind: Mount, Default: otherwise} }

// Lookup returns the method of this name, in any letter case.
func Lookup(name string) (Method, bool) {
	i := slices.IndexFunc(methods, func(m Method) bool { return strings.EqualFold(m.Name, name) })
	if i < 0 {
		return Method{}, false
	}
	return methods[i], true
}

// Names returns the name of each method.
func Names() []string {
	names := make([]string, len(methods))
	for i, m := range methods {
		names[i] = m.Name
	}
	return names
}

// LogsIn reports whether credd logs in by itself, with nobody to give it a token.
func (m Method) LogsIn() bool { return m.login != nil }

// Has reports whether the method takes a key.
func (m Method) Has(key string) bool {
	return slices.ContainsFunc(m.Keys, func(k Key) bool { return k.Name == key })
}
