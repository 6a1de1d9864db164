package socket

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// PeerOf returns who is at the other end of a connected socket.
func PeerOf(fd int) (Peer, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, os.NewSyscallError("getsockopt", err)
	}
	return Peer{UID: cred.Uid, PID: int(cred.Pid)}, nil
}

// Program returns the name of p's program, or "" if that cannot be seen.
func (p Peer) Program() string {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/comm")
	return strings.TrimSpace(string(name))
}

// The kernel has resolved the links already.
func executable() (string, error) { return os.Executable() }
