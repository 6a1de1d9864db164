package socket

import (
	"testing"

	"golang.org/x/sys/unix"
)

// On macOS the listing of /dev/fd must get past the kqueue, which Go opens first.
func TestInheritedDescriptorsAreClosedOnExec(t *testing.T) {
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		t.Fatal(err)
	}
	CloseInheritedOnExec()
	for _, fd := range pipe {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC == 0 {
			t.Errorf("descriptor %d would be passed on: %v", fd, err)
		}
		_ = unix.Close(fd)
	}
}
