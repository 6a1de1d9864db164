package cache

import (
	"context"
	"crypto/rand"
	"maps"
	"math"
	mathrand "math/rand/v2"
	"time"

	"credd/internal/clock"
	"credd/internal/credential"
	"credd/internal/failure"
)

const (
	firstRetry, longestRetry   = 250 * time.Millisecond, 10 * time.Second
	firstRemint, longestRemint = 10 * time.Second, 5 * time.Minute
	rereadInterval             = time.Second // git-lfs rejects and asks again without end
)

var errBornDead = failure.Fault.Failf("the minted secret has ended already").
	WithHint("check this machine's clock, and the rule's `expires`")

// A flight is the Vault work for one key that all its callers share. It runs
// to its end even if they all give up, so that a denial always lands.
type flight struct {
	key    Key
	entry  *entry
	policy Policy
	source Source
	begins time.Time
	// slow is when callers stop waiting. It is by the timers' clock, since Vault has
	// had no chance to answer while the machine slept.
	slow time.Time
	done chan struct{}

	rejections int  // of the value, when the call began
	vaultIsUp  bool // so a slow mint is worth waiting for

	landed    bool
	answer    Answer
	unchanged bool
	err       error
}

// satisfies reports whether the answer of a flight that has landed will do for a
// caller, who had seen this many rejections and may have joined it late.
func (f *flight) satisfies(now time.Time, p Policy, rejections int) bool {
	// The call began before a rejection, and so perhaps before the rotation.
	missedRejection := f.unchanged && f.rejections < rejections
	// The call kept the value on another rule's easier terms.
	easier := f.policy.TTL > p.TTL || f.policy.margin(math.MaxInt64) < p.margin(math.MaxInt64)
	// The machine slept since the call began, so the answer may be old or have ended.
	slept := clock.Age(now, f.begins.Add(patience))-time.Since(f.slow) > time.Second
	ended := !f.answer.Reply.Ends.IsZero() && clock.Left(now, f.answer.Reply.Ends) <= 0
	return !missedRejection && !slept && !ended && (f.answer.Origin != Cached || !easier)
}

// join returns the flight for key, which it starts if need be.
func (c *Cache) join(key Key, e *entry, p Policy, src Source) *flight {
	if f := c.flights[key]; f != nil {
		return f
	}
	now := c.now()
	var delay time.Duration
	if v := e.value; v != nil && v.rejected() && !v.reply.Minted {
		delay = max(v.rereads.Left(now), 0)
	}
	f := &flight{
		key: key, entry: e, policy: p, source: src,
		begins: now.Add(delay), slow: time.Now().Add(delay + patience), done: make(chan struct{}),
	}
	c.flights[key] = f
	go c.run(f, delay)
	return f
}

// run works on the flight's own entry alone: if the key is dropped meanwhile, its
// next entry is another flight's.
func (c *Cache) run(f *flight, delay time.Duration) {
	e := f.entry
	ctx, cancel := context.WithTimeout(c.ctx, CallTimeout-100*time.Millisecond) // so its own error is the one seen
	defer cancel()
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if e.value != nil {
		f.rejections = e.value.rejections
	}
	settled := false
	if e.value != nil && e.value.reply.Minted {
		settled = c.confirm(ctx, f, e)
	}
	if !settled {
		c.fetch(ctx, f, e)
	}
	if c.flights[f.key] == f {
		delete(c.flights, f.key)
		c.entries.put(f.key, e)
	}
	f.landed = true
	close(f.done)
}

// unlocked lets other callers in while Vault is called.
func (c *Cache) unlocked(call func() error) error {
	c.mu.Unlock()
	defer c.mu.Lock()
	return failure.Guard(call)
}

// confirm asks Vault, without the lock, whether a minted value may be kept. It
// reports whether that settles the flight, or a new value must be fetched.
func (c *Cache) confirm(ctx context.Context, f *flight, e *entry) bool {
	v, began := e.value, c.now()
	life, usable := v.left(began, f.policy)
	if life <= 0 {
		return false
	}
	replace := v.rejected() && v.rereads.Ready(began)
	renew := usable <= 0 && !replace
	reply := v.reply
	var ends time.Time
	err := c.unlocked(func() (err error) {
		ends, err = f.source.Confirm(ctx, reply, renew)
		return err
	})
	switch {
	case failure.Outage.Is(err):
		c.fail(f, e, err)
		return true
	case err != nil:
		v.end(began)
		return false
	}
	now := c.now()
	f.vaultIsUp, v.reply.Ends = true, ends
	// The margin is still that of the first grant. So a value that is near its
	// maximum life is replaced, and not handed out with ever less time left.
	life, usable = v.left(now, f.policy)
	if replace || usable <= 0 {
		return false
	}
	if renew {
		v.life = life
	}
	e.knowledge = knowledge{value: v, checked: began}
	f.answer, _ = e.answer(Cached, now, f.policy)
	f.unchanged = true
	return true
}

func (c *Cache) fetch(ctx context.Context, f *flight, e *entry) {
	began := c.now()
	var reply credential.Reply
	err := c.unlocked(func() (err error) {
		reply, err = f.source.Fetch(ctx)
		return err
	})
	now := c.now()
	if err == nil && !reply.Ends.IsZero() {
		left := clock.Left(now, reply.Ends)
		reply.Ends = now.Add(left) // a parsed time is on the wall clock only
		if left <= 0 {
			err = errBornDead
		}
	}
	if err != nil {
		c.fail(f, e, err)
		return
	}
	v := &value{reply: reply, id: rand.Text(), fetched: began, jitter: mathrand.Float64()}
	v.life = clock.Age(now, began) + clock.Left(now, reply.Ends)
	if old := e.value; old != nil {
		v.inherit(old, f, began)
	}
	e.knowledge = knowledge{value: v, checked: began}
	f.answer, _ = e.answer(Fetched, now, f.policy)
}

// inherit carries over from old what must outlast one call.
func (v *value) inherit(old *value, f *flight, began time.Time) {
	v.previous = old.reply.Data
	f.unchanged = maps.EqualFunc(old.reply.Data, v.reply.Data, credential.Secret.Equal)
	if f.unchanged {
		// git may hold the id, and reject it yet.
		v.id, v.previous = old.id, old.previous
		v.rejections, v.rechecked = old.rejections, f.rejections
	}
	// A flight that a rejection caused holds off the next such flight.
	afterRejection := f.rejections > old.rechecked
	if afterRejection || !v.reply.Minted {
		v.rereads = old.rereads
	}
	switch {
	case afterRejection && v.reply.Minted:
		v.rereads.Fail(began, firstRemint, longestRemint)
	case afterRejection:
		v.rereads.Fail(began, rereadInterval, rereadInterval)
	}
}

// fail records why a flight got no value. A failure of the login is never
// remembered here: the login spaces out its own tries, and a new one must work
// at once. Nor is an outage for which the source is holding calls back.
func (c *Cache) fail(f *flight, e *entry, err error) {
	f.err = err
	cause := failure.From(err)
	switch {
	case cause.Kind == failure.Outage && !cause.Login && !cause.HeldBack:
		e.outage = err
		e.retry.FailWithJitter(f.begins, firstRetry, longestRetry) // a call that hung has been a pause
	case cause.Kind != failure.Outage && cause.Login:
		e.knowledge = knowledge{}
	case cause.Kind != failure.Outage:
		e.knowledge = knowledge{verdict: err, checked: f.begins}
	}
}
