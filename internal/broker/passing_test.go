package broker_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"credd/internal/broker"
	"credd/internal/cache"
	"credd/internal/credential"
	"credd/internal/vault"
	"credd/internal/wire"
	"credd/test/model"
)

// These tests are of faults that pass, and so must cost no login and no lease.

const browserAuth = "auth \"oidc\" { role = \"ci\" }\n"

// logInByBrowser does as `credd login` does, and returns the token.
func (r *rig) logInByBrowser(g model.Grant) string {
	r.Helper()
	token := r.NewToken(g)
	r.must(r.broker.FinishLogin(r.Context(), "", credential.NewSecret("state=s&client_nonce=n&code="+token)))
	synctest.Wait()
	return token
}

func (r *rig) wantLoggedOut(token string) {
	r.Helper()
	left, err := r.broker.Logout("")
	if r.must(err); slices.Contains(r.LiveTokens(), token) || left != (wire.Leftovers{}) {
		r.Errorf("the logout left %+v: %v", left, r.Calls("auth/"))
	}
}

// holdLater holds an answer's lease until the test ends, or stop is called.
func (r *rig) holdLater(a answer) (stop func() error) {
	ctx, cancel := context.WithCancel(r.Context())
	result := make(chan error, 1)
	go func() { result <- r.broker.Hold(ctx, a.Answer) }()
	return func() error {
		cancel()
		return <-result
	}
}

func TestALoginOutlastsATimeOutsideItsCIDRs(t *testing.T) {
	simulateEach(t, map[string]time.Duration{
		"one request": 0, "while a renewal is due": 50 * time.Minute,
	}, func(r *rig, away time.Duration) {
		g := grant(time.Hour, 0)
		g.TokenCIDR = officeNetwork
		r.start(browserAuth, uncached, r.stored("r"))
		token := r.logInByBrowser(g)

		r.MoveCaller(cafe)
		r.wantFailure("r.test", "from this address")
		time.Sleep(away)
		r.MoveCaller(office)
		time.Sleep(3 * time.Hour)
		r.want("r.test", "r")
		if login := r.broker.Logins()[0]; !login.LoggedIn || login.Error != "" {
			r.Errorf("the status is %+v", login)
		}
		r.wantCalls("auth/token/", 1, 40)
		r.wantLoggedOut(token)
	})
}

func TestALoginOutlastsFaultsInItsUpkeep(t *testing.T) {
	type trouble struct {
		path  string
		fault model.Fault
		lasts time.Duration
	}
	simulateEach(t, map[string]trouble{
		"a stray 400 on its look-up": {lookUpSelf, strayRefusal, time.Minute},
		"a stray 400 on renewals":    {renewSelf, strayRefusal, 45 * time.Minute},
		"renewals' replies are lost": {renewSelf, lostReply, 3 * time.Hour},
	}, func(r *rig, c trouble) {
		r.start(browserAuth, uncached, r.stored("r"))
		r.Break(c.path, c.fault)
		token := r.logInByBrowser(grant(time.Hour, 0))
		every(c.lasts/4, c.lasts, func() { r.get("r.test") })
		r.SetHook(nil)
		time.Sleep(3 * time.Hour)
		r.want("r.test", "r")
		r.wantLoggedOut(token)
	})
}

func TestAHeldLeaseOutlastsFaultsInItsUpkeep(t *testing.T) {
	simulateEach(t, map[string]func(*rig){
		"one stray 400 on a look-up":    func(r *rig) { r.BreakNext(1, "sys/leases/lookup", strayRefusal) },
		"its renewals' replies lost":    func(r *rig) { r.Break("sys/leases/renew", lostReply) },
		"all replies about it lost":     func(r *rig) { r.Break("sys/leases/", lostReply) },
		"its token's renewals' as well": func(r *rig) { r.Break("", lostReply) },
	}, func(r *rig, trouble func(*rig)) {
		r.start(r.givenToken(grant(time.Hour, 0)), minted())
		a := r.mustGet("minted.test")
		stop := r.holdLater(a)
		trouble(r)
		time.Sleep(3 * time.Hour)
		r.SetHook(nil)
		time.Sleep(3 * time.Hour)
		if err := stop(); err != nil || !r.Live(a.password) {
			r.Errorf("alive: %t, and its holder was told %v", r.Live(a.password), err)
		}
		if r.wantAccounted() > 0 {
			r.Error("it was not revoked")
		}
	})
}

