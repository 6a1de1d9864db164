package broker_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"credd/internal/cache"
	"credd/test/model"
)

func (r *rig) leaseOf(a answer) model.Lease {
	leases := r.Leases()
	return leases[slices.IndexFunc(leases, func(l model.Lease) bool { return l.Secret == a.password })]
}

func (r *rig) wantMints(least, most int) {
	r.Helper()
	if n := len(r.Leases()); n < least || n > most {
		r.Fatalf("want %d to %d mints, got %d: %v", least, most, n, r.Calls(""))
	}
}

// A lease dies with the token that minted it, so both clocks run here.
func TestEveryTokenLivesAsLongAsItsCallerWasTold(t *testing.T) {
	simulate(t, func(r *rig) {
		r.MountEngine("mint", model.Engine{TTL: time.Hour, MaxTTL: 2 * time.Hour})
		r.start(r.jwtLogin(grant(20*time.Minute, 80*time.Minute)), minted())
		var answers []answer
		every(time.Minute, 5*time.Hour, func() { answers = append(answers, r.mustGet("minted.test")) })
		time.Sleep(2 * time.Hour)
		for _, a := range answers {
			told := a.Credential.Expires
			if l := r.leaseOf(a); !l.LiveAt(told.Add(-1)) || told.Sub(a.asked) < 5*time.Minute {
				r.Fatalf("asked at %v and promised until %v: %+v", a.asked, told, l)
			}
		}
		r.wantMints(4, 10)
	})
}

func TestALeaseInUseIsRenewed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.givenToken(grant(time.Hour, 0)), minted())
		first := r.mustGet("minted.test").password
		every(time.Minute, 5*time.Hour, func() { r.want("minted.test", first) })
		if !r.Live(first) {
			r.Error("it has ended")
		}
		r.wantCalls("sys/leases/renew", 5, 6)
	})
}

func TestALeaseEndsWhenVaultSaysNotWhenCreddAsked(t *testing.T) {
	simulate(t, func(r *rig) {
		r.MountEngine("mint", model.Engine{TTL: time.Hour, MaxTTL: 70 * time.Minute})
		r.start(r.givenToken(grant(0, 0)), minted())
		first := r.mustGet("minted.test")
		time.Sleep(56 * time.Minute)
		r.want("minted.test", first.password) // asks for an hour more, and gets 14 minutes
		r.Break("", model.Fault{Status: http.StatusServiceUnavailable})
		time.Sleep(14*time.Minute - time.Second)
		r.want("minted.test", first.password)
		time.Sleep(time.Second)
		r.wantFailure("minted.test", "503")
	})
}

func TestATokenNearItsEndIsReplacedButNotRevoked(t *testing.T) {
	simulate(t, func(r *rig) {
		r.MountEngine("mint", model.Engine{TTL: time.Hour, MaxTTL: time.Hour})
		r.start(r.givenToken(grant(0, 0)), minted())
		first := r.mustGet("minted.test")
		every(10*time.Second, 90*time.Minute, func() {
			a := r.mustGet("minted.test")
			if left := r.leaseOf(a).Ends.Sub(a.asked); left < 5*time.Minute {
				r.Fatalf("a token was handed out with %v left", left)
			}
		})
		r.wantMints(2, 2)
		if l := r.leaseOf(first); !l.Revoked.IsZero() {
			r.Errorf("it was revoked %v early", l.Ends.Sub(l.Revoked))
		}
	})
}

func TestALeaseThatIsCutShortIsReplacedWithinTTL(t *testing.T) {
	simulateEach(t, map[string]func(*rig, model.Lease){
		"shortened":         func(r *rig, l model.Lease) { r.ShortenLease(l.ID, 2*time.Minute) },
		"revoked":           func(r *rig, l model.Lease) { r.RevokeLease(l.ID) },
		"its token revoked": func(r *rig, l model.Lease) { r.RevokeToken(l.Token) },
	}, func(r *rig, cut func(*rig, model.Lease)) {
		r.MountEngine("mint", model.Engine{TTL: time.Hour, NoRenewal: true})
		r.start(r.jwtLogin(grant(2*time.Hour, 0)), minted())
		cut(r, r.leaseOf(r.mustGet("minted.test")))
		time.Sleep(time.Minute)
		if l := r.leaseOf(r.mustGet("minted.test")); !l.LiveAt(r.now().Add(5 * time.Minute)) {
			r.Errorf("served %+v", l)
		}
	})
}

