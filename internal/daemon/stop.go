package daemon

import (
	"context"
	"slices"

	"credd/internal/failure"
	"credd/internal/wire"
)

// OnClose has Close call f, before it closes whatever was started earlier.
func (d *Daemon) OnClose(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cleanups = append(d.cleanups, f)
}

// Stopping is closed when a caller has asked the daemon to stop.
func (d *Daemon) Stopping() <-chan struct{} { return d.stopping }

// stopAndRevoke revokes without waiting for Close, so that the caller can be told
// what was left.
func (d *Daemon) stopAndRevoke(context.Context, *request, none) (wire.Leftovers, error) {
	if d.Private {
		return wire.Leftovers{}, failure.Fault.Failf(
			"this daemon belongs to a `credd run`, and stops when its command ends").
			WithHint("to stop your own daemon, run `credd stop` outside that command")
	}
	d.finishing.Lock()
	defer d.finishing.Unlock()
	d.stop()
	d.finishClients()
	return d.Broker.Close(), nil
}

// finishClients answers the clients that have asked, however slow Vault is. New ones
// wait for the next daemon. Close alone waits only a moment, since whoever sends a
// signal may soon kill the daemon, and the revoking comes first.
func (d *Daemon) finishClients() {
	d.mu.Lock()
	clients := d.clients
	d.mu.Unlock()
	clients.Close()
	d.answering.Lock()
	defer d.answering.Unlock()
}

// Close stops serving, and revokes what credd logged in for and minted.
func (d *Daemon) Close() {
	d.reloading.Lock()
	d.closed = true
	d.reloading.Unlock()
	d.finishing.Lock()
	d.mu.Lock()
	cleanups := d.cleanups
	d.cleanups = nil
	d.mu.Unlock()
	d.finishing.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}
