// Package lab runs real servers and real clients on loopback, for the
// end-to-end tests and the demo.
//
// A test package calls [Main] from TestMain. A test then puts together what it
// needs:
//
//	vault, forge := lab.SharedVault(t), lab.NewForge(t)
//	kv := vault.MountKV(t, 2)
//	vault.Put(t, kv+"/forge", lab.Data{"username": "ci", "password": forge.Password()})
//	proxy := vault.Proxy(t)
//
//	user := lab.NewUser(t)
//	user.Wire(t, forge.Host)
//	user.Env(proxy.Env(vault.Reader(t, kv))...).Serve(t, "--rule", forge.Host+"="+kv+"/forge")
//	user.MustRun(t, "git", "clone", forge.AddRepo(t, "team/app", nil))
//
//	reads := proxy.Count(kv + "/")
//	user.MustNotLeak(t, forge.Password())
//
// Whatever takes a [T] fails it when something goes wrong, a missing tool
// included, and cleans up when it ends. Failure messages pass through [Redact].
package lab

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Patience is how long lab waits for a command, a server or a condition. It is
// generous because it only ever runs out in a test that fails.
const Patience = 90 * time.Second

// T is the part of [testing.TB] that lab uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Main runs a package's tests, removes what they shared and exits. It cleans
// up on Ctrl-C too.
func Main(m interface{ Run() int }) {
	exitOnSignal()
	exit(m.Run())
}

// Program is [Main] for a program that is no test.
func Program(run func(T)) {
	exitOnSignal()
	run(program{})
	exit(0)
}

// Eventually polls until done returns true. The description completes the
// sentence "gave up waiting for ...".
func Eventually(t T, description string, done func() bool) {
	t.Helper()
	// Many polls start a program, so they thin out as the wait grows.
	for began := time.Now(); !done(); time.Sleep(50*time.Millisecond + min(time.Since(began)/10, 250*time.Millisecond)) {
		if time.Since(began) > Patience {
			Fatalf(t, "gave up waiting for %s after %v", description, Patience)
		}
	}
}

// Fatalf is t.Fatalf without the secrets.
func Fatalf(t T, format string, args ...any) {
	t.Helper()
	t.Fatalf("%s", Redact(fmt.Sprintf(format, args...)))
}

var lastID atomic.Int64

// Unique returns a name that starts with prefix and is used once in this process.
func Unique(prefix string) string {
	return fmt.Sprintf("%s-%04d", prefix, lastID.Add(1))
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		Fatalf(t, "lab: %v", err)
	}
}

// leftovers is what exit has to remove.
var leftovers struct {
	sync.Mutex
	processes []*Process
	root      string // holds every Dir
}

// exit keeps the lock, so that nothing new starts while it cleans up.
func exit(code int) {
	leftovers.Lock()
	for _, p := range slices.Backward(leftovers.processes) {
		p.Kill()
	}
	if err := os.RemoveAll(leftovers.root); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
	}
	os.Exit(code)
}

var interrupted atomic.Bool

func exitOnSignal() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		sig := <-signals
		interrupted.Store(true)
		exit(128 + int(sig.(syscall.Signal)))
	}()
}

// program is the T of a [Program]. It leaves all cleaning up to exit.
type program struct{}

func (program) Helper()        {}
func (program) Failed() bool   { return false }
func (program) Cleanup(func()) {}

func (program) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (p program) Fatalf(format string, args ...any) {
	if interrupted.Load() {
		select {} // The failure comes from the clean-up, which ends the process.
	}
	p.Logf(format, args...)
	exit(1)
}

// shared holds something that the first test to ask makes, and all then use.
type shared[V any] struct {
	mu    sync.Mutex
	made  bool
	value V
}

func (s *shared[V]) get(t T, create func(T) V) V {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.made {
		s.value = create(outliving{t})
		s.made = true
	}
	return s.value
}

// outliving reports to a test, but leaves cleaning up to exit.
type outliving struct{ T }

func (outliving) Cleanup(func()) {}
