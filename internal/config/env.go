package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"credd/internal/credential"
	"credd/internal/socket"
)

// ConnectionVariables, after VAULT_ or BAO_, tell the vault command how to reach Vault.
var ConnectionVariables = []string{
	"ADDR", "AGENT_ADDR", "NAMESPACE", "CACERT", "CACERT_BYTES", "CAPATH", "TLS_SERVER_NAME",
	"CLIENT_CERT", "CLIENT_KEY", "HEADERS", "PROXY_ADDR", "HTTP_PROXY",
}

// requestVariables, after VAULT_, change how the vault command makes its requests.
var requestVariables = []string{
	"TOKEN", "SKIP_VERIFY", "SRV_LOOKUP", "CLIENT_TIMEOUT", "MAX_RETRIES", "RATE_LIMIT",
	"DISABLE_REDIRECTS", "WRAP_TTL", "MFA",
}

// IgnoredVariables returns the VAULT_* variables that are set and that the vault
// command would act on, but that credd does not: it never reads them, the config
// says otherwise, or they are another Vault's.
func (c *Config) IgnoredVariables() (ignored []string) {
	for _, name := range slices.Concat(ConnectionVariables, requestVariables) {
		if name = "VAULT_" + name; c.env[name].Len() > 0 && !slices.Contains(c.heeded, name) {
			ignored = append(ignored, name)
		}
	}
	return ignored
}

// fillFromEnv takes what is still unset from VAULT_*, then from BAO_*. The
// variables of a shell that points at another Vault are that Vault's: its
// token above all must not be sent to this one.
func (c *Config) fillFromEnv(v *Vault) error {
	var mistakes []error
	for _, prefix := range []string{"VAULT_", "BAO_"} {
		// The bao command reads both families, so one address may stand for the two.
		name := prefix + "ADDR"
		for _, other := range []string{"VAULT_ADDR", "BAO_ADDR"} {
			if c.env.Get(name) == "" {
				name = other
			}
		}
		switch address := c.env.Get(name); {
		case address == "":
		case v.Address == "":
			if err := v.setAddress(address); err != nil {
				mistakes = append(mistakes, fmt.Errorf("%s %w", name, err))
			}
		case !sameAddress(address, v.Address):
			if name == prefix+"ADDR" {
				c.Warnings = append(c.Warnings,
					fmt.Sprintf("%s names another Vault than %s, so %s* is ignored", name, v.Address, prefix))
			}
			continue
		}
		c.heeded = append(c.heeded, name)
		mistakes = append(mistakes, c.fillFromFamily(v, prefix))
	}
	if c.Rules != nil && c.UsesVault() {
		return cmp.Or(mistakes...)
	}
	return nil
}

// fillFromShell is fillFromEnv for what a helper passed on when it started the
// daemon. That can lead to the config's Vault, and never chooses one.
func (c *Config) fillFromShell(v *Vault) error {
	if v.Address == "" {
		return nil
	}
	shell := *c // so that c gains no warnings
	shell.env = Env{}
	for name, value := range c.env {
		if name, passed := strings.CutPrefix(name, socket.ShellPrefix); passed {
			shell.env[name] = value
		}
	}
	return shell.fillFromEnv(v)
}

// fillFromFamily reads the variables that go with an address, in the order in
// which the vault command prefers them.
func (c *Config) fillFromFamily(v *Vault, prefix string) error {
	fill := func(field *string, name string, clean func(string) string) {
		value := clean(c.env.Get(prefix + name))
		if *field = cmp.Or(*field, value); *field == value {
			c.heeded = append(c.heeded, prefix+name)
		}
	}
	fill(&v.Namespace, "NAMESPACE", strings.TrimSpace)
	fill(&v.TLS.ServerName, "TLS_SERVER_NAME", strings.TrimSpace)
	fill(&v.TLS.ClientCert, "CLIENT_CERT", absolute)
	fill(&v.TLS.ClientKey, "CLIENT_KEY", absolute)
	if v.TLS.CABytes == "" {
		fill(&v.TLS.CACert, "CACERT", absolute)
		fill(&v.TLS.CACert, "CAPATH", absolute)
	}
	if v.TLS.CACert == "" {
		fill(&v.TLS.CABytes, "CACERT_BYTES", strings.TrimSpace)
	}
	token, proxy, headers := v.Auth.Token.Reveal(), v.Proxy.Reveal(), ""
	if v.Auth.Method == defaultMethod && v.Auth.Values["file"] == "" {
		fill(&token, "TOKEN", strings.TrimSpace)
	}
	fill(&proxy, "PROXY_ADDR", strings.TrimSpace)
	fill(&proxy, "HTTP_PROXY", strings.TrimSpace)
	if v.Headers == nil {
		fill(&headers, "HEADERS", strings.TrimSpace)
	}

	if token != "" {
		v.Auth.Token = credential.NewSecret(token)
	}
	if err := v.setProxy(proxy); err != nil {
		return fmt.Errorf("%sPROXY_ADDR or %[1]sHTTP_PROXY %w", prefix, err)
	}
	if err := v.setHeaders(headers); err != nil {
		return fmt.Errorf("%sHEADERS %w", prefix, err)
	}
	return nil
}

// setProxy quotes nothing in its error, since the URL may hold a password.
func (v *Vault) setProxy(text string) error {
	if text == "" {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		return errors.New("must be a URL such as http://proxy.example.com:3128 or socks5://localhost:1080")
	}
	v.Proxy = credential.NewSecret(text)
	return nil
}

// setHeaders reads a JSON object. Its errors quote nothing, since the values are secrets.
func (v *Vault) setHeaders(object string) error {
	if object == "" {
		return nil
	}
	var values map[string]string
	if json.Unmarshal([]byte(object), &values) != nil {
		return errors.New(`must be an object of strings, as in {"X-Gateway-Key": "..."}`)
	}
	headers := map[string]credential.Secret{}
	for name, value := range values {
		value = strings.TrimSpace(value)
		switch {
		case strings.HasPrefix(name, "X-Vault-"):
			return errors.New("must have no name that begins with X-Vault-, since those are Vault's own")
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return errors.New("must have one word for each name, and one line for each value")
		}
		headers[name] = credential.NewSecret(value)
	}
	v.Headers = headers
	return nil
}

// Environ returns the variables, as NAME=value, with which the vault command
// reaches v as credd does. They can hold secrets.
func (v Vault) Environ() (environ []string) {
	values := map[string]string{
		"ADDR": v.Address, "NAMESPACE": v.Namespace, "CACERT_BYTES": v.TLS.CABytes, "TLS_SERVER_NAME": v.TLS.ServerName,
		"CLIENT_CERT": v.TLS.ClientCert, "CLIENT_KEY": v.TLS.ClientKey, "PROXY_ADDR": v.Proxy.Reveal(),
	}
	if info, err := os.Stat(v.TLS.CACert); err == nil && info.IsDir() {
		values["CAPATH"] = v.TLS.CACert
	} else {
		values["CACERT"] = v.TLS.CACert
	}
	if len(v.Headers) > 0 {
		headers := map[string]string{}
		for name, value := range v.Headers {
			headers[name] = value.Reveal()
		}
		object, _ := json.Marshal(headers) // strings cannot fail
		values["HEADERS"] = string(object)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != "" {
			environ = append(environ, "VAULT_"+name+"="+values[name])
		}
	}
	return environ
}