func TestALeaseIsServedThroughAnOutageUntilItEnds(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.jwtLogin(grant(8*time.Hour, 0)), minted())
		first := r.mustGet("minted.test").password
		r.Break("", model.Fault{Status: http.StatusServiceUnavailable})
		every(time.Second, time.Hour-time.Second, func() { r.want("minted.test", first) })
		time.Sleep(time.Second)
		r.wantFailure("minted.test", "503")

		r.SetHook(nil)
		time.Sleep(12 * time.Second)
		if !r.Live(r.mustGet("minted.test").password) {
			r.Error("a dead token was served")
		}
		r.wantCalls(jwtLogin, 1, 1)
		r.wantMints(2, 2)
	})
}

func TestAGivenTokenIsRenewedForItsLeaseThoughOneLookUpFailed(t *testing.T) {
	simulateEach(t, map[string]int{"the first": 1, "the second": 2}, func(r *rig, failing int) {
		r.SetHook(func(c model.Call) model.Fault {
			if c.Path == lookUpSelf && r.Count(lookUpSelf) == failing {
				return model.Fault{Status: http.StatusTooManyRequests}
			}
			return model.Fault{}
		})
		r.start(r.givenToken(grant(10*time.Minute, 0)), minted(`ttl = "1h"`))
		r.get("minted.test") // which may fail
		every(time.Minute, 50*time.Minute, func() {
			if !r.Live(r.mustGet("minted.test").password) {
				r.Fatalf("a dead token was served: %v", r.Calls(""))
			}
		})
		r.wantMints(1, 1)
	})
}

func TestATokenWithNumUsesReadsButDoesNotMint(t *testing.T) {
	simulateEach(t, map[string]func(*rig, model.Grant) string{
		"given": (*rig).givenToken, "from a login": (*rig).jwtLogin,
	}, func(r *rig, auth func(*rig, model.Grant) string) {
		g := grant(time.Hour, 0)
		g.Uses = 5
		r.start(auth(r, g), r.stored("r"), minted(`params = { scope = "read" }`))
		every(100*time.Millisecond, time.Minute, func() { r.wantFailure("minted.test", "num_uses") })
		r.wantCalls("", 1, 15)
		r.want("r.test", "r") // so the refusals did not use the token up
		r.wantMints(0, 0)
	})
}

func TestAnEnginesOwnErrorIsNotBlamedOnVault(t *testing.T) {
	simulate(t, func(r *rig) {
		r.Break(mintPath, model.Fault{
			Status: http.StatusInternalServerError,
			Body:   `{"errors":["1 error occurred:\n\t* no such repository: text-of-the-reply\n\n"]}`,
		})
		r.start(r.jwtLogin(grant(time.Hour, 0)), minted())
		a := r.wantFailure("minted.test", "engine", mintPath, "vault")
		if strings.Contains(a.String(), "is failing") || strings.Contains(a.String(), "text-of-the-reply") {
			r.Error(a)
		}
	})
}

func TestQueryGoesInTheURLOfARead(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.jwtLogin(grant(time.Hour, 0)),
			rule("repos.test/{repo}", mintPath, `query = { scope = "a&b=c ${repo}" }`))
		one, two := r.mustGet("repos.test/one"), r.mustGet("repos.test/two")
		r.want("repos.test/one", one.password)
		if first, second := r.leaseOf(one).Params, r.leaseOf(two).Params; first != "scope=a%26b%3Dc+one" || first == second {
			r.Errorf("minted with %q and %q", first, second)
		}
		if method := r.Calls(mintPath)[0].Method; method != http.MethodGet {
			r.Errorf("minted with %s", method)
		}
	})
}

func TestHoldKeepsALeaseAlive(t *testing.T) {
	simulateEach(t, map[string]func(*rig){
		"under the same token": func(*rig) {},
		"though the token changed before it began": func(r *rig) {
			r.givenToken(grant(time.Hour, 0))
			r.want("r.test", "r")
		},
	}, func(r *rig, meanwhile func(*rig)) {
		r.start(r.givenToken(grant(time.Hour, 0)), r.stored("r"), minted())
		a := r.mustGet("minted.test")
		meanwhile(r)
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Hour)
		defer cancel()
		r.must(r.broker.Hold(ctx, a.Answer))
		if !r.Live(a.password) {
			r.Errorf("it has ended: %v", r.Calls(""))
		}
	})
}

