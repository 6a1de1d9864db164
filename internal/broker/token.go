package broker

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"credd/internal/auth"
	"credd/internal/cache"
	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
	"credd/internal/wire"
)

// In this file a Vault is given by its name, which is empty for the default.

// CheckLogin reports whether a Vault accepts credd's login. A default Vault that
// is there only beside the named ones that the config uses needs none.
func (b *Broker) CheckLogin(ctx context.Context, name string) error {
	_, err := onSnapshot(ctx, b, func(ctx context.Context, now *snapshot) (struct{}, error) {
		s, err := now.session(name)
		if err == nil && (name != "" || slices.Contains(now.inUse(), s)) {
			err = s.restartIfTokenChanged(s.vault.CheckLogin(ctx))
		}
		return struct{}{}, err
	})
	return err
}

// VaultToken returns the default Vault's token for another program, and keeps
// it renewed until the broker is closed. Behind a proxy it is empty.
func (b *Broker) VaultToken(ctx context.Context) (credential.Secret, error) {
	return onSnapshot(ctx, b, func(ctx context.Context, now *snapshot) (credential.Secret, error) {
		s := now.sessions[""]
		token, err := s.vault.ShareToken(ctx)
		return token, s.restartIfTokenChanged(err)
	})
}

// GiveToken starts a session with a token from `credd login -`, if Vault accepts it.
func (b *Broker) GiveToken(ctx context.Context, name string, token credential.Secret) error {
	now := b.current.Load()
	old, err := now.session(name)
	switch {
	case err != nil:
		return err
	case !old.settings.Auth.Describe().TakesTokens:
		return failure.Fault.Failf("the daemon logs in by itself, with %s, so it takes no token",
			old.settings.Auth.Method).
			WithHint("to use your own login, make the auth method \"token\" or \"oidc\"")
	case !auth.IsToken(token):
		return failure.Fault.Failf("that is not a Vault token").
			WithHint("give one word, as `vault login -token-only` prints")
	case token.Equal(old.handed.Token) && old.vault.Status().LoggedIn:
		return nil // a second session would have the first revoke it
	}
	next := b.newSession(now.config, old.settings, vault.Handed{Token: token})
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	err = next.vault.CheckLogin(ctx)
	refused := errors.Is(err, vault.ErrTokenChanged) || failure.Denial.Is(err) && failure.From(err).Login
	if refused && old.settings.Address != "" { // or else no Vault was asked
		err = failure.Denial.Failf("Vault at %s does not accept that token", old.settings.Address).
			WithHint("log in to that Vault, in the same namespace, and hand over the new token")
	}
	if err != nil {
		next.vault.Close(ctx)
		return err
	}
	return b.adopt(next)
}

// adopt puts next in the place of its Vault's session, unless the config has
// changed that Vault since next was made.
func (b *Broker) adopt(next *session) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, name := b.current.Load(), next.settings.Name
	if old := now.sessions[name]; b.closed || old == nil || !reflect.DeepEqual(old.settings, next.settings) {
		b.retire(next)
		return failure.Fault.Failf("%v", cache.ErrClosed).WithHint("try again")
	}
	b.install(next)
	return nil
}

// BeginLogin starts a login in the browser.
func (b *Broker) BeginLogin(
	ctx context.Context, name string, nonce credential.Secret,
) (wire.BrowserStart, error) {
	now := b.current.Load()
	s, err := now.session(name)
	if err != nil {
		return wire.BrowserStart{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return s.settings.Auth.BeginBrowserLogin(ctx, now.config.Place(s.settings), s.vault.API(), nonce)
}

// FinishLogin trades what the browser brought back for a token, and starts a
// session with it.
func (b *Broker) FinishLogin(ctx context.Context, name string, callback credential.Secret) error {
	now := b.current.Load()
	s, err := now.session(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	token, err := s.settings.Auth.FinishBrowserLogin(ctx, now.config.Place(s.settings), s.vault.API(), callback)
	if err != nil {
		return err
	}
	return b.adopt(b.newSession(now.config, s.settings, vault.Handed{Token: token, Own: true}))
}

// LendToken returns the live token that `credd login` gave for the Vault of this
// address and namespace. It never returns one from any other kind of login.
//
// Two vault blocks for one server are two identities. So where the config uses
// one that has the borrower's name for it, no other will do.
func (b *Broker) LendToken(ctx context.Context, name, address, namespace string) (credential.Secret, bool) {
	now := b.current.Load()
	candidates := slices.DeleteFunc(now.config.Vaults(), func(v config.Vault) bool {
		return !v.IsAt(address, namespace)
	})
	i := slices.IndexFunc(candidates, func(v config.Vault) bool { return v.Name == name })
	if i >= 0 && now.config.Uses(name) {
		candidates = candidates[i : i+1]
	}
	for _, v := range candidates {
		s := now.sessions[v.Name]
		if s.handed.Token.IsSet() && s.vault.Status().LoggedIn {
			return s.lend(ctx), true
		}
	}
	return credential.Secret{}, false
}

// lend returns the handed token. The borrower's leases end with it, so one that
// a new login would revoke is now kept until logout or shutdown.
func (s *session) lend(ctx context.Context) credential.Secret {
	if s.handed.Own {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = s.vault.ShareToken(ctx) // it waits for Vault only if a renewal is overdue
	}
	return s.handed.Token
}

// Logout forgets a Vault's cache and the token that `credd login` gave. It
// revokes what was minted with that token, and the token too if it came from
// the browser.
func (b *Broker) Logout(name string) (wire.Leftovers, error) {
	b.mu.Lock()
	s, err := b.current.Load().session(name)
	if err != nil {
		b.mu.Unlock()
		return wire.Leftovers{}, err
	}
	s.cache.Flush()
	if s.handed.Token.IsSet() {
		b.restartLocked(s)
	}
	wasHanded := func(old *session) bool { return old.settings.Name == name && old.handed.Token.IsSet() }
	b.retireAside(wasHanded)
	// Still under the lock, or s could close first and its leftovers be missed.
	closing := slices.DeleteFunc(slices.Clone(b.retired), func(old *session) bool { return !wasHanded(old) })
	b.mu.Unlock()
	return total(closeNow(closing)), nil
}
