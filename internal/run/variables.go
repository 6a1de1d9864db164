package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/daemon"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/wire"
)

// Linux starts no program that has a longer NAME=value.
const maxVariableBytes = 128<<10 - 1

// Variables says which secrets the command gets in its environment, and what must
// work before it starts.
type Variables struct {
	FromURLs    []URLVariable
	FromSecrets []SecretVariable
	// PassVaultToken gives the command credd's own token for the default Vault.
	PassVaultToken bool
	// RequireLogin makes a failed login to any Vault in use stop the command from starting.
	RequireLogin bool
}

// ParseVariables reads every --env and --secret.
func ParseVariables(envFlags, secretFlags []string) (Variables, error) {
	var vs Variables
	taken := map[string]bool{}
	for _, flag := range envFlags {
		v, err := parseURLVariable(flag)
		if err != nil {
			return Variables{}, err
		}
		vs.FromURLs, taken[v.Name] = append(vs.FromURLs, v), true
	}
	for _, flag := range secretFlags {
		v, err := ParseSecretVariable(flag)
		if err != nil {
			return Variables{}, err
		}
		if taken[v.Name] {
			return Variables{}, config.FlagError("--secret " + v.Name + ": another flag sets that variable too")
		}
		vs.FromSecrets, taken[v.Name] = append(vs.FromSecrets, v), true
	}
	return vs, nil
}

// A URLVariable is one --env.
type URLVariable struct {
	Name     string
	Address  credential.Address
	Username bool // it holds the user, and not the password
}

// parseURLVariable reads NAME=URL or NAME=URL#username.
func parseURLVariable(flag string) (URLVariable, error) {
	name, rest, _ := strings.Cut(flag, "=")
	url, part, _ := strings.Cut(rest, "#")
	part = cmp.Or(part, "password")
	if !config.IsVariableName(name) || url == "" || part != "password" && part != "username" {
		return URLVariable{}, config.FlagError("--env takes NAME=URL or NAME=URL#username")
	}
	return URLVariable{name, control.TypedAddress(url), part == "username"}, nil
}

// withhold returns environ without what would let the command log in to a Vault as
// credd does. A cloud's own identity stays, since the command has other uses for it.
func (vs Variables) withhold(environ []string, c *config.Config) []string {
	withheld := []string{"VAULT_TOKEN", "BAO_TOKEN"}
	if vs.PassVaultToken {
		// Inherited ones may be another Vault's, and some win over those that credd sets.
		for _, name := range config.ConnectionVariables {
			withheld = append(withheld, "VAULT_"+name, "BAO_"+name)
		}
	}
	for _, v := range c.Vaults() {
		withheld = append(withheld, v.Auth.SecretVariables()...)
	}
	return slices.DeleteFunc(environ, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(withheld, name)
	})
}

// resolve returns NAME=value for each variable, and renews their leases until
// ctx is done.
func (vs Variables) resolve(ctx context.Context, d *daemon.Daemon, warn func(...error)) ([]string, error) {
	r := &resolver{
		broker: d.Broker, daemon: control.Connect(d.Socket), warn: warn,
		logins: map[credential.Address]credential.Credential{}, secrets: map[string]credential.Fields{},
	}
	if vs.RequireLogin {
		if err := checkLogins(ctx, d.Broker); err != nil {
			return nil, err
		}
	}
	if vs.PassVaultToken {
		if err := r.addVaultToken(ctx); err != nil {
			return nil, fmt.Errorf("--pass-vault-token: %w", err)
		}
	}
	for _, v := range vs.FromURLs {
		if err := r.addFromURL(ctx, v); err != nil {
			return nil, fmt.Errorf("--env %s: %w", v.Name, err)
		}
	}
	for _, v := range vs.FromSecrets {
		if err := r.addFromSecret(ctx, v); err != nil {
			return nil, fmt.Errorf("--secret %s: %w", v.Name, err)
		}
	}
	return r.env, nil
}

func checkLogins(ctx context.Context, b *broker.Broker) error {
	if err := b.CheckLogin(ctx, ""); err != nil {
		return err
	}
	c := b.Config()
	for _, v := range c.Named {
		if !c.Uses(v.Name) {
			continue
		}
		if err := b.CheckLogin(ctx, v.Name); err != nil {
			return fmt.Errorf("vault %q: %w", v.Name, err)
		}
	}
	return nil
}

// A resolver collects the variables. It asks about each URL and path once, since a
// user and a password must be of one mint.
type resolver struct {
	broker  *broker.Broker
	daemon  control.Client
	warn    func(...error)
	logins  map[credential.Address]credential.Credential
	secrets map[string]credential.Fields // by path
	env     []string
}

// addVaultToken also says where the token is good, since that may be in credd's
// config alone.
func (r *resolver) addVaultToken(ctx context.Context) error {
	// A token from a variable or a file has not been shown to Vault yet.
	if err := r.broker.CheckLogin(ctx, ""); err != nil {
		return err
	}
	token, err := r.broker.VaultToken(ctx)
	if err != nil {
		return err
	}
	if token.Len() > 0 {
		r.env = append(r.env, "VAULT_TOKEN="+token.Reveal())
	}
	r.env = append(r.env, r.broker.Config().Vault.Environ()...)
	return nil
}

func (r *resolver) addFromURL(ctx context.Context, v URLVariable) error {
	login, known := r.logins[v.Address]
	if !known {
		ask := broker.Ask{Request: wire.Request{Address: v.Address}, UID: socket.Self().UID}
		answer, err := r.broker.Get(ctx, ask)
		switch {
		case err != nil:
			return err
		case !answer.Found:
			return r.daemon.NoCredential("", v.Address)
		}
		login, r.logins[v.Address] = answer.Credential, answer.Credential
		go r.hold(ctx, answer, "--env "+v.Name)
	}
	if v.Username {
		return r.add(v.Name, credential.NewSecret(login.Username))
	}
	return r.add(v.Name, login.Password)
}

func (r *resolver) addFromSecret(ctx context.Context, v SecretVariable) error {
	data, known := r.secrets[v.Path]
	if !known {
		answer, err := r.broker.ReadSecret(ctx, v.Path)
		if err != nil {
			return err
		}
		data, r.secrets[v.Path] = answer.Data, answer.Data
		go r.hold(ctx, answer, "--secret "+v.Name)
	}
	value, err := v.valueIn(data)
	if err != nil {
		return err
	}
	return r.add(v.Name, value)
}

func (r *resolver) hold(ctx context.Context, answer broker.Answer, flag string) {
	if err := r.broker.Hold(ctx, answer); err != nil {
		r.warn(fmt.Errorf("%s: %w", flag, err))
	}
}

func (r *resolver) add(name string, value credential.Secret) error {
	variable := name + "=" + value.Reveal()
	switch {
	case strings.ContainsRune(variable, 0):
		return failure.Fault.Failf("the value has a NUL, which no variable can hold").
			WithHint("store it in base64, and have the command decode it")
	case len(variable) > maxVariableBytes:
		return failure.Fault.Failf("the value does not fit a variable's limit of 128 KiB").
			WithHint("have the command read it from Vault, with --pass-vault-token")
	}
	r.env = append(r.env, variable)
	return nil
}
