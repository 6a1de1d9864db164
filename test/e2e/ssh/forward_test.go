//go:build e2e

package ssh

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"credd/test/lab"
)

// forwarding adds `forward = true` to an ssh_key block.
func forwarding(block string) string { return strings.Replace(block, "}", "forward = true\n}", 1) }

// provision starts tofu or terraform on a `connection` block that sets nothing about the agent.
func (w *world) provision(t *testing.T, program, address, user string) *lab.Process {
	t.Helper()
	host, port, _ := net.SplitHostPort(address)
	return w.Project(t, lab.Files{"main.tf": fmt.Sprintf(`resource "terraform_data" "server" {
		connection {
			host = %q
			port = %s
			user = %q
		}
		provisioner "remote-exec" { inline = ["true"] }
	}`, host, port, user)}).Start(t, program, "apply", "-auto-approve")
}

// forwardedAgent has a client connect to a far host, and returns the agent as that host
// has it. The host is not OpenSSH's sshd, which would put a socket for the agent
// in the real home of whoever runs the tests.
func forwardedAgent(t *testing.T, connect func(address string)) agent.ExtendedAgent {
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
	connect(listener.Addr().String())
	conn, err := listener.Accept()
	lab.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	server, sessions, requests, err := ssh.NewServerConn(conn, config)
	lab.Must(t, err)
	go ssh.DiscardRequests(requests)
	<-sessions // by now the client is ready for the agent's channel
	channel, requests, err := server.OpenChannel("auth-agent@openssh.com", nil)
	lab.Must(t, err)
	go ssh.DiscardRequests(requests)
	return agent.NewClient(channel)
}

func TestAForwardedAgentOffersOnlyKeysThatAllowIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	kept, lent := w.store(t, "kept", lab.NewSSHKey(t).Private), w.store(t, "lent", lab.NewSSHKey(t).Private)
	w.serve(t, kept, forwarding(lent))
	local := list(t, agent.NewClient(w.dial(t)))
	far := forwardedAgent(t, func(address string) {
		w.Start(t, "ssh", "-A", "-F", "none", "-o", "BatchMode=yes", "-o", "IdentityFile=none",
			"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "ssh://far@"+address, "true")
	})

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

func TestAConnectionBlocksHostGetsOnlyKeysThatAllowForwarding(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	kept, lent := w.store(t, "kept", lab.NewSSHKey(t).Private), w.store(t, "lent", lab.NewSSHKey(t).Private)
	w.serve(t, kept, forwarding(lent))
	for _, program := range []string{"tofu", "terraform"} {
		var apply *lab.Process
		far := forwardedAgent(t, func(address string) { apply = w.provision(t, program, address, "far") })
		if keys := list(t, far); len(keys) != 1 || keys[0].Comment != "lent" {
			t.Errorf("%s's host is offered %v", program, keys)
		}
		apply.Kill()
	}
}

func TestStatusSaysWhyAConnectionBlockHasNoKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.serve(t, w.store(t, "admin", lab.NewSSHKey(t).Private))
	tofu := w.provision(t, "tofu", lab.NewSSHServer(t).Host, "far")
	lab.Eventually(t, "tofu to ask", func() bool { return len(w.Status(t).Failures) > 0 })
	tofu.Kill()
	w.mustReport(t, "admin", "forward = true")
}
