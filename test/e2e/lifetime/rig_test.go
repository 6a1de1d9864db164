//go:build e2e

package lifetime

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
	"credd/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// slack is how late a busy machine may be. With the 1 s that credd waits before
// it serves a stale value, it stays well short of the 8 s deadline.
const slack = 3 * time.Second

// A rig is a [lab.Rig] whose daemon is asked from this process.
type rig struct{ *lab.Rig }

// newRig makes t parallel.
func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return rigAt(t, lab.SharedVault(t))
}

func rigAt(t *testing.T, vault *lab.Vault) *rig {
	t.Helper()
	return &rig{lab.NewRigAt(t, vault)}
}

// appRole returns a role with tokens of this life, and an auth block for it.
func (r *rig) appRole(t *testing.T, ttl, maxTTL time.Duration) (lab.AppRole, string) {
	t.Helper()
	role := r.Vault.AppRole(t, r.Grant(ttl, maxTTL))
	return role, role.HCL(t)
}

func appRoleBlock(role lab.AppRole, secretIDFile string, wrapped bool) string {
	return fmt.Sprintf("auth \"approle\" {\nmount = %q\nrole_id = %q\nsecret_id_file = %q\nwrapped = %t\n}\n", role.Mount, role.RoleID, secretIDFile, wrapped)
}

func loginBlock(method string, login lab.Login, jwtFile string) string {
	block := fmt.Sprintf("auth %q {\nmount = %q\nrole = %q\n", method, login.Mount, login.Role)
	if jwtFile != "" {
		block += fmt.Sprintf("jwt_file = %q\n", jwtFile)
	}
	return block + "}\n"
}

// minter mounts an engine with real leases, which the rig's policy may read.
func (r *rig) minter(t *testing.T, ttl, maxTTL time.Duration) *lab.Minter {
	t.Helper()
	m := r.Vault.Minter(t, ttl, maxTTL)
	r.Allow(t, m.Mount+"/*")
	return m
}

// stored is a rule that answers NAME.test from the secret NAME.
func (r *rig) stored(name string, lines ...string) string {
	return lab.Rule(name+".test", r.KV+"/"+name, lines...)
}

// uncached makes every request a read, and every failure of Vault's a failure.
const uncached = "cache {\nttl = \"1ms\"\nstale_if_error = \"0s\"\n}\n"

// configure saves the config by rename, as an editor does.
func (r *rig) configure(t *testing.T, blocks ...string) string {
	t.Helper()
	return lab.ReplaceFile(t, r.Path("credd.hcl"), strings.Join(blocks, "\n"))
}

func (r *rig) serve(t *testing.T, blocks ...string) *lab.Process {
	t.Helper()
	return r.Serve(t, "--config", r.configure(t, blocks...))
}

// An answer is the daemon's to one get. Printing it leaves the password out.
type answer struct {
	password string
	expires  time.Time
	err      error
	asked    time.Time
	took     time.Duration
}

func (a answer) String() string {
	if a.err != nil {
		return lab.Redact(failure.Describe(a.err))
	}
	return fmt.Sprintf("a password of %d bytes", len(a.password))
}

// get makes a helper's round trip from this process, so that its timing is the
// daemon's and a long run of them is cheap.
func (r *rig) get(url string) answer {
	asked := time.Now()
	resp, err := helper.At(socket.Path{File: r.Socket()})(wire.Request{Op: wire.Get, Client: credential.Git, Address: credential.ParseAddress(url)})
	return answer{resp.Credential.Password.Reveal(), resp.Credential.Expires, err, asked, time.Since(asked)}
}

func (r *rig) mustGet(t *testing.T, url string) answer {
	t.Helper()
	a := r.get(url)
	if a.password == "" {
		t.Fatalf("no credential for %s: %v", url, a)
	}
	return a
}

func (r *rig) want(t *testing.T, url, password string) {
	t.Helper()
	if a := r.get(url); a.password != password || a.err != nil {
		t.Fatalf("not the password of %s: %v", url, a)
	}
}

func (r *rig) await(t *testing.T, url, password string) {
	t.Helper()
	lab.Eventually(t, "the password of "+url, func() bool { return r.get(url).password == password })
}

func (r *rig) wantFailure(t *testing.T, url, cause string) {
	t.Helper()
	if a := r.get(url); a.err == nil || !strings.Contains(a.String(), cause) {
		t.Fatalf("want a failure for %s that says %q: %v", url, cause, a)
	}
}

// git calls git's helper with these further lines of input.
func (r *rig) git(t *testing.T, op, host string, lines ...string) lab.Result {
	t.Helper()
	return r.Stdin("protocol=https\nhost="+host+"\n"+strings.Join(lines, "\n")).MustRun(t, "git-credential-vault", op)
}
