package clock

import (
	"testing"
	"time"

	"credd/internal/clock/clocktest"
)

func TestTheClockThatMovedFurtherCounts(t *testing.T) {
	start := clocktest.At(0, 0)
	for name, tt := range map[string]struct{ wall, monotonic, want time.Duration }{
		"awake":           {time.Minute, time.Minute, time.Minute},
		"asleep for 8h":   {8 * time.Hour, time.Second, 8 * time.Hour},
		"wall clock back": {-8 * time.Hour, 2 * time.Hour, 2 * time.Hour},
	} {
		now := clocktest.At(tt.wall, tt.monotonic)
		if age, left := Age(now, start), Left(now, start.Add(time.Hour)); age != tt.want || left != time.Hour-tt.want {
			t.Errorf("%s: age %v, and %v left of an hour", name, age, left)
		}
	}
}

func TestBackoffDoublesToItsBound(t *testing.T) {
	var b Backoff
	now := clocktest.At(0, 0)
	for _, pause := range []time.Duration{3, 6, 10, 10} {
		if !b.Ready(now) {
			t.Fatalf("not ready before the pause of %v", pause)
		}
		b.Fail(now, 3, 10)
		if now = now.Add(pause); b.Ready(now.Add(-1)) {
			t.Fatalf("the pause was shorter than %v", pause)
		}
	}
}
