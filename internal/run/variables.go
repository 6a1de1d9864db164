package run

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/credfile/netrc"
	"credd/internal/daemon"
	"credd/internal/failure"
)

// Linux starts no program that has a longer NAME=value.
const maxVariableBytes = 128<<10 - 1

// Variables says which secrets the command gets in its environment, and what must
// work before it starts.
type Variables struct {
	FromURLs    []URLVariable
	FromSecrets []SecretVariable
	// Netrc are the hosts whose logins go in the file that NETRC names.
	Netrc []NetrcHost
	// PassVaultToken gives the command credd's own token for the default Vault.
	PassVaultToken bool
	// RequireLogin makes a failed login to any Vault in use stop the command from starting.
	RequireLogin bool
}

// ParseVariables reads every --env, --secret and --netrc.
func ParseVariables(envFlags, secretFlags, netrcFlags []string) (Variables, error) {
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
	for _, flag := range netrcFlags {
		host, err := parseNetrcHost(flag)
		switch {
		case err != nil:
			return Variables{}, err
		case runtime.GOOS != "linux":
			return Variables{}, config.FlagError("--netrc works only on Linux")
		case taken[netrc.Variable]:
			return Variables{}, config.FlagError("--netrc: another flag sets NETRC too")
		}
		vs.Netrc = append(vs.Netrc, host)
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
func (vs Variables) withhold(environ []string, vaults []config.Vault) []string {
	withheld := []string{"VAULT_TOKEN", "BAO_TOKEN"}
	if vs.PassVaultToken {
		// Inherited ones may be another Vault's, and some win over those that credd sets.
		for _, name := range config.ConnectionVariables {
			withheld = append(withheld, "VAULT_"+name, "BAO_"+name)
		}
	}
	for _, v := range vaults {
		withheld = append(withheld, v.Auth.SecretVariables()...)
	}
	return slices.DeleteFunc(environ, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(withheld, name)
	})
}

// A resolver collects the variables. It asks about each URL and each path once, since a
// user and a password must be of one mint.
type resolver struct {
	private *daemon.Daemon // nil if there is no config
	outer   control.Client // the one that `credd get` asks
	warn    func(...error)

	logins  map[credential.Address]login
	secrets map[string]credential.Fields // by path
	env     []string
	// stopHolder takes away the netrc.
	stopHolder func()
}

// resolve collects the variables, and renews their leases until ctx is done.
func (r *resolver) resolve(ctx context.Context, vs Variables) error {
	if vs.RequireLogin {
		asked := r.outer
		if r.private != nil {
			asked = control.Connect(r.private.Socket)
		}
		if err := asked.CheckLogins(); err != nil {
			return err
		}
	}
	if vs.PassVaultToken {
		if err := r.addVaultToken(ctx); err != nil {
			return fmt.Errorf("--pass-vault-token: %w", err)
		}
	}
	for _, v := range vs.FromURLs {
		if err := r.addFromURL(ctx, v); err != nil {
			return fmt.Errorf("--env %s: %w", v.Name, err)
		}
	}
	for _, v := range vs.FromSecrets {
		if err := r.addFromSecret(ctx, v); err != nil {
			return fmt.Errorf("--secret %s: %w", v.Name, err)
		}
	}
	if len(vs.Netrc) > 0 {
		return r.addNetrc(ctx, vs.Netrc)
	}
	return nil
}

// addVaultToken also says where the token is good, since that may be in credd's
// config alone.
func (r *resolver) addVaultToken(ctx context.Context) error {
	// A token from a variable or a file has not been shown to Vault yet.
	if err := r.private.Broker.CheckLogin(ctx, ""); err != nil {
		return err
	}
	token, err := r.private.Broker.VaultToken(ctx)
	if err != nil {
		return err
	}
	if token.Len() > 0 {
		r.env = append(r.env, "VAULT_TOKEN="+token.Reveal())
	}
	r.env = append(r.env, r.private.Broker.Config().Vault.Environ()...)
	return nil
}

func (r *resolver) addFromURL(ctx context.Context, v URLVariable) error {
	login, err := r.loginFor(ctx, v.Address, "--env "+v.Name)
	if err != nil {
		return err
	}
	if v.Username {
		return r.add(v.Name, credential.NewSecret(login.Username))
	}
	return r.add(v.Name, login.Password)
}

func (r *resolver) addFromSecret(ctx context.Context, v SecretVariable) error {
	data, known := r.secrets[v.Path]
	if !known {
		answer, err := r.private.Broker.ReadSecret(ctx, v.Path)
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
