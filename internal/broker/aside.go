package broker

import (
	"reflect"
	"slices"
	"time"

	"credd/internal/cache"
	"credd/internal/config"
	"credd/internal/vault"
)

// How long what cannot be had again outlasts its place in the config. A file that
// is being written, as by `curl > FILE`, is a valid config with blocks missing.
const reloadGrace = 30 * time.Second

// sessionFor returns the session of a Vault in a new config. The caller holds mu.
func (b *Broker) sessionFor(c *config.Config, v config.Vault) *session {
	fits := func(s *session) bool { return s != nil && reflect.DeepEqual(s.settings, v) }
	if s := b.current.Load().sessions[v.Name]; fits(s) {
		return s
	}
	i := slices.IndexFunc(b.aside, fits)
	if i < 0 {
		return b.newSession(c, v, vault.Handed{})
	}
	back := *b.aside[i]
	back.cache = cache.New(b.options.Now)
	b.aside = slices.Delete(b.aside, i, i+1)
	return &back
}

// setAside ends the answers of a session that the config has lost, and keeps its
// login for a while unless next has another in its place. The caller holds mu.
func (b *Broker) setAside(s, next *session) {
	hasLogin := s.handed.Token.IsSet() || s.settings.Auth.Describe().LogsIn()
	replaced := next != nil && next.settings.Auth.Describe().LogsIn() &&
		!reflect.DeepEqual(next.settings.Auth, s.settings.Auth)
	if !hasLogin || replaced {
		b.retire(s)
		return
	}
	s.cache.Close()
	b.aside = append(b.aside, s)
	time.AfterFunc(reloadGrace, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.retireAside(func(other *session) bool { return other == s })
	})
}

// retireAside retires those of the sessions set aside that fit. The caller holds mu.
func (b *Broker) retireAside(fits func(*session) bool) {
	for _, s := range b.aside {
		if fits(s) {
			b.retire(s)
		}
	}
	b.aside = slices.DeleteFunc(b.aside, fits)
}

// forgetSoon drops the remembered logins unless the config asks for them again.
// The caller holds mu.
func (b *Broker) forgetSoon() {
	if b.forgetting != nil {
		b.forgetting.Stop()
	}
	b.forgetting = time.AfterFunc(reloadGrace, func() {
		if b.Config().Remember == 0 {
			b.forgetRemembered(nil)
		}
	})
}
