//go:build e2e

package lifetime

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

func TestShutdownRevokesWhatCreddLoggedInFor(t *testing.T) {
	r := newRig(t)
	minter := r.minter(t, time.Hour, time.Hour)
	_, auth := r.appRole(t, time.Hour, 0)
	daemon := r.serve(t, auth, lab.Rule("r.test", minter.Path))
	if len(minter.Mints()) > 0 {
		t.Error("a token was minted before anyone asked")
	}
	r.mustGet(t, "r.test")
	r.MustRun(t, "credd", "flush")
	r.mustGet(t, "r.test")
	if mints := minter.Mints(); len(mints) != 2 || !mints[0].Live() || !mints[1].Live() {
		t.Errorf("want two live tokens: %v", mints)
	}

	daemon.Stop(t).Must(t)
	if r.Vault.TokenLive(t, r.LastToken(minter.Path)) {
		t.Error("the login is alive")
	}
	awaitNoneLive(t, minter)
	r.MustNotLeak(t, minter.Mints()[0].Token, minter.Mints()[1].Token)
}

func TestShutdownSparesAGivenToken(t *testing.T) {
	t.Parallel()
	for name, mayRevoke := range map[string]bool{"and revokes leases if it may": true, "and leases that it may not revoke": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			minter, token := r.minter(t, time.Hour, time.Hour), r.VaultLogin(t)
			if mayRevoke {
				r.Allow(t, minter.Path, "sys/leases/revoke/"+minter.Path+"/*")
			}
			usersOwn := r.Vault.Call(t, token, http.MethodGet, minter.Path, nil).Field("token")
			daemon := r.serve(t, lab.Rule("r.test", minter.Path))
			minted := r.mustGet(t, "r.test").password
			daemon.Stop(t).Must(t)

			lab.Eventually(t, "the lease to go or stay", func() bool { return minter.Live(minted) != mayRevoke })
			if !r.Vault.TokenLive(t, token) || !minter.Live(usersOwn) {
				t.Error("the user's token or own lease was revoked")
			}
		})
	}
}

func TestShutdownDoesNotWaitForAHungVault(t *testing.T) {
	r := newRig(t)
	_, auth := r.appRole(t, time.Hour, 0)
	daemon := r.serve(t, auth, r.stored("r"))
	r.MustRun(t, "credd", "ready", "--vault")
	r.Proxy.Hang(t)
	r.Start(t, "credd", "get", "r.test")
	lab.Eventually(t, "a call to hang", func() bool { return r.Proxy.Count("sys/internal/") > 0 })
	began := time.Now()
	daemon.Stop(t).Must(t)
	// The broker's own tests hold its share of the 3 s exactly.
	if took := time.Since(began); took > 3*time.Second+slack/2 {
		t.Errorf("it took %v", took)
	}
}

func TestShutdownDoesNotWaitForALoginToAHungVault(t *testing.T) {
	r := newRig(t)
	daemon := r.serve(t, r.stored("r"))
	r.Proxy.Hang(t)
	login := r.Stdin("some-token").Start(t, "credd", "login", "-")
	lab.Eventually(t, "the login to hang", func() bool { return r.Proxy.Count("auth/token/") > 0 })
	daemon.Stop(t).Must(t)
	// A daemon that had waited would have told the command that Vault timed out.
	lab.MustContain(t, login.Wait(t).Stderr, "no answer from the daemon")
}

func TestALeaseThatVaultCutShortIsReplaced(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		path string
		live bool
	}{"an hour's lease has 60 s left": {"sys/leases/renew", true}, "it is revoked": {"sys/leases/revoke", false}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			minter := r.minter(t, time.Hour, time.Hour)
			r.VaultLogin(t)
			r.serve(t, lab.Rule("r.test", minter.Path, `ttl = "1s"`))
			first := r.mustGet(t, "r.test")
			id := r.Vault.Read(t, "sys/leases/lookup/"+minter.Path+"/?list=true").Data["keys"].([]any)[0]
			r.Vault.Write(t, c.path, lab.Data{"lease_id": fmt.Sprint(minter.Path, "/", id), "increment": 60})

			deadline := time.Now().Add(time.Second + slack)
			lab.Eventually(t, "a fresh token", func() bool {
				a := r.mustGet(t, "r.test")
				if a.password == first.password && a.asked.After(deadline) {
					t.Fatal("the old token outlived the rule's ttl")
				}
				return a.password != first.password
			})
			if minter.Live(first.password) != c.live {
				t.Errorf("mints: %v", minter.Mints())
			}
		})
	}
}

