package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"credd/internal/auth"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

const defaultMethod = "token"

// A Vault is one vault block, with its auth block.
type Vault struct {
	Name      string // empty for the default
	Address   string
	Written   string // Address with its final slash, if it was given one
	Namespace string
	Headers   map[string]credential.Secret
	Proxy     credential.Secret // a URL, which may hold a password
	TLS       vault.TLS
	Auth      auth.Settings
}

// Vaults returns the default Vault, and then the named ones.
func (c *Config) Vaults() []Vault { return append([]Vault{c.Vault}, c.Named...) }

// FindVault returns the Vault of a name that a person has typed.
func (c *Config) FindVault(name string) (Vault, error) {
	var names []string
	for _, v := range c.Vaults() {
		if v.Name == name {
			return v, nil
		}
		names = append(names, v.Name)
	}
	unknown := failure.Fault.Failf("the config has no Vault named %.64q", name)
	if len(c.Named) == 0 {
		return Vault{}, unknown.WithHint("leave the name out, or add a vault block that has it")
	}
	return Vault{}, unknown.WithHint("it has %s", strings.Join(names[1:], ", "))
}

// Place returns the surroundings of v's auth method.
func (c *Config) Place(v Vault) auth.Place {
	return auth.Place{
		Vault: v.Name, Address: v.Address, Written: v.Written, Namespace: v.Namespace, TLS: v.TLS, Env: c.env,
		IsAt: func(address string) bool { return sameAddress(address, v.Address) },
	}
}

// Settings returns those of a new client of v.
func (c *Config) Settings(v Vault) vault.Settings {
	return vault.Settings{
		Address: v.Address, Namespace: v.Namespace, Headers: v.Headers, Proxy: v.Proxy, TLS: v.TLS,
		Auth: v.Auth.Open(c.Place(v)),
	}
}

// AsUser returns v with the user's own token in place of a login, which could
// spend a secret ID.
func (c *Config) AsUser(v Vault) Vault {
	if v.Auth.Describe().LogsIn() {
		// The config is then for some other machine, whose files are not here.
		if v.Auth.Describe().ProvesByTLS {
			v.TLS.ClientCert, v.TLS.ClientKey = "", ""
		}
		if _, err := os.Stat(v.TLS.CACert); err != nil {
			v.TLS.CACert = ""
		}
		v.Auth = auth.Settings{Method: defaultMethod}
	}
	if v.Name == "" {
		user := Config{env: c.env} // so that c gains no warnings
		_ = user.fillFromEnv(&v)   // it has succeeded for c
	}
	return v
}

// setAddress keeps a final slash on record, since a token helper may key on it.
func (v *Vault) setAddress(text string) (err error) {
	v.Address, err = parseAddress(text)
	if text == v.Address+"/" {
		v.Written = text
	}
	return err
}

func parseAddress(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.User != nil || u.RawQuery != "":
	case u.Scheme == "unix" && u.Host == "" && u.Path != "":
		return "unix://" + u.Path, nil
	case (u.Scheme == "https" || u.Scheme == "http") && u.Host != "":
		// An address that was copied from a curl command ends in /v1.
		return strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1"), nil
	}
	return "", errors.New("must be a URL such as https://vault.example.com:8200 or unix:///run/vault.sock")
}

// IsAt reports whether v is the Vault of this address and namespace.
func (v Vault) IsAt(address, namespace string) bool {
	return sameAddress(address, v.Address) && strings.Trim(namespace, "/") == strings.Trim(v.Namespace, "/")
}

// sameAddress reports whether a and b are spellings of one Vault's address.
func sameAddress(a, b string) bool {
	a, errA := parseAddress(a)
	b, errB := parseAddress(b)
	if errA != nil || errB != nil {
		return false
	}
	x, errX := credential.ParseTarget(credential.Git, a)
	y, errY := credential.ParseTarget(credential.Git, b)
	return a == b || errX == nil && errY == nil && x.Contains(y) && y.Contains(x)
}

// completeVaults fills in the defaults of each auth method, and checks that it
// has what it needs from its block, the flags and the environment.
func (c *Config) completeVaults(d *decoder, noLogin bool) error {
	vaults := []*Vault{&c.Vault}
	for i := range c.Named {
		vaults = append(vaults, &c.Named[i])
	}
	for _, v := range vaults {
		if (v.TLS.ClientCert == "") != (v.TLS.ClientKey == "") {
			where := cmp.Or(d.vaultAt[v.Name], "VAULT_CLIENT_CERT and VAULT_CLIENT_KEY")
			return fmt.Errorf("%s: client_cert and client_key go together: set both, or neither", where)
		}
		v.Auth = v.Auth.WithDefaults()
		needs, where := v.Auth.Needs(v.TLS), d.authAt[v.Name]
		switch {
		case needs == "":
		case where == "":
			return flagErrorf("--auth %s needs %s", v.Auth.Method, needs)
		case needs == auth.NeedsJWT && noLogin:
			c.Warnings = append(c.Warnings,
				where+": with neither jwt_file nor jwt_env, only `credd kubelet --config` can log in")
		default:
			return fmt.Errorf("%s: auth %q needs %s", where, v.Auth.Method, needs)
		}
	}
	return nil
}