func TestALeaseWhoseRenewalWentUnansweredIsRevokedOrCounted(t *testing.T) {
	simulateEach(t, map[string]bool{"revoked": true, "counted": false}, func(r *rig, vaultIsBack bool) {
		r.start(r.givenToken(grant(0, 0)), minted())
		a := r.mustGet("minted.test")
		time.Sleep(56 * time.Minute)
		r.Break("sys/leases/", lostReply)
		r.get("minted.test")
		r.Break("", model.Fault{Status: http.StatusServiceUnavailable})
		time.Sleep(10 * time.Minute)
		if !r.Live(a.password) {
			r.Fatalf("the renewal did not work: %v", r.Calls(""))
		}
		if vaultIsBack {
			r.SetHook(nil)
		}
		if alive := r.wantAccounted(); (alive == 0) != vaultIsBack {
			r.Errorf("%d leases are alive", alive)
		}
	})
}

// Writing the lease off would let a login that is no longer in use be revoked.
func TestAStray400OnALookUpDoesNotEndALeaseEarly(t *testing.T) {
	simulate(t, func(r *rig) {
		r.MountEngine("mint", model.Engine{TTL: time.Hour, NoRenewal: true})
		r.start(r.jwtLogin(grant(2*time.Hour, 0)), minted())
		a := r.mustGet("minted.test")
		time.Sleep(time.Minute)
		r.SetHook(func(c model.Call) model.Fault {
			if c.Path == "sys/leases/lookup" || c.Path == mintPath {
				return strayRefusal
			}
			return model.Fault{}
		})
		r.get("minted.test")
		r.wantCalls("sys/leases/lookup", 1, 1)
		r.reload(r.jwtLoginAt(r.Vault, "other", grant(time.Hour, 0)), minted())
		time.Sleep(2 * time.Hour)
		if l := r.leaseOf(a); !l.LiveAt(a.Credential.Expires.Add(-1)) {
			r.Errorf("promised until %v: %+v", a.Credential.Expires, l)
		}
	})
}

func TestAReadThatIsPutOffAcrossASleepIsWaitedFor(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.givenToken(grant(0, 0)), r.stored("r"))
		refuse := func() {
			ask := request("r.test")
			ask.Offered = r.mustGet("r.test").Credential
			r.broker.Erase(ask)
		}
		refuse()
		refuse()
		waiting := r.getLater("r.test") // a second after the last read
		r.suspend(10 * time.Minute)
		r.put("secret/r", "rotated")
		for _, a := range []answer{r.get("r.test"), <-waiting} {
			if a.password != "rotated" || a.Origin == cache.Stale {
				r.Errorf("on waking: %v", a)
			}
		}
	})
}

func TestAReplyFromBeforeASleepIsNotServedAfterIt(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.givenToken(grant(0, 0)), r.stored("r"))
		r.BreakNext(1, "secret/", model.Fault{Lag: 100 * time.Millisecond})
		r.getLater("r.test")
		r.suspend(time.Hour)
		r.put("secret/r", "rotated")
		r.want("r.test", "rotated")
	})
}

func TestASlowRenewalLeavesTheNextLoginItsTime(t *testing.T) {
	simulate(t, func(r *rig) {
		role := model.AppRole{Grant: grant(10*time.Minute, 0)}
		role.NoDefaultPolicy = true // so that renewals are refused
		r.Break("", model.Fault{Lag: 5 * time.Second})
		r.start(r.appRoleLogin(role), r.stored("r"))
		time.Sleep(time.Hour)
		logins := r.Calls(appRoleLogin)
		lost := slices.ContainsFunc(logins, func(c model.Call) bool { return !c.Ended.IsZero() && !c.Heard() })
		if lost || len(logins) < 6 {
			r.Errorf("the logins were %v", logins)
		}
	})
}

func TestNoOldValueIsServedWhileCreddSparesARole(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.appRoleLogin(model.AppRole{Grant: grant(time.Minute, time.Minute)}), r.stored("r"))
		r.want("r.test", "r")
		r.SetHook(func(c model.Call) model.Fault {
			if strings.Contains(c.Body, "secret_id") {
				return lostReply
			}
			return model.Fault{}
		})
		time.Sleep(5 * time.Minute)
		r.wantFailure("r.test", "could lock the role")
	})
}

