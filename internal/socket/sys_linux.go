package socket

import (
	"os"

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

// The kernel has resolved the links already.
func executable() (string, error) { return os.Executable() }
