// Package listener accepts connections on one of credd's sockets, within a
// limit, and tells each handler who is calling.
package listener

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"credd/internal/failure"
	"credd/internal/socket"
)

const (
	maxConnections = 1024                 // more wait in the kernel's queue
	queueTimeout   = 2 * time.Millisecond // at Close, to accept those
	drainTimeout   = 500 * time.Millisecond
	// How long a goroutine that has served one connection waits for another. A
	// new one would spend a fifth of an answer's time growing its stack.
	workerLinger = time.Second
)

// A Handler serves one connection, which is closed when it returns. It must
// check the peer.
type Handler func(conn *net.UnixConn, peer socket.Peer)

// A Listener serves a claimed socket until it is closed.
type Listener struct {
	claim   *socket.Claim
	net     *net.UnixListener
	log     *slog.Logger
	handle  Handler
	slots   chan struct{}
	next    chan *net.UnixConn // to a goroutine that is waiting; closed with the listener
	serving sync.WaitGroup
}

// Serve starts to accept connections. See socket.Claim.Listen for shared.
func Serve(claim *socket.Claim, shared bool, log *slog.Logger, handle Handler) (*Listener, error) {
	file, err := claim.Listen(shared)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	ln, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	l := &Listener{
		claim: claim, net: ln.(*net.UnixListener), log: log, handle: handle,
		slots: make(chan struct{}, maxConnections), next: make(chan *net.UnixConn),
	}
	l.serving.Go(l.accept)
	return l, nil
}

func (l *Listener) accept() {
	defer close(l.next)
	for {
		l.slots <- struct{}{}
		conn, err := l.net.AcceptUnix()
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			l.log.Error("cannot accept a caller; trying again", "error", err)
			<-l.slots
			time.Sleep(100 * time.Millisecond)
			continue
		}
		select {
		case l.next <- conn:
		default:
			l.serving.Go(func() { l.work(conn) })
		}
	}
}

// work serves conn, and then others for as long as they keep coming.
func (l *Listener) work(conn *net.UnixConn) {
	idle := time.NewTimer(workerLinger)
	defer idle.Stop()
	for conn != nil {
		l.serve(conn)
		idle.Reset(workerLinger)
		select {
		case conn = <-l.next:
		case <-idle.C:
			return
		}
	}
}

func (l *Listener) serve(conn *net.UnixConn) {
	defer failure.LogPanic(l.log)
	defer func() {
		_ = conn.Close()
		<-l.slots
	}()
	peer, err := peerOf(conn)
	if err != nil {
		l.log.Warn("cannot tell who is calling; hanging up", "error", err)
		return
	}
	l.handle(conn, peer)
}

func peerOf(conn *net.UnixConn) (peer socket.Peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer, err
	}
	if closed := raw.Control(func(fd uintptr) { peer, err = socket.PeerOf(int(fd)) }); closed != nil {
		return peer, closed
	}
	return peer, err
}

// Close removes the socket, and gives open connections a moment to finish.
func (l *Listener) Close() {
	l.claim.Unlink()
	defer l.net.Close()
	_ = l.net.SetDeadline(time.Now().Add(queueTimeout))
	drained := make(chan struct{})
	go func() {
		l.serving.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
}
