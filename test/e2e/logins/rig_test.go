//go:build e2e

package logins

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"credd/internal/control"
	"credd/internal/socket"
	"credd/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A rig is a cloud rig with a private repository, whose password is in Vault.
type rig struct {
	*lab.CloudRig
	forge *lab.Forge
	repo  func() string // gives its URL, and makes it on first use
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{CloudRig: lab.NewCloudRig(t), forge: lab.NewForge(t)}
	r.forge.SetPassword(r.Put(t, "forge"))
	r.repo = sync.OnceValue(func() string { return r.forge.AddRepo(t, "team/app", lab.Module()) })
	return r
}

// configure writes a config with the forge's rule and these further blocks.
func (r *rig) configure(t *testing.T, blocks ...string) {
	t.Helper()
	r.WriteConfig(t, append(blocks, r.Proxy.HCL(), lab.Rule(r.forge.Host, r.KV+"/forge"))...)
}

// serve configures credd, wires the clients and starts the daemon.
func (r *rig) serve(t *testing.T, blocks ...string) {
	t.Helper()
	r.configure(t, blocks...)
	r.Wire(t)
	r.Serve(t, "--log-level=debug")
}

// daemon is for polling, which would be costly with a new process each time.
func (r *rig) daemon() control.Client { return control.Connect(socket.Path{File: r.Socket()}) }

func (r *rig) ruleFlag() string { return "--rule=" + r.forge.Host + "=" + r.KV + "/forge" }

func (r *rig) clone(t *testing.T) lab.Result {
	t.Helper()
	return r.Run(t, "git", "clone", r.repo(), lab.Unique("clone"))
}

// logins returns the calls to a mount's login, oldest first.
func (r *rig) logins(login lab.Login) []lab.Call {
	var calls []lab.Call
	for _, call := range r.Proxy.Calls() {
		if call.Path == login.Path() {
			calls = append(calls, call)
		}
	}
	return calls
}

// mustNotLeakProofs looks for what each login sent, whether or not Vault took it.
func (r *rig) mustNotLeakProofs(t *testing.T, login lab.Login) {
	t.Helper()
	for _, call := range r.logins(login) {
		proof := lab.Decode[map[string]string](t, call.Body)
		r.MustNotLeak(t, proof["jwt"]+proof["iam_request_headers"])
	}
}

// lastToken returns the Vault token with which the forge's secret was last read.
func (r *rig) lastToken(t *testing.T) string {
	t.Helper()
	token := r.LastToken(r.KV + "/")
	if token == "" {
		t.Fatal("the secret was never read")
	}
	return token
}

// authBlock returns the auth block for a login, with any further lines.
func authBlock(method string, login lab.Login, lines ...string) string {
	return fmt.Sprintf("auth %q {\nmount = %q\nrole = %q\n%s\n}\n",
		method, login.Mount, login.Role, strings.Join(lines, "\n"))
}

// mustFailWith fails t unless a command failed, and said each of wants.
func mustFailWith(t *testing.T, result lab.Result, wants ...string) {
	t.Helper()
	if result.Code == 0 {
		lab.Fatalf(t, "expected a failure, but %v", result)
	}
	lab.MustContain(t, result.Stdout+result.Stderr, wants...)
}
