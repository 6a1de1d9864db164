//go:build e2e

package vaults

import (
	"strings"
	"testing"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// uncached makes every request a read, and every failure of Vault's a failure.
const uncached = "cache {\nttl = \"1ms\"\nstale_if_error = \"0s\"\n}\n"

const cached = "cache { ttl = \"1h\" }\n"

// A rig is a user whose default Vault is the shared one.
type rig struct{ *lab.Rig }

// newRig makes t parallel.
func newRig(t *testing.T) rig {
	t.Helper()
	t.Parallel()
	return rig{lab.NewRig(t)}
}

// elsewhere returns a rig on a second Vault, whose mount has the same path as
// r's, so that a call to the wrong Vault would find a secret.
func (r rig) elsewhere(t *testing.T) *lab.Rig {
	t.Helper()
	vault := lab.SecondVault(t)
	return &lab.Rig{
		Vault: vault, Proxy: vault.Proxy(t),
		KV: vault.MountKVAt(t, r.KV, 2), Policy: vault.ReadPolicy(t, r.KV),
	}
}

func (r rig) serve(t *testing.T, blocks ...string) *lab.Process {
	t.Helper()
	r.configure(t, blocks...)
	return r.Serve(t)
}

func (r rig) configure(t *testing.T, blocks ...string) {
	t.Helper()
	lab.ReplaceFile(t, r.Path(".config/credd/credd.hcl"), strings.Join(blocks, "\n"))
}

func (r rig) get(host string) (password string, _ error) {
	daemon := control.Connect(socket.Path{File: r.Socket()})
	login, _, err := daemon.Get(credential.Git, credential.ParseAddress(host))
	return login.Password.Reveal(), err
}

func (r rig) want(t *testing.T, host, password string) {
	t.Helper()
	if got, err := r.get(host); got != password || err != nil {
		lab.Fatalf(t, "not the password of %s, but %d bytes and the error %v", host, len(got), err)
	}
}

func (r rig) await(t *testing.T, host, password string) {
	t.Helper()
	lab.Eventually(t, "the password of "+host, func() bool {
		got, err := r.get(host)
		return got == password && err == nil
	})
}

func (r rig) wantFailure(t *testing.T, host string, words ...string) {
	t.Helper()
	_, err := r.get(host)
	if err == nil {
		t.Fatalf("%s was answered", host)
	}
	lab.MustContain(t, failure.Describe(err), words...)
}

// mustNotHaveSeen fails t if a secret was in any call through a proxy.
func mustNotHaveSeen(t *testing.T, proxy *lab.Proxy, secrets ...string) {
	t.Helper()
	for _, call := range proxy.Calls() {
		var text strings.Builder
		lab.Must(t, call.Header.Write(&text))
		for _, secret := range secrets {
			if strings.Contains(call.Path+text.String()+call.Body, secret) {
				t.Errorf("%v carried what is another Vault's", call)
			}
		}
	}
}
