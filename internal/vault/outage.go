package vault

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"credd/internal/clock"
	"credd/internal/failure"
)

const (
	longestOutagePause = 12 * time.Second
	// A kind of call that nobody has wanted for this long may simply be tried.
	outageMemory = 30 * time.Second
)

// An outage lets calls share their retries for as long as Vault answers none.
//
// It holds back only kinds of call that have failed themselves, so that one
// engine's trouble keeps nobody from another. After a pause, one call tries for
// them all. Any answer from Vault ends it.
type outage struct {
	now func() time.Time

	mu      sync.Mutex
	failing map[callKind]*failingKind
	began   time.Time
	trial   chan struct{} // of the call that is trying for all; closed when it ends
}

// A callKind is shared by calls that Vault is likely to answer or fail alike.
type callKind struct {
	operation, mount string
	mint             Call // an engine may fail for one role or repository alone
}

type failingKind struct {
	cause         *failure.Error
	wanted, until time.Time
}

func newOutage(now func() time.Time) *outage {
	return &outage{now: now, failing: map[callKind]*failingKind{}}
}

// try makes a call, unless it is held back.
func (o *outage) try(ctx context.Context, kind callKind, call func() error) error {
	trial, err := o.admit(ctx, kind)
	if err != nil {
		return err
	}
	defer func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if trial == o.trial {
			o.endTrial()
		}
	}()
	sent := o.now()
	err = call()
	o.record(kind, sent, err)
	return err
}

// admit waits for any trial that decides for this kind. It returns a new one if
// the caller is to make that.
func (o *outage) admit(ctx context.Context, kind callKind) (trial chan struct{}, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for {
		k := o.want(kind)
		switch {
		case k == nil:
			return nil, nil
		case clock.Left(o.now(), k.until) > 0, ctx.Err() != nil:
			return nil, k.cause
		case o.trial == nil:
			o.trial = make(chan struct{})
			return o.trial, nil
		}
		another := o.trial
		o.mu.Unlock()
		select {
		case <-another:
		case <-ctx.Done():
		}
		o.mu.Lock()
	}
}

// holdsBack returns why a call would not be sent now, if it would not.
func (o *outage) holdsBack(kind callKind) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if k := o.want(kind); k != nil && clock.Left(o.now(), k.until) > 0 {
		return k.cause
	}
	return nil
}

// want notes that a kind is wanted, and returns it if it is failing. The caller holds mu.
func (o *outage) want(kind callKind) *failingKind {
	now := o.now()
	maps.DeleteFunc(o.failing, func(_ callKind, k *failingKind) bool { return clock.Age(now, k.wanted) > outageMemory })
	k := o.failing[kind]
	if k != nil {
		k.wanted = now
	}
	return k
}

func (o *outage) record(kind callKind, sent time.Time, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !failure.Outage.Is(err) {
		clear(o.failing)
		o.endTrial()
		return
	}
	if len(o.failing) == 0 {
		o.began = sent
	}
	cause := failure.From(err)
	cause.HeldBack = true
	o.failing[kind] = &failingKind{cause: cause, wanted: sent}
	// The pause grows with the outage and not with its failures, of which a moment's
	// trouble can cause many. The jitter gives each kind its share of the trials,
	// and keeps daemons that meet one outage from trying in step.
	pause := min(clock.Age(o.now(), o.began)/2, longestOutagePause)
	for _, k := range o.failing {
		k.until = sent.Add(pause - rand.N(pause/4+1))
	}
}

// endTrial wakes the calls that wait for one. The caller holds mu.
func (o *outage) endTrial() {
	if o.trial != nil {
		close(o.trial)
		o.trial = nil
	}
}
