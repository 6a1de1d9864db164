package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"credd/internal/clock"
	"credd/internal/credential"
	"credd/internal/failure"
)

// CallTimeout bounds the work of one flight.
const CallTimeout = 8 * time.Second

// How long a caller waits for Vault when an older value could stand in.
const patience = time.Second

// ErrClosed is the answer to callers that were waiting when the cache closed.
var ErrClosed = errors.New("the daemon is stopping, or its Vault settings changed")

var errSlow = failure.Outage.Failf("Vault did not answer within %v", CallTimeout).
	WithHint("check the network, and Vault's health")

// A Key names one call to Vault, or an exchange of that call's reply.
type Key struct {
	Path, Params, Query string
	Expires             string // the field that gives the reply's end

	// Exchange names what the reply was traded for, and Parent is the ID of the
	// value that was traded. So a result cannot outlast what it came from.
	Exchange, Parent string
}

// A Policy is one caller's terms for reusing a reply.
type Policy struct {
	TTL, StaleIfError time.Duration
	// Margin is the life that a minted secret must have left, if that is no more
	// than half of it. Zero stands for five minutes.
	Margin time.Duration
	// KeepAbsent believes "not there" for the whole TTL, as it would a value.
	KeepAbsent bool
	// Impatient is for a request that has waited for Vault in vain already.
	Impatient bool
	// Recheck reuses nothing: it wants Vault's word as of now.
	Recheck bool
	// For is recorded in the entry.
	For Use
}

// A Use says what an entry has been asked for.
type Use struct {
	Rule string // its ID
	Host string
	Path string // the part of the request's path that the rule matched, with a final slash
}

// A Source makes the calls for one Key.
type Source interface {
	Fetch(ctx context.Context) (credential.Reply, error)
	// Confirm returns the end of a minted reply that is alive and still allowed,
	// having first tried to renew it if asked to.
	Confirm(ctx context.Context, reply credential.Reply, renew bool) (ends time.Time, err error)
	// Dead reports, with no I/O, whether a lease is known to have ended early.
	Dead(lease string) bool
}

// An Origin says where an answer came from.
type Origin string

// The origins.
const (
	Fetched Origin = "vault"
	Cached  Origin = "cache"
	Stale   Origin = "stale" // from the cache, because Vault gave no verdict
)

// An Answer is a reply and how it was come by. An error comes with its Origin.
type Answer struct {
	Reply    credential.Reply
	ID       string // random, and the same for as long as the data is
	Origin   Origin
	FreshFor time.Duration
}

// A Cache is safe for concurrent use.
type Cache struct {
	now    func() time.Time
	ctx    context.Context // of every flight
	cancel context.CancelFunc

	mu      sync.Mutex // also guards every entry and flight
	entries *store
	flights map[Key]*flight
}

// New returns an empty cache that reads the time from now.
func New(now func() time.Time) *Cache {
	ctx, cancel := context.WithCancel(context.Background())
	return &Cache{now: now, ctx: ctx, cancel: cancel, entries: newStore(), flights: map[Key]*flight{}}
}

// Close empties the cache and abandons its calls.
func (c *Cache) Close() {
	c.cancel()
	c.Flush()
}

// Get returns the reply for key, from the cache if p allows.
func (c *Cache) Get(ctx context.Context, key Key, p Policy, src Source) (Answer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.flights[key]
	for c.ctx.Err() == nil {
		now, e := c.now(), c.entry(key)
		e.noteUse(p.For)
		if v := e.value; v != nil && v.reply.Lease != "" && src.Dead(v.reply.Lease) {
			v.end(now)
		}
		if e.freshFor(now, p) > 0 && !p.Recheck {
			if e.wantsRefresh(now, p) {
				c.join(key, e, p, src)
			}
			return e.answer(Cached, now, p)
		}
		if !e.retry.Ready(now) && !p.Recheck {
			return c.serveStale(key, p, e.outage)
		}
		var rejections int
		if e.value != nil {
			rejections = e.value.rejections
		}
		f := c.join(key, e, p, src)
		landed := c.await(ctx, key, p, f)
		switch {
		case c.ctx.Err() != nil:
			return Answer{}, ErrClosed
		case !landed:
			return c.serveStale(key, p, errSlow)
		case p.Recheck && f == earlier:
			continue // it began before this caller asked
		case failure.Outage.Is(f.err):
			return c.serveStale(key, p, f.err)
		case f.err != nil:
			return Answer{Origin: Fetched}, f.err
		case f.satisfies(c.now(), p, rejections):
			return f.answer, nil
		}
	}
	return Answer{}, ErrClosed
}

