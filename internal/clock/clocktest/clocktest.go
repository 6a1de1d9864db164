// Package clocktest forges the times that a machine reads after it has slept,
// or after its wall clock was set.
package clocktest

import (
	"time"
	"unsafe"
)

var start = time.Now()

// At returns what time.Now would, once each clock had moved this far.
func At(wall, monotonic time.Duration) time.Time {
	t := start.Add(wall)
	// Package time has no way to move one reading without the other.
	(*struct {
		_         uint64
		monotonic time.Duration
	})(unsafe.Pointer(&t)).monotonic += monotonic - wall
	if t.Sub(start) != monotonic || t.Round(0).Sub(start.Round(0)) != wall {
		panic("the layout of time.Time has changed")
	}
	return t
}
