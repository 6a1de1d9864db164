// Package borrow lets a command use the token that `credd login` gave the user's
// daemon, so that it needs no login of its own. Such a token is never revoked.
package borrow

import (
	"context"
	"errors"

	"credd/internal/cache"
	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/socket"
	"credd/internal/vault"
)

// Allowed is false of a Vault at which credd logs in by itself, or whose token the
// config or the command names.
func Allowed(v config.Vault) bool {
	isNamed := v.Auth.Values["file"] != "" || v.Auth.Token.IsSet()
	return v.Address != "" && v.Auth.Describe().TakesTokens && !isNamed
}

// From returns a function that asks the daemon at path for a Vault's token, where
// that is [Allowed]. It starts no daemon.
func From(path socket.Path) func(config.Vault) (credential.Secret, bool) {
	return func(v config.Vault) (credential.Secret, bool) {
		if !Allowed(v) {
			return credential.Secret{}, false
		}
		return control.Connect(path).LendToken(v.Name, v.Address, v.Namespace)
	}
}

// Client returns a client of one of c's Vaults that acts as the user: with a token
// that is named, or else the daemon's, or else that of their own `vault login`. It never
// uses a login of the config's, which could spend a secret ID. Call done when finished with it.
func Client(c *config.Config, name string, daemon socket.Path) (client *vault.Client, done func(), err error) {
	v, err := c.FindVault(name)
	if err != nil {
		return nil, nil, err
	}
	v = c.AsUser(v)
	settings := c.Settings(v)
	if token, ok := From(daemon)(v); ok {
		settings.Auth.Handed.Token = token
	}
	client = vault.New(settings, vault.Options{})
	if settings.Auth.Handed.Token.IsSet() {
		// The daemon may not know yet that its token has been revoked.
		ctx, cancel := context.WithTimeout(context.Background(), cache.CallTimeout)
		defer cancel()
		if errors.Is(client.CheckLogin(ctx), vault.ErrTokenChanged) {
			client.Close(ctx)
			client = vault.New(c.Settings(v), vault.Options{})
		}
	}
	return client, func() { client.CloseKeepingLeases(context.Background()) }, nil
}