// entry returns the one for key: in the store, in a first flight, or new.
func (c *Cache) entry(key Key) *entry {
	if f := c.flights[key]; f != nil {
		return f.entry
	}
	return c.entries.get(key)
}

// await reports whether f landed while it was worth waiting for. It lets go of
// the lock meanwhile.
func (c *Cache) await(ctx context.Context, key Key, p Policy, f *flight) bool {
	wait := time.Until(f.slow)
	if p.Impatient {
		wait = 0
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		c.mu.Unlock()
		select {
		case <-f.done:
		case <-ctx.Done():
		case <-c.ctx.Done():
		case <-timer.C:
		}
		c.mu.Lock()
		over := f.landed || ctx.Err() != nil || c.ctx.Err() != nil
		if over || !f.vaultIsUp && c.entries.get(key).mayServeStale(c.now(), p) {
			return f.landed
		}
	}
}

// serveStale answers from the entry if p allows that in an outage.
func (c *Cache) serveStale(key Key, p Policy, outage error) (Answer, error) {
	now, e := c.now(), c.entries.get(key)
	if e.mayServeStale(now, p) {
		return e.answer(Stale, now, p)
	}
	return Answer{Origin: Fetched}, outage
}

// Reject marks the value with this id, if it is still the one for key, so that
// the next Get asks Vault.
func (c *Cache) Reject(key Key, id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := c.entries.get(key).value
	if v == nil || v.id != id {
		return
	}
	v.rejections++
	if v.rereads.Left(c.now()) < -longestRemint {
		v.rereads = clock.Backoff{} // the last bout of rejections is long over
	}
}

// Drop forgets key, and whatever a call in flight will say about it.
func (c *Cache) Drop(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.remove(key)
	delete(c.flights, key)
}

// DropUsed drops each key that has a use that matches.
func (c *Cache) DropUsed(match func(Use) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := slices.Concat(c.entries.values.Keys(), c.entries.misses.Keys(), slices.Collect(maps.Keys(c.flights)))
	for _, key := range keys {
		if slices.ContainsFunc(c.entry(key).uses, match) {
			c.entries.remove(key)
			delete(c.flights, key)
		}
	}
}

// Flush drops every key.
func (c *Cache) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = newStore()
	clear(c.flights)
}

// A Snapshot is a value as it stands, whatever its age.
type Snapshot struct {
	Key      Key
	Reply    credential.Reply
	Previous credential.Fields
	ID       string
	Fetched  time.Time
	Rejected bool
	Uses     []Use
}

func (e *entry) snapshot(key Key) Snapshot {
	v := e.value
	return Snapshot{key, v.reply, v.previous, v.id, v.fetched, v.rejected(), slices.Clip(e.uses)}
}

// Peek returns the value for key, if there is one, without calling Vault.
func (c *Cache) Peek(key Key) (Snapshot, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries.get(key); e.value != nil {
		return e.snapshot(key), true
	}
	return Snapshot{}, false
}

// Verdict returns why Vault last gave no value for key, if it did not.
func (c *Cache) Verdict(key Key) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.get(key).verdict
}

// All returns every value that has not ended, the least recently used first. An
// exchange ends with its parent, even if it arrived after that had gone.
func (c *Cache) All() []Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []Snapshot
	live := map[string]bool{}
	now := c.now()
	for _, key := range c.entries.values.Keys() {
		held, _ := c.entries.values.Peek(key)
		if ends := held.value.reply.Ends; ends.IsZero() || clock.Left(now, ends) > 0 {
			all = append(all, held.snapshot(key))
			live[held.id] = true
		}
	}
	return slices.DeleteFunc(all, func(s Snapshot) bool { return s.Key.Parent != "" && !live[s.Key.Parent] })
}
