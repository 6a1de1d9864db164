package setup

import (
	"cmp"
	"errors"
	"slices"

	"credd/internal/control"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/wire"
)

// UpdateDaemon brings the user's daemon into step with a plan that was applied.
func UpdateDaemon(path socket.Path, p *wiring.Plan) error {
	if p.Ledger.Undone && p.Ledger.Existed {
		return stopDaemons(path, p.Ledger.Socket)
	}
	if !path.Personal {
		return nil
	}
	daemon := control.Connect(path)
	// The daemon's watcher would take a moment, and the next command may be a clone.
	err := daemon.Reload()
	if errors.Is(err, socket.ErrNoDaemon) {
		return nil
	}
	i := slices.IndexFunc(p.Changes, func(c wiring.Change) bool { return c.Path == socket.LaunchFile() })
	if i >= 0 && needsRestart(daemon, socket.ParseLaunch(p.Changes[i].Before), socket.ReadLaunch()) {
		return stopDaemon(path) // the next helper starts it in the new way
	}
	return err
}

// needsRestart reports whether a daemon is as the old launch left it, and will not do.
// Any other is the user's own `credd serve`, which may have variables that a helper
// could not give to the next.
func needsRestart(daemon control.Client, old, now socket.Launch) bool {
	status, err := daemon.Status()
	if err != nil || status.Config.File != cmp.Or(old.Config, socket.UserConfig()) {
		return false
	}
	if old.Config != now.Config {
		return true
	}
	// It is only the login's variables that have changed.
	cannotLogIn := func(l wire.LoginReport) bool { return daemon.CheckLogin(l.Name) != nil }
	return slices.ContainsFunc(status.LoginsInUse(), cannotLogIn)
}

// stopDaemons stops each daemon that a helper may have started. A shell without
// a runtime folder, as under su or cron, has a daemon of its own.
func stopDaemons(current socket.Path, atSetup string) error {
	paths := socket.PersonalPaths()
	recorded := socket.Path{File: atSetup, Personal: true}
	if atSetup != "" && !slices.Contains(paths, recorded) && recorded.IsOwn() {
		paths = append(paths, recorded)
	}
	var err error
	for _, path := range paths {
		err = errors.Join(err, stopDaemon(path))
	}
	if err == nil && !current.Personal && !current.IsElsewhere() && control.Connect(current).Ping() == nil {
		return failure.Fault.Failf("the daemon at %s is still running", current.File).
			WithHint("`credd stop` ends it")
	}
	return err
}

func stopDaemon(path socket.Path) error {
	left, err := control.Connect(path).Stop()
	if err == nil && left.Tokens+left.Leases > 0 {
		return failure.Fault.Failf("the daemon stopped, but did not revoke %d tokens and %d leases",
			left.Tokens, left.Leases).WithHint("they end by themselves, at their time to live")
	}
	return err
}
