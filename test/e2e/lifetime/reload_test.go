//go:build e2e

package lifetime

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"credd/internal/wire"
	"credd/test/lab"
)

func (r *rig) awaitRule(t *testing.T, pattern string) {
	t.Helper()
	lab.Eventually(t, "a rule for "+pattern, func() bool {
		return slices.ContainsFunc(r.Status(t).Config.Rules, func(rule wire.RuleReport) bool { return rule.Pattern == pattern })
	})
}

func TestSavingTheConfigKeepsTheLoginAndTheCache(t *testing.T) {
	r := newRig(t)
	password := r.Put(t, "r")
	role, auth := r.appRole(t, time.Hour, 0)
	config := func(host string) string { return auth + lab.Rule(host, r.KV+"/r", `ttl = "1h"`) }
	r.serve(t, config("first.test"))
	r.want(t, "first.test", password)

	for _, host := range []string{"renamed.test", "renamed-again.test"} {
		r.configure(t, config(host))
		r.await(t, host, password)
	}
	r.WriteFile(t, "credd.hcl", config("in-place.test"))
	r.await(t, "in-place.test", password)

	lab.Must(t, os.Remove(r.Path("credd.hcl")))
	lab.Eventually(t, "the removal to be noticed", func() bool { return r.Status(t).Config.ReloadError != "" })
	r.want(t, "in-place.test", password)
	r.configure(t, config("restored.test"))
	r.await(t, "restored.test", password)

	r.want(t, "first.test", "")
	if r.Proxy.Count(role.Path()) != 1 || r.Reads() != 1 {
		t.Errorf("want one login and one read: %v", r.Proxy.Calls())
	}
}

func TestConfigMapSwapsReloadAndABadOneChangesNothing(t *testing.T) {
	r := newRig(t)
	password := r.Put(t, "r")
	r.VaultLogin(t)
	config := newVolume(t, "credd.hcl", lab.Rule("first.test", r.KV+"/r"))
	r.Serve(t, "--config", config.file)
	for _, host := range []string{"second.test", "third.test"} {
		config.swap(t, lab.Rule(host, r.KV+"/r"))
		r.await(t, host, password)
	}

	config.swap(t, lab.Rule("fourth.test", r.KV+"/r", `pathh = "x"`))
	lab.Eventually(t, "the error and its line", func() bool { return strings.Contains(r.Status(t).Config.ReloadError, "credd.hcl:3") })
	r.want(t, "third.test", password)
	r.want(t, "fourth.test", "")

	config.swap(t, lab.Rule("fourth.test", r.KV+"/r"))
	r.await(t, "fourth.test", password)
	lab.Eventually(t, "the error to clear", func() bool { return r.Status(t).Config.ReloadError == "" })
}

func TestSIGHUPRereadsTheConfigAndTheToken(t *testing.T) {
	r := newRig(t)
	old := r.Put(t, "r")
	r.VaultLogin(t)
	daemon := r.serve(t, r.stored("r", `ttl = "1h"`))
	r.want(t, "r.test", old)
	rotated := r.Put(t, "r")

	// A watch on the file's folder sees no write through a link in another.
	unwatched := lab.Dir(t) + "/link"
	lab.Must(t, os.Link(r.Path("credd.hcl"), unwatched))
	lab.WriteFile(t, unwatched, lab.Rule("new.test", r.KV+"/r", `ttl = "1h"`))
	daemon.Signal(t, syscall.SIGHUP)
	r.await(t, "new.test", old)

	r.VaultLogin(t)
	daemon.Signal(t, syscall.SIGHUP)
	r.await(t, "new.test", rotated)
}

func TestANewAuthBlockDropsTheLoginAndTheCache(t *testing.T) {
	r := newRig(t)
	old := r.Put(t, "r")
	_, first := r.appRole(t, time.Hour, 0)
	_, second := r.appRole(t, time.Hour, 0)
	r.serve(t, first, r.stored("r", `ttl = "1h"`))
	r.want(t, "r.test", old)
	token, rotated := r.LastToken(r.KV), r.Put(t, "r")

	r.configure(t, second, r.stored("r", `ttl = "1h"`))
	r.await(t, "r.test", rotated)
	lab.Eventually(t, "the old login to be revoked", func() bool { return !r.Vault.TokenLive(t, token) })
}

func TestLeasesOfADroppedLoginLastUntilShutdown(t *testing.T) {
	r := newRig(t)
	minter := r.minter(t, time.Hour, time.Hour)
	_, first := r.appRole(t, time.Hour, 0)
	_, second := r.appRole(t, time.Hour, 0)
	daemon := r.serve(t, first, lab.Rule("r.test", minter.Path))
	old := r.mustGet(t, "r.test").password

	r.configure(t, second, lab.Rule("r.test", minter.Path))
	lab.Eventually(t, "a token of the new login", func() bool { return r.mustGet(t, "r.test").password != old })
	if !minter.Live(old) || r.Proxy.Count("auth/token/revoke-self") > 0 {
		t.Error("the reload revoked a token that a push may be using")
	}
	daemon.Stop(t).Must(t)
	awaitNoneLive(t, minter)
}

