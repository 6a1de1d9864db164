package vault

import (
	"time"

	"credd/internal/clock"
)

// A term is how long a token or a lease lives. credd cannot know that exactly: a
// reply takes time, and a renewal may work though its reply is lost. So it
// promises only the least, and looks after the token or lease for the most.
type term struct {
	ends   time.Time // at the earliest
	latest time.Time

	renewals  int           // under way
	increment time.Duration // that they ask for
}

// grant takes in a life that Vault gave at some time between sent and now.
func (t *term) grant(sent, now time.Time, life time.Duration) {
	t.ends, t.latest = sent.Add(life), now.Add(life)
}

// mayLastUntil takes in that the end may be as late as this.
func (t *term) mayLastUntil(end time.Time) {
	if end.After(t.latest) {
		t.latest = end
	}
}

func (t *term) beginRenewal(increment time.Duration) {
	t.renewals++
	t.increment = fromSeconds(ceilSeconds(increment))
}

// endRenewal allows for a renewal that failed with err and may yet have worked.
func (t *term) endRenewal(now time.Time, err error) {
	t.renewals--
	if mayHaveSucceeded(err) {
		t.mayLastUntil(now.Add(t.increment))
	}
}

// mostLeft returns the longest that it may still live.
func (t *term) mostLeft(now time.Time) time.Duration {
	left := clock.Left(now, t.latest)
	if t.renewals > 0 {
		return max(left, t.increment)
	}
	return left
}
