// Package daemon serves the broker on credd's socket: it admits callers, logs
// each request, reloads the config and shuts down.
package daemon

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/control/borrow"
	"credd/internal/daemon/metrics"
	"credd/internal/socket"
	"credd/internal/socket/listener"
	"credd/internal/vault"
	"credd/internal/wire"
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
	// Private marks the daemon of one `credd run`. It ends with its command and
	// not on request, lends no token of its own, and leaves reporting failures to run.
	Private bool
	// Lender is the socket of the daemon whose token a private one borrows.
	Lender socket.Path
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
	history  history
	stopping chan struct{}
	stop     func() // closes stopping, once
	commands map[wire.Op]command

	answering sync.RWMutex // read-held from a client's request to its reply, so that a stop can wait for that
	finishing sync.Mutex   // held by a stop while it answers clients and revokes, so that Close waits for it

	reloading sync.Mutex
	text      []byte // of the file when it was last read, good or bad
	outcome   string // of that reading: the config's digest, or the error
	piped     bool   // the file can be read only once
	closed    bool

	mu        sync.Mutex
	clients   *listener.Listener
	cleanups  []func() // run from last to first
	loadedAt  time.Time
	reloadErr error
}

// Start returns a daemon whose socket answers. Vault need not be up.
func Start(o Options) (_ *Daemon, err error) {
	if err := harden(); err != nil {
		return nil, err
	}
	d := &Daemon{
		Options: o, budget: semaphore.NewWeighted(budgetBytes),
		stopping: make(chan struct{}), loadedAt: time.Now(),
	}
	d.stop = sync.OnceFunc(func() { close(d.stopping) })
	d.handleCommands()
	d.trim = time.AfterFunc(trimAfter, debug.FreeOSMemory)
	d.OnClose(func() { d.trim.Stop() })
	defer func() {
		if err != nil {
			d.Close()
		}
	}()

	c, err := d.load()
	if err != nil {
		return nil, err
	}
	d.claim, err = o.Socket.Claim()
	if err != nil {
		return nil, err
	}
	d.OnClose(d.claim.Release)
	if err := d.startBroker(c); err != nil {
		return nil, err
	}
	if err := o.Apply(d); err != nil {
		return nil, err
	}
	if err := d.listen(); err != nil {
		return nil, err
	}
	// Only now, since a start that fails must not spend a secret ID.
	d.Broker.LogInSoon()
	o.Log.Info("serving", "socket", o.Socket.File, "config", c.File, "rules", len(c.Rules.All()))
	return d, nil
}

// listen opens the owner's socket, and then the one by which callers find the daemon.
func (d *Daemon) listen() error {
	d.mu.Lock() // a stop waits until there is a listener to close
	defer d.mu.Unlock()
	claim, err := d.claim.ClaimOwners(rand.Text())
	switch {
	case errors.Is(err, socket.ErrNoOwnersSocket): // as in a container with a read-only root
		d.Log.Debug("there is no folder for the owner's socket, so the daemon takes no login")
	case err != nil:
		return err
	default:
		d.cleanups = append(d.cleanups, d.Socket.RemoveOwners)
		owner, err := listener.Serve(claim, false, d.Log, d.serveOwner)
		if err != nil {
			return err
		}
		d.cleanups = append(d.cleanups, owner.Close)
	}
	d.clients, err = listener.Serve(d.claim, d.Shared(), d.Log, d.serveClient)
	if err == nil {
		d.cleanups = append(d.cleanups, d.clients.Close)
	}
	return err
}

func (d *Daemon) load() (c *config.Config, err error) {
	d.text, err = d.Source.Read()
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(d.Source.File); err == nil {
		d.piped = !info.Mode().IsRegular()
	}
	c, err = d.Source.Parse(d.text)
	if err != nil {
		return nil, err
	}
	d.outcome = outcomeOf(c, nil)
	d.warn(c)
	return c, nil
}

func (d *Daemon) startBroker(c *config.Config) error {
	log := d.Log
	if d.Private {
		log = slog.New(quietHandler{log.Handler()})
	}
	if d.MetricsAddr != "" {
		d.metrics = metrics.New()
	}
	options := vault.Options{Log: log, Observe: d.metrics.VaultCall}
	if d.Private {
		options.PatientUntil = time.Now().Add(broker.RequestTimeout)
	}
	d.Broker = broker.New(c, options)
	d.OnClose(func() {
		if left := d.Broker.Close(); left != (wire.Leftovers{}) {
			d.Log.Warn("not everything was revoked; the rest will lapse",
				"tokens", left.Tokens, "leases", left.Leases)
		}
	})
	if d.Private {
		d.Broker.Borrow(borrow.From(d.Lender))
	}
	if d.metrics == nil {
		return nil
	}
	stop, err := d.metrics.Serve(d.MetricsAddr, d.Broker.Logins, func() int64 { return droppedLines(d.Log) })
	if err == nil {
		d.OnClose(func() { _ = stop() })
	}
	return err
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