func TestANewVaultBlockTakesOverACallInFlight(t *testing.T) {
	r := newRig(t)
	password, moved := r.Put(t, "r"), r.Vault.Proxy(t)
	r.VaultLogin(t)
	r.User = r.Unset("VAULT_ADDR") // or the token would be the first address's alone
	r.serve(t, r.Proxy.HCL(), r.stored("r"))
	r.Proxy.Hang(t)
	get := r.Start(t, "credd", "get", "r.test")
	lab.Eventually(t, "a call to hang", func() bool { return len(r.Proxy.Calls()) > 0 })

	r.configure(t, moved.HCL(), r.stored("r"))
	if result := get.Wait(t); result.Line() != password || moved.Count(r.KV) != 1 {
		t.Errorf("the new Vault did not answer: %v", result)
	}
}

func TestAChangedCAIsUsedAndKeepsTheCache(t *testing.T) {
	r := newRig(t)
	cached, live := r.Put(t, "cached"), r.Put(t, "live")
	right, wrong := lab.ReadFile(t, r.Vault.CA.File), lab.ReadFile(t, lab.NewCA(t).File)
	ca := newVolume(t, "ca.pem", wrong)
	r.VaultLogin(t)
	r.serve(t, `vault { ca_cert = "`+ca.file+`" }`, uncached, r.stored("cached", `ttl = "1h"`), r.stored("live"))
	r.wantFailure(t, "live.test", "unknown authority")

	ca.swap(t, right)
	r.await(t, "live.test", live)
	r.want(t, "cached.test", cached)

	// An open connection must not outlast the trust in it.
	ca.swap(t, wrong)
	r.wantFailure(t, "live.test", "unknown authority")
	r.want(t, "cached.test", cached)
}

func TestAChangedClientCertificateIsUsed(t *testing.T) {
	r := newRig(t)
	password, auth := r.Put(t, "r"), r.Vault.CertAuth(t, r.Grant(time.Hour, 0))
	var loggedInAs atomic.Pointer[string]
	r.Intercept(t, map[string]http.HandlerFunc{auth.Path(): func(w http.ResponseWriter, req *http.Request) {
		loggedInAs.Store(&req.TLS.PeerCertificates[0].Subject.CommonName)
		r.Proxy.Forward(w, req)
	}})
	file := lab.Dir(t) + "/client.pem"
	r.serve(t, installCert(t, file, lab.NewCA(t).Issue(t, "stranger")), loginBlock("cert", auth.Login, ""), uncached, r.stored("r"))
	r.wantFailure(t, "r.test", "refused the cert login")

	installCert(t, file, auth.Cert)
	r.want(t, "r.test", password)

	installCert(t, file, auth.CA.Issue(t, "reissued"))
	r.want(t, "r.test", password)
	if *loggedInAs.Load() != "ci" {
		t.Error("a reissued certificate dropped the login")
	}
	r.Vault.RevokeToken(t, r.LastToken(r.KV))
	r.want(t, "r.test", password)
	if name := *loggedInAs.Load(); name != "reissued" {
		t.Errorf("the next login was as %s", name)
	}
}

func TestSwappingALinkedConfigFolderReloads(t *testing.T) {
	r := newRig(t)
	r.VaultLogin(t)
	a, b := r.Put(t, "a"), r.Put(t, "b")
	r.WriteFile(t, "v1/credd.hcl", r.stored("a"))
	r.WriteFile(t, "v2/credd.hcl", r.stored("b"))
	r.MustRun(t, "ln", "-s", "v1", "current")
	r.Serve(t, "--config", "current/credd.hcl")
	r.want(t, "a.test", a)
	r.MustRun(t, "ln", "-sfn", "v2", "current")
	r.await(t, "b.test", b)
	r.MustRun(t, "ln", "-sfn", "v1", "current")
	r.await(t, "a.test", a)
}

func TestAConfigFromAPipeIsReadOnce(t *testing.T) {
	r := newRig(t)
	r.VaultLogin(t)
	password := r.Put(t, "a")
	r.MustRun(t, "mkfifo", "pipe")
	r.Start(t, "cp", r.configure(t, r.stored("a")), "pipe")
	daemon := r.Serve(t, "--config", "pipe")
	daemon.Signal(t, syscall.SIGHUP)
	r.want(t, "a.test", password)
	daemon.Stop(t).Must(t)
}