func TestGitIsToldWhenATokenOrItsParentEnds(t *testing.T) {
	r := newRig(t)
	r.Put(t, "r")
	short, long := r.Vault.Minter(t, 10*time.Minute, time.Hour), r.Vault.Minter(t, 2*time.Hour, 2*time.Hour)
	r.Allow(t, short.Path, long.Path)
	began := time.Now()
	r.WriteFile(t, ".vault-token", r.Vault.Token(t, r.Grant(time.Hour, time.Hour)))
	r.serve(t, r.stored("r"), lab.Rule("short.test", short.Path), lab.Rule("long.test", long.Path))

	for host, life := range map[string]time.Duration{"short.test": 10 * time.Minute, "long.test": time.Hour} {
		if ends := r.gitExpiry(t, host); ends.Before(began.Add(life-slack)) || ends.After(time.Now().Add(life)) {
			t.Errorf("%s ends in %v, want %v", host, time.Until(ends), life)
		}
	}
	if ends := r.gitExpiry(t, "r.test"); !ends.IsZero() {
		t.Errorf("a stored secret ends at %v", ends)
	}
}

func TestExpiresEndsATokenThatHasNoLease(t *testing.T) {
	r := newRig(t)
	pki := r.Vault.Mount(t, "pki")
	r.Vault.Write(t, pki+"/root/generate/internal", lab.Data{"common_name": "ca", "key_type": "ec", "ttl": "1h"})
	r.Vault.Write(t, pki+"/roles/ci", lab.Data{"allow_any_name": true, "key_type": "ec"})
	r.Allow(t, pki+"/issue/ci")
	r.VaultLogin(t)
	issue := func(host, expires string) string {
		return lab.Rule(host, pki+"/issue/ci", `params = { common_name = host, ttl = "8s" }`, "password = data.serial_number", "expires = data."+expires)
	}
	r.serve(t, issue("r.test", "expiration"), issue("wrong.test", "ends"))

	first := r.mustGet(t, "r.test")
	if life := first.expires.Sub(first.asked); life < 6*time.Second || life > 8*time.Second+first.took {
		t.Errorf("it lives for %v, want 8 s", life)
	}
	lab.Eventually(t, "a fresh token", func() bool {
		a := r.mustGet(t, "r.test")
		if left := a.expires.Sub(a.asked); left < 3*time.Second {
			t.Fatalf("a token was handed out with %v left", left)
		}
		return a.password != first.password
	})
	if n := r.Proxy.Count(pki + "/issue"); n != 2 {
		t.Errorf("%d mints", n)
	}
	r.wantFailure(t, "wrong.test", "ends")
}

func TestEachRepositoryGetsATokenForItsNameAlone(t *testing.T) {
	r, forge := newRig(t), lab.NewForge(t)
	minter := r.minter(t, time.Hour, time.Hour)
	forge.Accept(func(a lab.Attempt) bool { return minter.Live(a.Password) })
	r.VaultLogin(t)
	r.WriteFile(t, ".gitconfig", "[credential]\n\thelper = vault\n\tuseHttpPath = true\n")
	r.serve(t, lab.Rule(forge.Host+"/acme/{repo}", minter.Path, `params = { repositories = [repo] }`))
	for _, repo := range []string{"one", "two"} {
		r.MustRun(t, "git", "clone", forge.AddRepo(t, "acme/"+repo, nil))
		r.In(repo).MustRun(t, "git", "fetch")
	}
	for _, path := range []string{"/acme/one,two.git", "/acme/../other/one.git", "/acme", "/other/one.git"} {
		r.want(t, forge.URL+path, "")
	}

	var bodies []string
	for _, call := range r.Proxy.Calls() {
		if call.Path == minter.Path {
			bodies = append(bodies, call.Body)
		}
	}
	if want := []string{`{"repositories":["one"]}`, `{"repositories":["two"]}`}; !slices.Equal(bodies, want) {
		t.Fatalf("minted with %q, want %q", bodies, want)
	}
	tokens := map[string]string{"acme/one": minter.Mints()[0].Token, "acme/two": minter.Mints()[1].Token}
	for _, attempt := range forge.Attempts() {
		if attempt.Password != tokens[attempt.Repo] {
			t.Errorf("%v had another repository's token", attempt)
		}
	}
}

