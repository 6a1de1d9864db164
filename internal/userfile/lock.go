package userfile

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const lockPoll = 10 * time.Millisecond

// ErrLocked is the error for a file on which another process holds a lock. Any
// other error means that the file system has no locks, as NFS may not.
var ErrLocked error = unix.EWOULDBLOCK

// TryLock locks an open file or folder for this process alone, until it is closed.
func TryLock(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// Lock is TryLock, but it waits for the other process until ctx ends.
func Lock(ctx context.Context, f *os.File) error {
	for {
		if err := TryLock(f); !errors.Is(err, ErrLocked) {
			return err
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Share takes a lock that keeps out TryLock and Lock, but not another Share.
func Share(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_SH) }
