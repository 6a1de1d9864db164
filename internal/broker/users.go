package broker

import (
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"credd/internal/clock"
)

// How long a lease is renewed for a process that credd cannot see.
const unseenProcessLife = time.Hour

// users are the processes for whose sake a session renews leases.
type users struct {
	mu      sync.Mutex
	byLease map[string]map[int]time.Time // by pid, when each last asked
}

func (u *users) add(lease string, pid int, now time.Time) (first bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	first = u.byLease[lease] == nil
	if first {
		u.byLease[lease] = map[int]time.Time{}
	}
	u.byLease[lease][pid] = now
	return first
}

// prune forgets the users of a lease that have gone, and the lease with the last.
// It reports whether any is left.
func (u *users) prune(lease string, now time.Time) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.byLease[lease], func(pid int, asked time.Time) bool {
		if pid <= 0 {
			return clock.Age(now, asked) >= unseenProcessLife
		}
		return errors.Is(unix.Kill(pid, 0), unix.ESRCH) // the signal 0 is never sent
	})
	if len(u.byLease[lease]) == 0 {
		delete(u.byLease, lease)
	}
	return u.byLease[lease] != nil
}

func (u *users) forget(lease string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.byLease, lease)
}
