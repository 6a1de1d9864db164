package socket

import "os"

// A Peer is the process at the other end, as the kernel reports it.
type Peer struct {
	UID uint32
	PID int // 0 across containers: for logs, never for trust
}

// Self returns this process as a peer.
func Self() Peer { return Peer{UID: uint32(os.Geteuid()), PID: os.Getpid()} }

// IsOwner reports whether p is root or this process's own user.
func (p Peer) IsOwner() bool { return p.UID == 0 || p.UID == uint32(os.Geteuid()) }
