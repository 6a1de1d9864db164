package migrate

import (
	"context"
	"errors"
	"time"

	"credd/internal/config"
	"credd/internal/control/borrow"
	"credd/internal/credential"
	"credd/internal/socket"
	"credd/internal/vault"
)

// How long Vault may take over one secret.
const vaultTimeout = 30 * time.Second

var errNotKV = errors.New("it is not in a KV mount")

// vaults are those of a config, reached with the user's own token.
type vaults struct {
	config  *config.Config
	daemon  socket.Path
	clients map[string]*vault.Client
	closers []func()
}

func newVaults(c *config.Config, daemon socket.Path) *vaults {
	return &vaults{config: c, daemon: daemon, clients: map[string]*vault.Client{}}
}

func (v *vaults) close() {
	for _, done := range v.closers {
		done()
	}
}

// clientFor returns the client of a Vault, or errNotKV if a call to this path might mint.
func (v *vaults) clientFor(ctx context.Context, name, path string) (*vault.Client, error) {
	if v.clients[name] == nil {
		client, done, err := borrow.Client(v.config, name, v.daemon)
		if err != nil {
			return nil, err
		}
		v.clients[name], v.closers = client, append(v.closers, done)
	}
	ctx, cancel := context.WithTimeout(ctx, vaultTimeout)
	defer cancel()
	mount, err := v.clients[name].Mount(ctx, path)
	if err == nil && mount.KV == 0 {
		err = errNotKV
	}
	return v.clients[name], err
}

// read returns a stored secret, straight from Vault.
func (v *vaults) read(ctx context.Context, name string, call vault.Call) (credential.Reply, error) {
	client, err := v.clientFor(ctx, name, call.Path)
	if err != nil {
		return credential.Reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, vaultTimeout)
	defer cancel()
	return client.Fetch(ctx, call)
}
