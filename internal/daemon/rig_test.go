package daemon

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/socket"
	"credd/internal/wire"
)

// A site is a folder in which a real daemon runs inside the test.
type site struct {
	*testing.T
	dir    string
	daemon *Daemon
	log    lockedBuffer
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func newSite(t *testing.T) *site {
	s := &site{T: t}
	dir, err := os.MkdirTemp("/tmp", "credd") // short enough for a socket
	s.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s.dir = dir
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

// link makes or replaces a symbolic link in one step.
func (s *site) link(name, target string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.Symlink(target, s.path(name+".new")))
	s.must(os.Rename(s.path(name+".new"), s.path(name)))
}

// start serves and watches the config at etc/credd.hcl.
func (s *site) start() {
	s.Helper()
	d, err := Start(Options{
		Source: config.Source{File: s.path("etc/credd.hcl")},
		Socket: socket.Path{File: s.path("credd.sock")},
		Log:    slog.New(slog.NewTextHandler(&s.log, nil)),
		Apply:  func(*Daemon) error { return nil },
	})
	s.must(err)
	s.Cleanup(d.Close)
	d.Watch()
	s.daemon = d
}

// ask answers and records a request as if it had come from uid, on the clients' socket.
func (s *site) ask(uid uint32, req wire.Request) (wire.Response, error) {
	return s.answer(&request{ask: broker.Ask{Request: req, UID: uid}})
}

// call is ask for a command.
func (s *site) call(uid uint32, onOwnersSocket bool, name wire.Op, body string) (wire.Response, error) {
	req := wire.Request{Op: wire.Control, Call: name, Body: body}
	return s.answer(&request{ask: broker.Ask{Request: req, UID: uid}, onOwnersSocket: onOwnersSocket})
}

func (s *site) answer(r *request) (wire.Response, error) {
	r.event = Event{Peer: socket.Peer{UID: r.ask.UID}, Began: time.Now()}
	r.event.Err = s.daemon.answer(s.Context(), r)
	return s.daemon.conclude(r), r.event.Err
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for end := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			s.Fatalf("waited in vain for %s; the log:\n%s", what, s.log.String())
		}
	}
}

func (s *site) status() wire.StatusReport {
	s.Helper()
	status, err := s.client().Status()
	s.must(err)
	return status
}
