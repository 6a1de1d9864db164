//go:build e2e

package ssh

import (
	"crypto/ed25519"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"credd/test/lab"
)

// forwardedAgent runs `ssh -A` to a far host, and returns the agent as that host
// has it. The host is not OpenSSH's sshd, which would put a socket for the agent
// in the real home of whoever runs the tests.
func (w *world) forwardedAgent(t *testing.T) agent.ExtendedAgent {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	lab.Must(t, err)
	hostKey, err := ssh.NewSignerFromKey(private)
	lab.Must(t, err)
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil },
	}
	config.AddHostKey(hostKey)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer listener.Close()
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	w.Start(t, "ssh", "-A", "-N", "-F", "none", "-p", port, "-o", "BatchMode=yes", "-o", "IdentityFile=none",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "far@"+host)
	conn, err := listener.Accept()
	lab.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	server, _, requests, err := ssh.NewServerConn(conn, config)
	lab.Must(t, err)
	go ssh.DiscardRequests(requests)
	channel, requests, err := server.OpenChannel("auth-agent@openssh.com", nil)
	lab.Must(t, err)
	go ssh.DiscardRequests(requests)
	return agent.NewClient(channel)
}

func TestAForwardedAgentOffersOnlyKeysThatAllowIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	kept, lent := w.store(t, "kept", lab.NewSSHKey(t).Private), w.store(t, "lent", lab.NewSSHKey(t).Private)
	w.serve(t, kept, strings.Replace(lent, "}", "forward = true\n}", 1))
	local := list(t, agent.NewClient(w.dial(t)))
	far := w.forwardedAgent(t)

	check := func(when string) {
		if keys := list(t, far); len(keys) != 1 || keys[0].Comment != "lent" {
			t.Errorf("%s, the far host is offered %v", when, keys)
		}
		for _, key := range local {
			if _, err := far.Sign(key, []byte("challenge")); (err == nil) != (key.Comment == "lent") {
				t.Errorf("%s, signing with %s gave %v", when, key.Comment, err)
			}
		}
	}
	check("at first")
	// As the far host's ssh does before it logs in to the next.
	_, err := far.Extension("session-bind@openssh.com", ssh.Marshal(struct {
		HostKey, SessionID, Signature string
		Forwarding                    bool
	}{}))
	lab.Must(t, err)
	check("after the next hop's binding")
	w.mustList(t, "kept", "lent")
}
