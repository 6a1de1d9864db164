package setup

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"credd/internal/failure"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

const (
	maxPlans = 5 // for one Apply, while other programs keep changing its files
	lockWait = 30 * time.Second
)

var errInterrupted = failure.Fault.Failf("interrupted, with no file half written").
	WithHint("run the command again to finish, or `credd setup --undo` to go back")

// Apply makes the changes that the steps plan, once any other Apply has finished.
// If another program changes a file after the steps have read it, Apply runs them
// again. The plan that it returns lists every change that was made.
func Apply(steps wiring.Steps) (*wiring.Plan, error) {
	interrupt, stop := holdSignals()
	defer stop()
	lock, err := lockHome(interrupt)
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	var made []wiring.Change
	for plans := 1; ; plans++ {
		p, err := Preview(steps)
		if err != nil {
			return nil, err
		}
		count, err := applyPlan(interrupt, p)
		made = append(made, p.Changes[:count]...)
		if err == nil {
			p.Changes = made
			return p, nil
		}
		if !errors.Is(err, userfile.ErrChanged) || plans == maxPlans {
			return nil, err
		}
	}
}

// holdSignals keeps a signal from ending the process in the middle of a write,
// which would leave a copy of the user's logins. The context ends instead.
func holdSignals() (context.Context, context.CancelFunc) {
	held := []os.Signal{unix.SIGTERM}
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGHUP, unix.SIGQUIT} {
		if !signal.Ignored(sig) { // as under nohup, where it must stay ignored
			held = append(held, sig)
		}
	}
	return signal.NotifyContext(context.Background(), held...)
}

// lockHome returns a file whose closing lets the next Apply in.
func lockHome(interrupt context.Context) (*os.File, error) {
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	lock, err := os.Open(home)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(interrupt, lockWait)
	defer cancel()
	switch err = userfile.Lock(ctx, lock); {
	case errors.Is(err, context.Canceled):
		err = errInterrupted
	case errors.Is(err, context.DeadlineExceeded):
		err = failure.Fault.Failf("another program has kept %s locked for %v", home, lockWait).
			WithHint("look for a credd that is suspended")
	default: // NFS may refuse the lock outright. Each write is safe without it.
		return lock, nil
	}
	_ = lock.Close()
	return nil, err
}

// applyPlan returns how many of the changes it made. The ledger is written first
// and removed last, so that an undo works wherever this is cut short.
func applyPlan(interrupt context.Context, p *wiring.Plan) (count int, err error) {
	for _, path := range editedFiles(p.Ledger) {
		userfile.RemoveDraft(path)
	}
	if len(p.Changes) > 0 && !p.Ledger.Undone {
		if err := saveLedger(p); err != nil {
			return 0, err
		}
	}
	for i, c := range p.Changes {
		if interrupt.Err() != nil {
			return i, errInterrupted
		}
		if err := applyChange(c); err != nil {
			return i, err
		}
	}
	if p.Ledger.Undone && p.Ledger.Existed {
		err = applyChange(wiring.Change{Action: wiring.Remove, Path: p.Ledger.Path})
		for _, path := range slices.Backward(p.Ledger.Made) {
			_ = unix.Rmdir(path) // only a folder, and only if it is empty
		}
	}
	return len(p.Changes), err
}
