package vault

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"credd/internal/failure"
)

// A line stands for the calls of one kind.
type line struct {
	outage  *outage
	kind    callKind
	down    atomic.Bool
	latency time.Duration
	sent    atomic.Int64
}

func newLine(o *outage, operation string, down bool) *line {
	l := &line{outage: o, kind: callKind{operation: operation}, latency: 10 * time.Millisecond}
	l.down.Store(down)
	return l
}

func (l *line) call() error {
	return l.outage.try(context.Background(), l.kind, func() error {
		l.sent.Add(1)
		time.Sleep(l.latency)
		if l.down.Load() {
			return failure.Outage.Failf("down")
		}
		return nil
	})
}

// callTogether makes many calls at once, and returns how many failed.
func (l *line) callTogether() int64 {
	var (
		calls  sync.WaitGroup
		failed atomic.Int64
	)
	for range 20 {
		calls.Go(func() {
			if l.call() != nil {
				failed.Add(1)
			}
		})
	}
	calls.Wait()
	return failed.Load()
}

func callEachSecond(duration time.Duration, lines ...*line) {
	for range duration / time.Second {
		time.Sleep(time.Second)
		for _, l := range lines {
			_ = l.call()
		}
	}
}

func TestAMomentsTroubleHoldsNoCallBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := newLine(newOutage(time.Now), "read", true)
		reads.callTogether()
		reads.down.Store(false)
		if failed := reads.callTogether(); failed > 0 {
			t.Errorf("%d calls failed after it", failed)
		}
	})
}

func TestCallsWaitForTheOneThatTriesForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := newLine(newOutage(time.Now), "read", true)
		callEachSecond(time.Minute, reads)
		time.Sleep(longestOutagePause)
		before := reads.sent.Load()
		if reads.callTogether(); reads.sent.Load() != before+1 {
			t.Errorf("%d calls were sent", reads.sent.Load()-before)
		}
		if err := reads.call(); !failure.Outage.Is(err) || !failure.From(err).HeldBack {
			t.Errorf("the next call gave %#v", err)
		}
		reads.down.Store(false)
		time.Sleep(longestOutagePause)
		if failed := reads.callTogether(); failed > 0 {
			t.Errorf("%d calls failed though the trial worked", failed)
		}
	})
}

func TestOneKindsTroubleKeepsNoOtherFromVault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOutage(time.Now)
		mints, reads := newLine(o, "mint", true), newLine(o, "read", false)
		callEachSecond(time.Minute, mints)
		if err := reads.call(); err != nil {
			t.Errorf("a kind that had not failed: %v", err)
		}

		reads.down.Store(true)
		callEachSecond(time.Minute, mints, reads)
		reads.down.Store(false)
		callEachSecond(10*time.Minute, mints, reads)
		if err := reads.call(); err != nil {
			t.Errorf("a kind that had recovered never got its turn: %v", err)
		}
	})
}
