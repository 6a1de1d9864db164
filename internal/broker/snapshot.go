package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"credd/internal/broker/remember"
	"credd/internal/cache"
	"credd/internal/clock"
	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
	"credd/internal/wire"
)

// A Broker answers requests under a config. It is safe for concurrent use.
type Broker struct {
	options     vault.Options
	current     atomic.Pointer[snapshot]
	remembered  remember.Store
	keepsLogins atomic.Bool                        // see KeepLogins
	given       atomic.Pointer[credential.Secrets] // see KeepOffDisk
	refusals    *refusals
	lender      *lender // nil unless it borrows

	mu         sync.Mutex  // held to replace the snapshot
	aside      []*session  // that the config has lately lost
	forgetting *time.Timer // see forgetSoon
	retired    []*session  // that are not yet closed
	leftovers  []vault.Leftovers
	closed     bool
}

// A snapshot is a config, and a session for each of its Vaults. It is never
// modified, so a request that holds one cannot mix two configs.
type snapshot struct {
	config   *config.Config
	sessions map[string]*session // by the Vault's name
}

// New returns a broker, which logs in when it must. It must be closed.
func New(c *config.Config, o vault.Options) *Broker {
	b := &Broker{options: o.WithDefaults()}
	b.refusals = newRefusals(b.options.Now)
	first := &snapshot{c, map[string]*session{}}
	for _, v := range c.Vaults() {
		first.sessions[v.Name] = b.newSession(c, v, vault.Handed{})
	}
	b.current.Store(first)
	return b
}

// onSnapshot runs a request on the current snapshot, and starts it again if
// that was replaced meanwhile.
func onSnapshot[R any](
	ctx context.Context, b *Broker, request func(context.Context, *snapshot) (R, error),
) (R, error) {
	const tries = 4
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	for try := 1; ; try++ {
		s := b.current.Load()
		result, err := request(ctx, s)
		if err != nil && failure.From(err).Login {
			b.borrowMissing()
		}
		if b.current.Load() == s || try == tries {
			return result, err
		}
	}
}

// Config returns the config in force.
func (b *Broker) Config() *config.Config { return b.current.Load().config }

// LogInSoon starts each login in the background, so that no request need wait.
func (b *Broker) LogInSoon() {
	for _, s := range b.current.Load().inUse() {
		s.vault.LogInSoon()
	}
}

// inUse returns the sessions that the config reads from, or else the default's.
func (s *snapshot) inUse() []*session {
	var used []*session
	for _, v := range s.config.Vaults() {
		if s.config.Uses(v.Name) {
			used = append(used, s.sessions[v.Name])
		}
	}
	if used == nil {
		return []*session{s.sessions[""]}
	}
	return used
}

func (s *snapshot) session(name string) (*session, error) {
	if _, err := s.config.FindVault(name); err != nil {
		return nil, err
	}
	return s.sessions[name], nil
}

// Reload puts c in force. Each Vault keeps its login and its cache, unless its
// settings or its given token have changed.
func (b *Broker) Reload(ctx context.Context, c *config.Config) error {
	// A slow token helper or Vault must not hold up a reload, and so a shutdown.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var checks sync.WaitGroup
	for _, s := range b.current.Load().sessions {
		checks.Go(func() {
			if s.vault.TokenChanged(ctx) {
				_ = s.restartIfTokenChanged(vault.ErrTokenChanged)
			}
		})
	}
	checks.Wait()

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return cache.ErrClosed
	}
	old, next := b.current.Load(), &snapshot{c, map[string]*session{}}
	if old.config.Remember > 0 && c.Remember == 0 {
		b.forgetSoon()
	}
	for _, v := range c.Vaults() {
		next.sessions[v.Name] = b.sessionFor(c, v)
	}
	b.current.Store(next)
	for name, s := range old.sessions {
		if next.sessions[name] != s {
			b.setAside(s, next.sessions[name])
		}
	}
	b.LogInSoon()
	return nil
}

// restart replaces s by a session that has no handed token, and reports whether
// s was still in force.
func (b *Broker) restart(s *session) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.restartLocked(s)
}

func (b *Broker) restartLocked(s *session) bool {
	now := b.current.Load()
	if b.closed || now.sessions[s.settings.Name] != s {
		return false
	}
	b.install(b.newSession(now.config, s.settings, vault.Handed{}))
	return true
}

// install makes next the session of its Vault, and retires the one before. The
// caller holds mu.
func (b *Broker) install(next *session) {
	now, name := b.current.Load(), next.settings.Name
	sessions := maps.Clone(now.sessions)
	sessions[name] = next
	b.current.Store(&snapshot{now.config, sessions})
	b.retire(now.sessions[name])
}

// retire ends a session's answers now, and its tokens once nobody may still be
// using its leases. The caller holds mu.
func (b *Broker) retire(s *session) {
	s.cache.Close()
	s.vault.Retire()
	b.retired = append(b.retired, s)
	go func() {
		defer close(s.closed)
		s.vault.AwaitIdle(s.lingering)
		s.stopLingering()
		ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
		defer cancel()
		s.left = s.vault.Close(ctx)

		b.mu.Lock()
		defer b.mu.Unlock()
		b.retired = slices.DeleteFunc(b.retired, func(other *session) bool { return other == s })
		b.leftovers = slices.DeleteFunc(append(b.leftovers, s.left), b.hasLapsed)
	}()
}

func (b *Broker) hasLapsed(l vault.Leftovers) bool { return clock.Left(b.options.Now(), l.Until) <= 0 }

// closeNow closes retired sessions without waiting for their leases, and returns
// what they could not revoke.
func closeNow(closing []*session) (left []vault.Leftovers) {
	for _, s := range closing {
		s.stopLingering()
	}
	for _, s := range closing {
		<-s.closed
		left = append(left, s.left)
	}
	return left
}

// Close revokes what credd logged in for and minted, and returns what it could
// not. It may be called again.
func (b *Broker) Close() wire.Leftovers {
	b.mu.Lock()
	if !b.closed {
		for _, s := range b.current.Load().sessions {
			b.retire(s)
		}
		b.retireAside(func(*session) bool { return true })
	}
	b.closed = true
	closing := slices.Clone(b.retired)
	b.mu.Unlock()
	b.forgetRemembered(nil)
	closeNow(closing)

	b.mu.Lock()
	defer b.mu.Unlock()
	return total(slices.DeleteFunc(slices.Clone(b.leftovers), b.hasLapsed))
}

// CloseKeepingLeases is Close for a program that has handed its answer on and
// now exits. It revokes only the tokens that no lease depends on.
func (b *Broker) CloseKeepingLeases() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
	defer cancel()
	for _, s := range b.current.Load().sessions {
		s.cache.Close()
		s.vault.CloseKeepingLeases(ctx)
	}
}

func total(all []vault.Leftovers) (sum wire.Leftovers) {
	for _, left := range all {
		sum.Tokens += left.Tokens
		sum.Leases += left.Leases
	}
	return sum
}
