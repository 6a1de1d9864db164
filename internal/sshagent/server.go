package sshagent

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"credd/internal/broker"
	"credd/internal/credential"
	"credd/internal/daemon"
	"credd/internal/socket"
	"credd/internal/socket/listener"
	"credd/internal/socket/process"
)

const (
	maxRequest = 256 << 10 // as in OpenSSH's agent
	// For a request once it has begun. Between requests there is no limit, since
	// tofu keeps its connection for a whole apply.
	requestTimeout = time.Minute
)

// A Server is the agent of one daemon. The zero Server is not yet listening.
type Server struct {
	daemon *daemon.Daemon
	claim  *socket.Claim

	mu      sync.Mutex
	ownKeys map[string]ssh.Signer
}

// Apply starts the agent beside d's socket once the config has an ssh_key. It
// is for daemon.Options.Apply.
func (s *Server) Apply(d *daemon.Daemon) error {
	if s.claim != nil {
		return s.claim.Share(d.Shared())
	}
	if len(d.Broker.Config().SSHKeys) == 0 {
		return nil
	}
	claim, err := d.Socket.Agent().Claim()
	if err != nil {
		return err
	}
	s.daemon, s.ownKeys = d, map[string]ssh.Signer{}
	l, err := listener.Serve(claim, d.Shared(), d.Log, s.serve)
	if err != nil {
		claim.Release()
		return err
	}
	s.claim = claim
	d.OnClose(func() {
		l.Close()
		claim.Release()
	})
	return nil
}

func (s *Server) serve(conn *net.UnixConn, peer socket.Peer) {
	if !s.daemon.Admits(peer) {
		e := daemon.Event{Trace: broker.Trace{Client: credential.SSH}, Peer: peer, Began: time.Now()}
		e.Refuse(s.daemon.Socket)
		s.daemon.Record(e)
		return
	}
	caller := &session{Server: s, peer: peer, forwarded: alwaysForwards(process.Find(peer.PID).Name)}
	if caller.forwarded {
		caller.explainIfKeyless()
	}
	serveRequests(conn, caller)
}

// alwaysForwards reports whether a program hands its own connection to the agent to each
// host that it logs in to, without a word. Version managers add a version to the name.
func alwaysForwards(program string) bool {
	name := strings.TrimRight(program, "-_.v0123456789")
	return name == "tofu" || name == "terraform"
}

// serveRequests answers until the caller hangs up or breaks a limit.
func serveRequests(conn net.Conn, keys agent.Agent) {
	// ServeAgent would set aside up to 16 MiB on a caller's word, so it is
	// handed one request at a time, after its length has been checked.
	for in := bufio.NewReader(conn); ; {
		_ = conn.SetDeadline(time.Time{})
		header, err := in.Peek(4)
		if err != nil {
			return
		}
		_ = conn.SetDeadline(time.Now().Add(requestTimeout))
		size := int64(binary.BigEndian.Uint32(header))
		if size > maxRequest {
			return
		}
		request := struct {
			io.Reader
			io.Writer
		}{io.LimitReader(in, 4+size), conn}
		if err := agent.ServeAgent(keys, request); !errors.Is(err, io.EOF) {
			return
		}
	}
}
