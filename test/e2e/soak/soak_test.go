//go:build e2e && linux

package soak

import (
	"cmp"
	"context"
	"flag"
	"slices"
	"sync"
	"testing"
	"time"

	"credd/test/lab"
	"credd/test/lab/load"
)

var (
	duration     = flag.Duration("soak.for", 12*time.Second, "how long to keep going")
	leastAnswers = flag.Int64("soak.answers", 5000, "fail with fewer checked answers than this")
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestSoak(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", lab.Dir(t)) // docker's helper runs in this process, and looks there after a miss
	w := newWorld(t)
	idle := load.UsageAt(t, w.steady.metrics)

	ctx, stop := context.WithCancel(t.Context())
	var (
		background sync.WaitGroup
		samples    []load.Usage
	)
	defer background.Wait()
	defer stop()
	for _, c := range w.callers() {
		background.Go(func() { repeat(ctx, c.pause, func() { c.call(t) }) })
	}
	background.Go(func() {
		repeat(ctx, 250*time.Millisecond, func() { samples = append(samples, load.UsageAt(t, w.steady.metrics)) })
	})

	began, rounds := time.Now(), 0
	for ; time.Since(began) < *duration && !t.Failed(); rounds++ {
		w.breakEverything(t, rounds)
	}
	stop()
	background.Wait()

	t.Logf("%v and %d rounds of faults: %d answers checked, %d of them from helper processes; %d excused failures; %d rude callers; slowest answer %v",
		time.Since(began).Round(time.Second), rounds, w.answers.Load(), w.processes.Load(), w.excused.Load(), w.rude.Load(), w.slowest.Round(time.Millisecond))
	if got := w.answers.Load(); got < *leastAnswers {
		t.Errorf("only %d answers, want %d", got, *leastAnswers)
	}
	mustBeFlat(t, samples)
	mustSettle(t, w.steady, idle)
	minted := w.minter.Mints()[0].Token
	w.steady.MustNotLeak(t, w.canary, minted)
	w.victim.MustNotLeak(t, w.canary, minted)
}

// repeat calls do at most once in each pause, which bounds the count of calls.
func repeat(ctx context.Context, pause time.Duration, do func()) {
	for ticks := time.Tick(pause); ctx.Err() == nil; <-ticks {
		do()
	}
}

// mustBeFlat compares the last quarter of the run with the second, by which
// time the list of unknown hosts is full in a long run.
func mustBeFlat(t *testing.T, samples []load.Usage) {
	t.Helper()
	var quarters [4]load.Usage
	for i := range quarters {
		quarters[i] = median(samples[i*len(samples)/4 : (i+1)*len(samples)/4])
		t.Logf("quarter %d, median: %v", i+1, quarters[i])
	}
	early, late := quarters[1], quarters[3]
	if late.Heap > early.Heap+3*load.MiB || late.Resident > early.Resident+6*load.MiB ||
		late.Goroutines > early.Goroutines+50 || late.Descriptors > early.Descriptors+50 {
		t.Errorf("the daemon grew from %v to %v", early, late)
	}
}

func median(samples []load.Usage) load.Usage {
	of := func(field func(load.Usage) int) int {
		slices.SortFunc(samples, func(a, b load.Usage) int { return cmp.Compare(field(a), field(b)) })
		return field(samples[len(samples)/2])
	}
	return load.Usage{
		Heap:        of(func(u load.Usage) int { return u.Heap }),
		Resident:    of(func(u load.Usage) int { return u.Resident }),
		Goroutines:  of(func(u load.Usage) int { return u.Goroutines }),
		Descriptors: of(func(u load.Usage) int { return u.Descriptors }),
	}
}

// mustSettle catches a leak too slow for the medians, of even one a round.
func mustSettle(t *testing.T, d *daemon, idle load.Usage) {
	t.Helper()
	var now load.Usage
	defer func() { t.Logf("before: %v; after: %v", idle, now) }()
	lab.Eventually(t, "the daemon to hold no more than it began with", func() bool {
		now = load.UsageAt(t, d.metrics)
		return now.Goroutines <= idle.Goroutines && now.Descriptors <= idle.Descriptors
	})
}
