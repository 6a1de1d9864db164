package auth

import (
	"cmp"
	"maps"
	"strings"

	"credd/internal/credential"
	"credd/internal/vault"
)

// Settings are one auth block, with what flags and variables add to it.
type Settings struct {
	Method string
	Values map[string]string // by key; none is empty

	Token credential.Secret // from VAULT_TOKEN, for the token method
	JWT   credential.Secret // from credd's caller, in place of a file or a variable
}

// Env is a copy of the environment from when credd started.
type Env map[string]credential.Secret

// Get returns a variable that is not a secret.
func (e Env) Get(name string) string { return e[name].Reveal() }

// A Place is what a method may need to know besides its own settings.
type Place struct {
	Vault              string // its name in the config; empty for the default
	Address, Namespace string
	TLS                vault.TLS
	Env                Env
	// Written is Address with its final slash, if it was given one.
	Written string
	// IsAt reports whether an address is a spelling of this Vault's.
	IsAt func(address string) bool
}

// Describe returns the table's line for the settings' method.
func (s Settings) Describe() Method {
	m, _ := Lookup(s.Method) // the config has checked the name
	return m
}

// With returns a copy in which a key has this value, or none if that is empty.
func (s Settings) With(key, value string) Settings {
	values := map[string]string{}
	maps.Copy(values, s.Values)
	values[key] = value
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	if len(values) == 0 {
		values = nil
	}
	s.Values = values
	return s
}

// count returns how many of these keys are set.
func (s Settings) count(keys ...string) (set int) {
	for _, key := range keys {
		if s.Values[key] != "" {
			set++
		}
	}
	return set
}

// WithDefaults returns a copy that has the default of each key that was left out.
func (s Settings) WithDefaults() Settings {
	for _, key := range s.Describe().Keys {
		s = s.With(key.Name, cmp.Or(s.Values[key.Name], key.Default))
	}
	return s
}

// Needs says what the settings lack, as in "a role", or nothing.
func (s Settings) Needs(tls vault.TLS) string {
	needs := s.Describe().needs
	if needs != nil {
		return needs(s, tls)
	}
	return ""
}

// SecretVariables names the variables with which another program could log in
// to Vault as credd does.
func (s Settings) SecretVariables() []string {
	names := s.Describe().secretVariables
	if names != nil {
		return names(s)
	}
	return nil
}

// Open returns the source of tokens for one vault.Client.
func (s Settings) Open(p Place) vault.Auth {
	m := s.Describe()
	a := vault.Auth{Method: m.Name, Mount: s.Values["mount"]}
	if m.locksOut {
		a.Guard = new(vault.LockoutGuard)
	}
	if m.LogsIn() {
		a.Login = m.login(s, p)
	} else {
		a.Given = m.given(s, p)
	}
	return a
}

// loginCommand is `credd login` for this Vault, with further arguments.
func (p Place) loginCommand(args ...string) string {
	words := []string{"credd login"}
	if p.Vault != "" {
		words = append(words, "--vault", p.Vault)
	}
	return strings.Join(append(words, args...), " ")
}
