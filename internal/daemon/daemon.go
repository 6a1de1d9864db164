// Package daemon serves the broker on credd's socket: it admits callers, logs
// each request, reloads the config and shuts down.
package daemon

import (
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/listener"
	"credd/internal/metrics"
	"credd/internal/socket"
)

// After this long without work, memory goes back to the system. Go would keep
// what a burst took for minutes, in every pod.
const trimAfter = 3 * time.Second

// Options say what to serve, and where.
type Options struct {
	Source      config.Source
	Socket      socket.Path
	Log         *slog.Logger
	MetricsAddr string // empty for none
	// Apply is called with each config that comes into force, the first time
	// before the socket answers.
	Apply func(*Daemon) error
}

// A Daemon is a running credd.
type Daemon struct {
	Options
	Broker *broker.Broker

	claim    *socket.Claim
	metrics  *metrics.Metrics
	budget   *semaphore.Weighted // see meter
	trim     *time.Timer         // reset by any work but a probe
	failures failureLog
	stopping chan struct{}
	stop     func()   // closes stopping, once
	cleanups []func() // run from last to first

	reloading sync.Mutex
	text      []byte // of the file when it was last read, good or bad
	piped     bool   // the file can be read only once
	closed    bool

	mu        sync.Mutex
	loadedAt  time.Time
	reloadErr error
}

// Start returns a daemon whose socket answers. Vault need not be up.
func Start(o Options) (_ *Daemon, err error) {
	if err := harden(); err != nil {
		return nil, err
	}
	d := &Daemon{Options: o, budget: semaphore.NewWeighted(budgetBytes), stopping: make(chan struct{}), loadedAt: time.Now()}
	d.stop = sync.OnceFunc(func() { close(d.stopping) })
	d.trim = time.AfterFunc(trimAfter, debug.FreeOSMemory)
	d.OnClose(func() { d.trim.Stop() })
	defer func() {
		if err != nil {
			d.Close()
		}
	}()

	if d.text, err = o.Source.Read(); err != nil {
		return nil, err
	}
	if info, err := os.Stat(o.Source.File); err == nil {
		d.piped = !info.Mode().IsRegular()
	}
	c, err := o.Source.Parse(d.text)
	if err != nil {
		return nil, err
	}
	d.warn(c)
	if d.claim, err = o.Socket.Claim(); err != nil {
		return nil, err
	}
	d.OnClose(d.claim.Release)
	if o.MetricsAddr != "" {
		d.metrics = metrics.New()
	}
	if d.Broker, err = broker.New(c, o.Log, d.metrics.VaultCall); err != nil {
		return nil, err
	}
	d.OnClose(d.Broker.Close)
	if o.MetricsAddr != "" {
		stop, err := d.metrics.Serve(o.MetricsAddr, d.Broker.Login)
		if err != nil {
			return nil, err
		}
		d.OnClose(func() { _ = stop() })
	}
	if err := o.Apply(d); err != nil {
		return nil, err
	}
	l, err := listener.Serve(d.claim, d.Shared(), o.Log, d.serve)
	if err != nil {
		return nil, err
	}
	d.OnClose(l.Close)
	o.Log.Info("serving", "socket", o.Socket.File, "config", c.File, "rules", len(c.Rules.All()))
	return d, nil
}

func (d *Daemon) warn(c *config.Config) {
	for _, warning := range c.Warnings {
		d.Log.Warn(warning)
	}
}

// Shared reports whether any caller but the owner and root is allowed.
func (d *Daemon) Shared() bool { return !d.Broker.Config().AllowUIDs.Empty() }

// Admits reports whether a caller may use the daemon at all.
func (d *Daemon) Admits(peer socket.Peer) bool {
	return peer.IsOwner() || d.Broker.Config().AllowUIDs.Has(peer.UID)
}

// OnClose has Close call f, before it closes whatever was started earlier.
// Call it from Apply, or from the goroutine that will call Close.
func (d *Daemon) OnClose(f func()) { d.cleanups = append(d.cleanups, f) }

// Stopping is closed when a caller has asked the daemon to stop.
func (d *Daemon) Stopping() <-chan struct{} { return d.stopping }

// Close stops serving, and revokes what credd logged in for and minted.
func (d *Daemon) Close() {
	d.reloading.Lock()
	d.closed = true
	d.reloading.Unlock()
	for _, cleanup := range slices.Backward(d.cleanups) {
		cleanup()
	}
}
