package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"credd/internal/credential"
	"credd/internal/vault"
)

const serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

func parseAddress(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return "", errors.New("must be a URL such as https://vault.example.com:8200")
	}
	return strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1"), nil // as copied from a curl command
}

func sameVault(a, b string) bool {
	x, errX := credential.ParseTarget(credential.Git, strings.TrimSpace(a))
	y, errY := credential.ParseTarget(credential.Git, b)
	return errX == nil && errY == nil && x.Contains(y) && y.Contains(x)
}

// fillFromEnv takes what is still unset from VAULT_*, then from BAO_*. The
// variables of a shell that points at another Vault are that Vault's: its
// token above all must not be sent to this one.
func (c *Config) fillFromEnv(env Env) error {
	s := &c.Vault
	for _, prefix := range []string{"VAULT_", "BAO_"} {
		// The bao command reads both families, so one address may stand for the two.
		name := prefix + "ADDR"
		for _, other := range []string{"VAULT_ADDR", "BAO_ADDR"} {
			if env.Get(name) == "" {
				name = other
			}
		}
		switch address := env.Get(name); {
		case address == "":
		case s.Address == "":
			var err error
			if s.Address, err = parseAddress(address); err != nil && c.UsesVault() {
				return fmt.Errorf("%s %w", name, err)
			}
		case !sameVault(address, s.Address):
			if name == prefix+"ADDR" {
				c.Warnings = append(c.Warnings, fmt.Sprintf("%s names another Vault than %s, so %s* is ignored", name, s.Address, prefix))
			}
			continue
		}
		s.Namespace = cmp.Or(s.Namespace, env.Get(prefix+"NAMESPACE"))
		s.TLS.ServerName = cmp.Or(s.TLS.ServerName, env.Get(prefix+"TLS_SERVER_NAME"))
		s.TLS.ClientCert = cmp.Or(s.TLS.ClientCert, absolute(env.Get(prefix+"CLIENT_CERT")))
		s.TLS.ClientKey = cmp.Or(s.TLS.ClientKey, absolute(env.Get(prefix+"CLIENT_KEY")))
		s.TLS.CACert = cmp.Or(s.TLS.CACert, absolute(env.Get(prefix+"CACERT")), absolute(env.Get(prefix+"CAPATH")))
		token := strings.TrimSpace(env[prefix+"TOKEN"].Reveal())
		if token != "" && s.Auth.Method == vault.Token && s.Auth.TokenFile == "" && !s.Auth.Token.IsSet() {
			s.Auth.Token = credential.NewSecret(token)
		}
	}
	return nil
}

// completeAuth fills in the defaults of the auth method, and checks that it has
// what it needs from the block at this position, the flags and the environment.
func (c *Config) completeAuth(position string) error {
	auth, tls := &c.Vault.Auth, c.Vault.TLS
	if auth.Method != vault.Token {
		auth.Mount = cmp.Or(auth.Mount, string(auth.Method))
	}
	if auth.Method == vault.Kubernetes {
		auth.JWTFile = cmp.Or(auth.JWTFile, serviceAccountToken)
	}
	var needs string
	switch {
	case auth.Role == "" && (auth.Method == vault.Kubernetes || auth.Method == vault.JWT):
		needs = "a role (or --role)"
	case auth.Method == vault.JWT && (auth.JWTFile == "") == (auth.JWTEnv == ""):
		needs = "one of jwt_file and jwt_env (or --jwt-file or --jwt-env)"
	case auth.Method == vault.AppRole && (auth.SecretIDFile == "" || (auth.RoleID == "") == (auth.RoleIDFile == "")):
		needs = "secret_id_file, and one of role_id and role_id_file, in an auth block"
	case auth.Method == vault.Cert && tls.ClientCert == "":
		needs = "client_cert and client_key in the vault block"
	default:
		return nil
	}
	if position == "" {
		return flagErrorf("--auth %s needs %s", auth.Method, needs)
	}
	return fmt.Errorf("%s: auth %q needs %s", position, auth.Method, needs)
}

// AsUser returns the settings for calling c's Vault with the user's own token,
// in place of a login that could spend a secret ID.
func (c *Config) AsUser(env Env) vault.Settings {
	user := Config{Vault: c.Vault, Rules: c.Rules}
	if auth := c.Vault.Auth; auth.Method != vault.Token {
		// The config is then for some other machine, whose files are not here.
		tls := &user.Vault.TLS
		if auth.Method == vault.Cert {
			tls.ClientCert, tls.ClientKey = "", ""
		}
		if _, err := os.Stat(tls.CACert); err != nil {
			tls.CACert = ""
		}
		user.Vault.Auth = vault.Auth{Method: vault.Token}
	}
	_ = user.fillFromEnv(env) // it has succeeded for c
	return user.Vault
}
