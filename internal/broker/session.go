package broker

import (
	"context"
	"errors"
	"time"

	"credd/internal/cache"
	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

const revokeTimeout = 2 * time.Second

// A session is one identity at one Vault, and what was read under it. They come
// and go together, so that nothing outlives the right to read it.
type session struct {
	broker   *Broker
	settings config.Vault
	handed   vault.Handed // the token of a `credd login`, if it began with one
	vault    *vault.Client
	cache    *cache.Cache
	writing  chan struct{} // held across a write, since KV v1 has no check-and-set
	users    *users

	// Once it is retired, it lingers for its leases and is then closed.
	lingering     context.Context
	stopLingering context.CancelFunc
	closed        chan struct{}
	left          vault.Leftovers
}

func (b *Broker) newSession(c *config.Config, v config.Vault, handed vault.Handed) *session {
	settings := c.Settings(v)
	settings.Auth.Handed = handed
	options := b.options
	if v.Name != "" {
		options.Log = options.Log.With("vault", v.Name)
	}
	s := &session{
		broker: b, settings: v, handed: handed,
		vault: vault.New(settings, options), cache: cache.New(options.Now),
		writing: make(chan struct{}, 1), closed: make(chan struct{}),
		users: &users{byLease: map[string]map[int]time.Time{}},
	}
	s.lingering, s.stopLingering = context.WithCancel(context.Background())
	if now := b.current.Load(); now != nil && now.sessions[v.Name] != nil {
		s.vault.TakeOverFrom(now.sessions[v.Name].vault)
	}
	return s
}

// restartIfTokenChanged puts a new session in the place of s if err says that
// its token has changed. It returns err, and the request then starts again.
func (s *session) restartIfTokenChanged(err error) error {
	b := s.broker
	if errors.Is(err, vault.ErrTokenChanged) && b.restart(s) {
		b.options.Log.Info("the Vault token has changed, so the cache is dropped", "vault", s.settings.Name)
		b.borrowMissing()
	}
	return err
}

// mints reports whether a call would make a new secret.
func (s *session) mints(ctx context.Context, c call) (bool, error) {
	mount, err := s.vault.Mount(ctx, c.key.Path)
	return err == nil && mount.KV == 0, s.restartIfTokenChanged(err)
}

func (s *session) fetch(ctx context.Context, c call, p cache.Policy) (cache.Answer, error) {
	return s.cache.Get(ctx, c.key, p, vaultSource{s, c})
}

// A vaultSource lets the cache make one call.
type vaultSource struct {
	session *session
	call    call
}

func (s vaultSource) Fetch(ctx context.Context) (credential.Reply, error) {
	options := s.session.broker.options
	asked := options.Now()
	reply, err := s.session.vault.Fetch(ctx, s.call.vault())
	if err == nil && reply.Minted && reply.Lease == "" && s.call.ends != nil {
		reply.Ends, err = s.call.ends(reply.Data, asked)
		err = s.call.locate(err)
	}
	if failure.Outage.Is(err) {
		options.Log.Debug("Vault is unavailable", "error", err)
	}
	return reply, s.session.restartIfTokenChanged(err)
}

func (s vaultSource) Confirm(ctx context.Context, reply credential.Reply, renew bool) (time.Time, error) {
	return s.session.vault.Confirm(ctx, s.call.vault(), reply, renew)
}

func (s vaultSource) Dead(lease string) bool {
	left, _ := s.session.vault.LeaseLeft(lease)
	return left <= 0
}