func TestParamsAreRefusedOnKV(t *testing.T) {
	r := newRig(t)
	v1 := r.Vault.MountKV(t, 1)
	r.Allow(t, v1+"/*")
	r.VaultLogin(t)
	r.serve(t, lab.Rule("v1.test", v1+"/r", `params = { a = "b" }`), lab.Rule("v2.test", r.KV+"/r", `params = { a = "b" }`))
	r.wantFailure(t, "v1.test", "would overwrite")
	r.wantFailure(t, "v2.test", "would overwrite")
	if r.Proxy.Count(v1)+r.Reads() > 0 {
		t.Errorf("calls: %v", r.Proxy.Calls())
	}
}

func TestAMintWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	r := newRig(t)
	minter := r.minter(t, time.Hour, time.Hour)
	r.VaultLogin(t)
	r.Intercept(t, map[string]http.HandlerFunc{minter.Path: func(_ http.ResponseWriter, req *http.Request) {
		r.Proxy.Forward(httptest.NewRecorder(), req)
		panic(http.ErrAbortHandler)
	}})
	r.serve(t, lab.Rule("r.test", minter.Path))
	r.wantFailure(t, "r.test", "closed the connection")
	if mints := minter.Mints(); len(mints) != 1 {
		t.Errorf("mints: %v", mints)
	}
}

// gitExpiry returns the password_expiry_utc of an answer to git, if it has one.
func (r *rig) gitExpiry(t *testing.T, host string) time.Time {
	t.Helper()
	_, rest, found := strings.Cut(r.git(t, "get", host).Stdout, "\npassword_expiry_utc=")
	if !found {
		return time.Time{}
	}
	return time.Unix(lab.Decode[int64](t, rest), 0)
}

// Vault revokes a token's leases in the background.
func awaitNoneLive(t *testing.T, minter *lab.Minter) {
	t.Helper()
	lab.Eventually(t, "every token to be revoked", func() bool { return !slices.ContainsFunc(minter.Mints(), lab.Mint.Live) })
}

func TestALeaseGoesAsSoonAsItsLoginIsKnownToBeDead(t *testing.T) {
	r := newRig(t)
	minter, password := r.minter(t, time.Hour, time.Hour), r.Put(t, "stored")
	_, auth := r.appRole(t, time.Hour, 0)
	r.serve(t, auth, r.stored("stored"), lab.Rule("minted.test", minter.Path, `ttl = "1h"`))
	first := r.mustGet(t, "minted.test").password
	r.Vault.RevokeToken(t, r.LastToken(minter.Path))
	r.want(t, "stored.test", password) // finds out, and logs in again
	if next := r.mustGet(t, "minted.test").password; next == first || !minter.Live(next) {
		t.Fatalf("a dead token was handed out: %v", minter.Mints())
	}
}

func TestRemintingIsLimitedWithoutTheDefaultPolicy(t *testing.T) {
	r := newRig(t)
	minter, grant := r.minter(t, time.Hour, time.Hour), r.Grant(time.Hour, 0)
	grant.Extra = lab.Data{"no_default_policy": true}
	r.WriteFile(t, ".vault-token", r.Vault.Token(t, grant))
	r.serve(t, lab.Rule("r.test", minter.Path))
	for range 6 {
		r.git(t, "erase", "r.test", "password="+r.mustGet(t, "r.test").password)
	}
	if mints := minter.Mints(); len(mints) < 2 || len(mints) > 3 { // a third on a machine that stalls for 10 s
		t.Fatalf("six rejections led to %v", mints)
	}
}

func TestRunKeepsItsLeaseAcrossANewVaultLogin(t *testing.T) {
	r := newRig(t)
	const ttl = 4 * time.Second
	minter := r.minter(t, ttl, 10*time.Minute)
	r.VaultLogin(t)
	job := r.Start(t, "credd", "run", "--rule", "r.test="+minter.Path, "--env", "T=r.test", "sh", "-c", "echo waiting; exec sleep 600")
	job.Await(t, func() bool { return strings.Contains(job.Log(), "waiting") })
	r.VaultLogin(t)
	job.Await(t, func() bool { return time.Since(minter.Mints()[0].Minted) > 2*ttl })
	if !minter.Mints()[0].Live() {
		t.Fatalf("the lease has ended: %s", job.Log())
	}
}
