package vault

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"credd/internal/clock"
	"credd/internal/failure"
)

const (
	maxLeases = 1000
	// A look-up tells what is left in whole seconds, and may round either way.
	rounding = time.Second
)

// ErrLeaseGone says that a lease is certainly over.
var ErrLeaseGone = failure.Denial.Failf("the lease has ended or been revoked")

// A lease is one that a Client was granted.
type lease struct {
	id        string
	namespace string // as in Mount
	token     *token
	ttl       time.Duration // as first granted
	renewable bool
	term      // as Vault labelled it
}

// left counts the token too: a lease dies with it, whatever its label says.
func (l lease) left(now time.Time) time.Duration {
	return min(clock.Left(now, l.ends), l.token.left(now))
}

func (l lease) mostLeft(now time.Time) time.Duration {
	return min(l.term.mostLeft(now), l.token.mostLeft(now))
}

// likelyEnd counts a renewal that may have worked, but not mere rounding, for which
// it is not worth renewing the token.
func (l lease) likelyEnd() time.Time {
	if clock.Left(l.ends, l.latest) > upkeepTimeout {
		return l.latest
	}
	return l.ends
}

// leases keeps those of one Client, and counts the mints that may add to them.
type leases struct {
	now func() time.Time

	mu      sync.Mutex
	byID    map[string]lease
	minting int
	closed  bool
	changed chan struct{} // closed and replaced at each change
}

func newLeases(now func() time.Time) *leases {
	return &leases{now: now, byID: map[string]lease{}, changed: make(chan struct{})}
}

// change runs do under the lock, forgets what has ended, and tells each token how
// long its leases last.
func (s *leases) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ends := map[*token]time.Time{}
	for _, l := range s.byID {
		ends[l.token] = time.Time{}
	}
	do()
	now := s.now()
	for id, l := range s.byID {
		if l.mostLeft(now) <= 0 {
			delete(s.byID, id)
		} else if end := l.likelyEnd(); end.After(ends[l.token]) {
			ends[l.token] = end
		}
	}
	for t, end := range ends {
		t.update(func(f *facts) { f.leasesEnd = end })
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *leases) put(l lease)      { s.change(func() { s.byID[l.id] = l }) }
func (s *leases) remove(id string) { s.change(func() { delete(s.byID, id) }) }

// update changes a lease, unless it has ended meanwhile.
func (s *leases) update(id string, change func(*lease)) {
	s.change(func() {
		if l, ok := s.byID[id]; ok {
			change(&l)
			s.byID[id] = l
		}
	})
}

func (s *leases) find(id string) (lease, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, ok := s.byID[id]
	return l, ok
}

// state returns the leases that may be alive, the mints under way, and a channel
// that is closed when either changes.
func (s *leases) state() (live []lease, minting int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	for _, l := range s.byID {
		if l.mostLeft(now) > 0 {
			live = append(live, l)
		}
	}
	return live, s.minting, s.changed
}

// reserve makes room for the lease of a mint, until release is called.
func (s *leases) reserve() (release func(), err error) {
	s.change(func() {}) // so that leases which have ended do not count
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, ErrClosed
	case len(s.byID)+s.minting >= maxLeases:
		return nil, failure.Outage.Failf("credd holds its limit of %d live leases", maxLeases).
			WithHint("wait for some to end, shorten the role's ttl, or mint one token for many repositories")
	}
	s.minting++
	return func() { s.change(func() { s.minting-- }) }, nil
}

// LeaseLeft returns the least and the most that a lease still lives, as far as is
// known without calling Vault.
func (c *Client) LeaseLeft(id string) (least, most time.Duration) {
	l, ok := c.leases.find(id)
	if !ok {
		return 0, 0
	}
	now := c.api.Now()
	return max(l.left(now), 0), max(l.mostLeft(now), 0)
}

func (c *Client) leaseEnd(id string) time.Time {
	left, _ := c.LeaseLeft(id)
	return c.api.Now().Add(left)
}

// sustain has a lease's token outlive it if Vault allows, and returns its real end.
func (c *Client) sustain(ctx context.Context, l lease) time.Time {
	c.tokens.outlive(ctx, l.token)
	return c.leaseEnd(l.id)
}

// CheckLease asks Vault when a lease ends, having first tried to renew it if asked to.
func (c *Client) CheckLease(ctx context.Context, id string, renew bool) (time.Time, error) {
	l, ok := c.leases.find(id)
	if !ok {
		return time.Time{}, ErrLeaseGone
	}
	// Close has said when the leases that it left will lapse.
	if renew && l.renewable && c.lifetime.Err() == nil && c.renewLease(ctx, l) == nil {
		return c.sustain(ctx, l), nil
	}
	return c.lookUpLease(ctx, l)
}

func (c *Client) renewLease(ctx context.Context, l lease) error {
	if l.token.origin == given {
		_ = c.tokens.describe(ctx, l.token) // its owner may have renewed it
	}
	c.leases.update(l.id, func(l *lease) { l.beginRenewal(l.ttl) })
	increment := strconv.Itoa(ceilSeconds(l.ttl))
	resp, err := c.callAbout(ctx, l, "renew", map[string]string{"lease_id": l.id, "increment": increment})
	c.leases.update(l.id, func(l *lease) {
		now := c.api.Now()
		l.endRenewal(now, err)
		if err == nil {
			l.grant(resp.sent, now, fromSeconds(resp.LeaseDuration)) // what was granted, not what was asked
		}
	})
	c.tokens.nudge()
	return err
}

func (c *Client) lookUpLease(ctx context.Context, l lease) (time.Time, error) {
	resp, err := c.callAbout(ctx, l, "lookup", map[string]string{"lease_id": l.id})
	if rejectedAs(err, "invalid lease", "lease not found") || errors.Is(err, ErrLeaseGone) {
		c.leases.remove(l.id)
		return time.Time{}, ErrLeaseGone
	}
	if err != nil {
		return time.Time{}, explain(err, "calling", l.namespace+"sys/leases/lookup")
	}
	data, err := Decode[struct {
		TTL int `json:"ttl"`
	}](c.api, resp)
	if err != nil {
		return time.Time{}, err
	}
	// Anyone who has the id can shorten a lease, and a renewal whose reply was lost
	// may have lengthened it.
	left := fromSeconds(data.TTL)
	if ends := resp.sent.Add(left); clock.Left(l.ends, ends).Abs() > rounding {
		c.leases.update(l.id, func(l *lease) {
			l.ends = ends.Add(-rounding)
			l.mayLastUntil(c.api.Now().Add(left + rounding))
		})
		c.tokens.nudge()
	}
	return c.leaseEnd(l.id), nil
}

// callAbout uses the token that minted the lease, since the two end together.
func (c *Client) callAbout(ctx context.Context, l lease, verb string, body map[string]string) (*Response, error) {
	resp, health, err := c.tokens.callAs(ctx, l.token, Write(verb+"_lease", l.namespace+"sys/leases/"+verb, body))
	if health == dead {
		return nil, ErrLeaseGone
	}
	return resp, err
}
