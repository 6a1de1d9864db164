package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"credd/internal/socket"
	"credd/internal/userfile"
)

// A turn is the right to open the browser, held as the lock on a file. The time
// of the last failure is that of an empty file beside it.
type turn struct {
	lock   *os.File
	waited bool // another login held it first
}

func takeTurn(ctx context.Context, path string, out io.Writer) (turn, error) {
	// Reading is enough to lock, so a file that root made does not shut the user out.
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY|unix.O_NOFOLLOW, 0o644)
	if err != nil {
		return turn{}, err
	}
	err = userfile.TryLock(lock)
	waited := errors.Is(err, userfile.ErrLocked)
	if waited {
		fmt.Fprintln(out, "credd: waiting for the login that another command has begun")
		err = userfile.Lock(ctx, lock)
	}
	if err != nil {
		lock.Close()
		return turn{}, err
	}
	return turn{lock, waited}, nil
}

// takePortsTurn locks a file in the folder of the user's own daemon, which the
// daemons of all their runs can find too.
func takePortsTurn(ctx context.Context, port int, out io.Writer) (turn, error) {
	personal := socket.PersonalPaths()[0]
	if err := personal.PrepareDir(); err != nil {
		return turn{}, err
	}
	return takeTurn(ctx, personal.File+".port"+strconv.Itoa(port), out)
}

func (t turn) release() { t.lock.Close() }

func (t turn) failureFile() string { return t.lock.Name() + ".failed" }

// noteFailure does its best: without the note, a page opens once more.
func (t turn) noteFailure() {
	_ = os.Remove(t.failureFile())
	note, err := os.OpenFile(t.failureFile(), os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		note.Close()
	}
}

func (t turn) failedSince(when time.Time) bool {
	note, err := os.Lstat(t.failureFile())
	return err == nil && note.ModTime().After(when)
}
