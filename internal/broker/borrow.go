package broker

import (
	"sync"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/vault"
)

// A lender has the tokens of the user's own daemon.
type lender struct {
	lend func(config.Vault) (credential.Secret, bool)

	mu   sync.Mutex
	last map[string]credential.Secret // by the Vault's name
}

// Borrow starts a session with the token that lend has for each Vault, if any, and
// asks again whenever a Vault is without a token that works. It waits for no Vault,
// and such a token is never revoked. Call it before the first request.
func (b *Broker) Borrow(lend func(config.Vault) (credential.Secret, bool)) {
	b.lender = &lender{lend: lend, last: map[string]credential.Secret{}}
	b.borrowMissing()
}

// borrowMissing asks the lender, if there is one, about each Vault that is not logged in.
func (b *Broker) borrowMissing() {
	l := b.lender
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := b.current.Load()
	for name, s := range now.sessions {
		if status := s.vault.Status(); status.LoggedIn && status.Err == nil {
			continue
		}
		// The lender may not know yet that the last one has ended.
		if token, lent := l.lend(s.settings); lent && !token.Equal(l.last[name]) {
			l.last[name] = token
			// This fails only once the broker is closed.
			_ = b.adopt(b.newSession(now.config, s.settings, vault.Handed{Token: token}))
		}
	}
}