func TestALoginOutlastsAConfigThatIsEmptyForAMoment(t *testing.T) {
	simulateEach(t, map[string]func(*rig) (config string){
		"from the browser": func(r *rig) string {
			config := browserAuth + r.stored("r")
			r.start(config)
			r.logInByBrowser(grant(time.Hour, 0))
			return config
		},
		"with a secret ID that works once": func(r *rig) string {
			config := r.appRoleLogin(model.AppRole{Grant: grant(time.Hour, 0), SecretIDUses: 1}) + r.stored("r")
			r.start(config)
			return config
		},
	}, func(r *rig, logIn func(*rig) string) {
		config := logIn(r)
		r.want("r.test", "r")
		r.reload("")
		r.want("r.test", "")
		time.Sleep(time.Second)
		r.reload(config)
		time.Sleep(3 * time.Hour)
		r.want("r.test", "r")

		r.reload("")
		time.Sleep(time.Minute)
		if live := r.LiveTokens(); len(live) > 0 {
			r.Errorf("a login that has left the config for good is alive: %v", live)
		}
	})
}

func TestALogoutEndsALoginThatHasJustLeftTheConfig(t *testing.T) {
	simulate(t, func(r *rig) {
		config := browserAuth + r.stored("r")
		r.start(config)
		token := r.logInByBrowser(grant(time.Hour, 0))
		r.reload("")
		r.wantLoggedOut(token)
		r.reload(config)
		r.wantFailure("r.test", "not logged in")
	})
}

func TestRememberedLoginsOutlastAConfigThatIsEmptyForAMoment(t *testing.T) {
	type gap struct {
		empty    time.Duration
		password string
	}
	simulateEach(t, map[string]gap{"a second": {time.Second, "mine"}, "a minute": {time.Minute, ""}}, func(r *rig, c gap) {
		const config = `cache { remember = "8h" }`
		r.start(config)
		ask := request("r.test")
		ask.Offered = credential.Credential{Username: "me", Password: credential.NewSecret("mine")}
		_, err := r.broker.Store(r.Context(), ask)
		r.must(err)
		r.reload("")
		time.Sleep(c.empty)
		r.reload(config)
		time.Sleep(time.Hour)
		r.want("r.test", c.password)
	})
}

func TestALentLoginIsFreedWhenItsTokenEnds(t *testing.T) {
	type connection struct{ http.RoundTripper }
	simulate(t, func(r *rig) {
		// Each session has a connection of its own, and keeps it from being collected.
		var connections []weak.Pointer[connection]
		options := r.options()
		options.Transport = func(vault.Settings) http.RoundTripper {
			c := &connection{r.Vault}
			connections = append(connections, weak.Make(c))
			return c
		}
		r.broker = broker.New(r.parse(browserAuth, r.stored("r")), options)
		defer r.broker.Close()

		for range 5 {
			token := r.logInByBrowser(grant(time.Hour, 8*time.Hour))
			if lent, _ := r.broker.LendToken(r.Context(), "", address(r.Vault), ""); lent.Reveal() != token {
				r.Fatal("the token was not lent")
			}
		}
		time.Sleep(7 * time.Hour)
		if live := r.LiveTokens(); len(live) != 5 {
			r.Errorf("a borrower has lost its token: %v", live)
		}
		time.Sleep(2 * time.Hour)
		runtime.GC()
		kept := slices.DeleteFunc(connections, func(c weak.Pointer[connection]) bool { return c.Value() == nil })
		if len(kept) != 1 {
			r.Errorf("%d sessions are kept, want only the current one", len(kept))
		}
	})
}

func TestALeaseIsRenewedWhileTheProcessThatAskedLives(t *testing.T) {
	ended := exec.Command("true")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	type process struct {
		pids        []int
		alive, dead time.Duration // when the lease is still so, and when it no longer is
	}
	simulateEach(t, map[string]process{
		"it lives":         {[]int{os.Getpid()}, 3 * time.Hour, 5 * time.Hour},
		"one of two lives": {[]int{ended.Process.Pid, os.Getpid()}, 3 * time.Hour, 5 * time.Hour},
		"it has ended":     {[]int{ended.Process.Pid}, 7 * time.Minute, 8 * time.Minute},
		"it is not seen":   {[]int{0}, time.Hour, time.Hour + 8*time.Minute},
	}, func(r *rig, p process) {
		r.MountEngine("mint", model.Engine{TTL: 8 * time.Minute, MaxTTL: 4 * time.Hour})
		r.start(r.jwtLogin(grant(20*time.Minute, 0)), minted())
		a := r.mustGet("minted.test")
		for _, pid := range p.pids {
			r.broker.HoldFor(a.Answer, pid)
		}
		time.Sleep(6 * time.Hour)
		if l := r.leaseOf(a); !l.LiveAt(a.asked.Add(p.alive)) || l.LiveAt(a.asked.Add(p.dead)) {
			r.Errorf("it lived for %v", l.Ends.Sub(a.asked))
		}
		r.wantCalls("sys/leases/", 0, 90)
	})
}
