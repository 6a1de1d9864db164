// Package remember keeps, in memory, the logins that clients store for hosts
// without a rule. It matches them as `git credential-cache` does, down to
// which of several wins.
package remember

import (
	"math"
	"slices"
	"sync"
	"time"

	"credd/internal/clock"
	"credd/internal/credential"
	"credd/internal/failure"
)

// The limits are for each Owner, so that one cannot crowd out another.
const (
	maxLogins = 1000
	maxBytes  = 8 << 20
)

var errFull = failure.Fault.Failf(
	"credd remembers at most %d logins, or 8 MiB, for each user and client", maxLogins).
	WithHint("log out of some, or run `credd flush`")

// An Owner is the only one who sees a login.
type Owner struct {
	UID    uint32
	Client credential.Client
}

// A Login is a credential and where it is for. As a query, whatever it leaves
// out of the path, username and secrets matches anything.
type Login struct {
	Address    credential.Address
	Credential credential.Credential
}

type kept struct {
	Login
	until time.Time
}

// A Store is safe for concurrent use. The zero Store is empty.
type Store struct {
	mu     sync.Mutex
	logins map[Owner][]kept
	timer  *time.Timer // for the next login to end
}

// Get returns the first login that fits the query.
func (s *Store) Get(now time.Time, owner Owner, query Login) (credential.Credential, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.live(now, owner) {
		if fits(query, k.Login) {
			return k.Credential, true
		}
	}
	return credential.Credential{}, false
}

// List returns the owner's logins.
func (s *Store) List(now time.Time, owner Owner) []Login {
	s.mu.Lock()
	defer s.mu.Unlock()
	var logins []Login
	for _, k := range s.live(now, owner) {
		logins = append(logins, k.Login)
	}
	return logins
}

// Put keeps login in place of those that fit the query. It ignores half a login.
func (s *Store) Put(now time.Time, owner Owner, query, login Login, keep time.Duration) error {
	c := login.Credential
	complete := c.Password.IsSet() && (c.HasUsername() || !owner.Client.Traits().HasUsername)
	if !complete && c.AuthType == "" && !c.Encoded.IsSet() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	logins := slices.Clone(s.live(now, owner))
	for i := range logins {
		if fits(query, logins[i].Login) {
			logins[i].until = now
		}
	}
	logins = sweep(now, append(logins, kept{login, now.Add(keep)}))
	bytes := 0
	for _, k := range logins {
		bytes += k.size()
	}
	if len(logins) > maxLogins || bytes > maxBytes {
		return errFull
	}
	if s.logins == nil {
		s.logins = map[Owner][]kept{}
	}
	s.logins[owner] = logins
	s.sweepAll(now)
	return nil
}

// sweepAll drops the logins that have ended, and runs again when the next one
// does, so that none stays in memory for want of a request.
func (s *Store) sweepAll(now time.Time) {
	next := time.Duration(math.MaxInt64)
	for owner := range s.logins {
		for _, k := range s.live(now, owner) {
			next = min(next, clock.Left(now, k.until))
		}
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	if next < math.MaxInt64 {
		s.timer = time.AfterFunc(next, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.sweepAll(now.Add(next))
		})
	}
}

// Erase drops the logins that fit the query, its secrets included.
func (s *Store) Erase(now time.Time, owner Owner, query Login) {
	s.mu.Lock()
	defer s.mu.Unlock()
	agree := func(want, have credential.Secret) bool { return !want.IsSet() || want.Equal(have) }
	logins := s.live(now, owner)
	for i, k := range logins {
		want, have := query.Credential, k.Credential
		if fits(query, k.Login) && agree(want.Password, have.Password) && agree(want.Encoded, have.Encoded) {
			logins[i].until = now
		}
	}
	s.live(now, owner)
}

// Forget drops every owner's logins for the addresses that match.
func (s *Store) Forget(match func(credential.Client, credential.Address) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for owner, logins := range s.logins {
		s.logins[owner] = slices.DeleteFunc(logins, func(k kept) bool { return match(owner.Client, k.Address) })
	}
}

func (s *Store) live(now time.Time, owner Owner) []kept {
	logins, ok := s.logins[owner]
	if ok {
		logins = sweep(now, logins)
		s.logins[owner] = logins
	}
	return logins
}

// sweep fills each gap with the last login, which is git's order too.
func sweep(now time.Time, logins []kept) []kept {
	for i := 0; i < len(logins); {
		if clock.Left(now, logins[i].until) > 0 {
			i++
			continue
		}
		last := len(logins) - 1
		logins[i] = logins[last]
		logins = slices.Delete(logins, last, last+1)
	}
	return logins
}

func fits(query, l Login) bool {
	want, have := query.Address, l.Address
	if want.Scheme != have.Scheme || want.Host != have.Host || want.Path != "" && want.Path != have.Path {
		return false
	}
	sameUser := l.Credential.HasUsername() && query.Credential.Username == l.Credential.Username
	return sameUser || !query.Credential.HasUsername()
}

func (l Login) size() int {
	return len(l.Address.Scheme) + len(l.Address.Host) + len(l.Address.Path) + l.Credential.Size()
}
