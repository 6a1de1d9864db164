package daemon

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// harden turns off core dumps and debuggers.
func harden() error {
	return errors.Join(
		os.NewSyscallError("setrlimit", unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})),
		os.NewSyscallError("ptrace", unix.PtraceDenyAttach()),
	)
}
