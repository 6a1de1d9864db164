package daemon

import (
	"os"

	"golang.org/x/sys/unix"
)

// harden turns off core dumps, ptrace, and the reading of this process's memory
// and environment through /proc. A child does not inherit it.
func harden() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}