func TestHoldTellsOfARevokedLeaseWithinTTL(t *testing.T) {
	simulateEach(t, map[string]func(*rig, model.Lease){
		"the lease": func(r *rig, l model.Lease) { r.RevokeLease(l.ID) },
		"its token": func(r *rig, l model.Lease) { r.RevokeToken(l.Token) },
	}, func(r *rig, revoke func(*rig, model.Lease)) {
		r.start(r.jwtLogin(grant(time.Hour, 0)), minted(`ttl = "30s"`))
		a := r.mustGet("minted.test")
		const revokedAfter = 70 * time.Second
		time.AfterFunc(revokedAfter, func() { revoke(r, r.leaseOf(a)) })
		err := r.broker.Hold(r.Context(), a.Answer)
		if late := r.now().Sub(a.asked) - revokedAfter; err == nil || late < 0 || late > 30*time.Second {
			r.Errorf("%v after the revocation: %v", late, err)
		}
	})
}

// wantAccounted stops the broker, and checks that it takes no more than 3 s and
// owns up to every lease that it leaves. It returns how many those are.
func (r *rig) wantAccounted() (alive int) {
	r.Helper()
	began := r.now()
	left := r.stop()
	if took := r.now().Sub(began); took > 3*time.Second {
		r.Errorf("shutdown took %v", took)
	}
	time.Sleep(cache.CallTimeout)
	if alive = len(r.LiveLeases()); left.Leases < alive || alive == 0 && left.Leases > 0 {
		r.Errorf("%d leases are alive, and it reported %+v: %v", alive, left, r.Calls(""))
	}
	return alive
}

func TestShutdownDuringAMint(t *testing.T) {
	simulateEach(t, map[string]func(*rig, model.Grant) string{
		"a given token": (*rig).givenToken, "a login": (*rig).jwtLogin,
	}, func(r *rig, auth func(*rig, model.Grant) string) {
		config := auth(r, grant(time.Hour, 0)) + minted()
		r.Break(mintPath, model.Fault{Lag: 500 * time.Millisecond})
		r.start(config)
		r.getLater("minted.test")
		if r.wantAccounted() > 0 {
			r.Error("a mint that ended in good time was not revoked")
		}

		r.Break(mintPath, model.Fault{Lag: model.Forever})
		r.start(config)
		r.getLater("minted.test")
		r.wantAccounted()
		r.wantMints(2, 2)
	})
}

func TestShutdownOwnsUpToAMintWhoseReplyWasLost(t *testing.T) {
	simulateEach(t, map[string]model.Fault{
		"here":         {Err: io.ErrUnexpectedEOF, Applied: true},
		"at a gateway": {Status: http.StatusGatewayTimeout, Applied: true},
	}, func(r *rig, lost model.Fault) {
		r.Break(mintPath, lost)
		r.start(r.givenToken(grant(time.Hour, 0)), minted())
		r.wantFailure("minted.test")
		r.wantMints(1, 1)
		r.wantAccounted()
	})
}

func TestAMintThatShutdownDidNotWaitForIsNotSent(t *testing.T) {
	simulate(t, func(r *rig) {
		r.Break(lookUpSelf, model.Fault{Lag: 5 * time.Second})
		r.start(r.givenToken(grant(time.Hour, 0)), minted())
		r.getLater("minted.test")
		r.wantAccounted()
		r.wantMints(0, 0)
	})
}

func TestShutdownWithManySlowRevocations(t *testing.T) {
	simulateEach(t, map[string]int{"120 leases": 120, "more than there is time for": 300}, func(r *rig, leases int) {
		r.start(r.givenToken(grant(time.Hour, 0)), perRepository)
		for i := range leases {
			r.mustGet(fmt.Sprint("repos.test/", i))
		}
		r.Break("sys/leases/revoke", model.Fault{Delay: 400 * time.Millisecond})
		if alive := r.wantAccounted(); alive > leases-60 {
			r.Errorf("%d of %d leases are left", alive, leases)
		}
	})
}

func TestShutdownDoesNotWaitForAHungVault(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.jwtLogin(grant(time.Hour, 0)), r.stored("r"), minted())
		r.mustGet("minted.test")
		r.Break("", model.Fault{Delay: model.Forever})
		r.getLater("r.test")
		if r.wantAccounted() != 1 || r.stop().Tokens != 1 {
			r.Errorf("want one token and one lease left: %+v", r.stop())
		}
	})
}

func TestAReplacedLoginIsRevokedOnceItsLeasesEnd(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.jwtLogin(grant(24*time.Hour, 0)), minted())
		l := r.leaseOf(r.mustGet("minted.test"))
		r.reload(r.jwtLoginAt(r.Vault, "other", grant(24*time.Hour, 0)), minted())
		time.Sleep(time.Hour - time.Second)
		if !r.Live(l.Secret) {
			r.Error("a token that a push may be using was revoked")
		}
		time.Sleep(time.Minute)
		if slices.Contains(r.LiveTokens(), l.Token) {
			r.Errorf("the old login is alive: %v", r.Calls(""))
		}
	})
}
