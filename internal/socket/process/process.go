// Package process reads what the system says of the programs that use the socket. Of a
// process that has gone or is another user's, it may learn nothing, and that is no error.
package process

import "iter"

// A Process is a running program. The zero Process is one that cannot be seen.
type Process struct {
	PID, Parent int
	Name        string // may be cut to 15 bytes
	Started     string // tells it from a later process with the same pid
}

// mostAncestors leaves room for the shells and scripts that a config may put
// between a client and its helper.
const mostAncestors = 10

// Ancestors yields the process with this pid, then its parent, and so on.
func Ancestors(pid int) iter.Seq[Process] {
	return func(yield func(Process) bool) {
		for range mostAncestors {
			p := Find(pid)
			if p.PID == 0 || !yield(p) {
				return
			}
			pid = p.Parent
		}
	}
}
