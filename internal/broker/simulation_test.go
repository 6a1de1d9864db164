package broker_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/wire"
	"credd/test/model"
)

var (
	seeds        = flag.Int("sim.seeds", 100, "how many seeds the simulation runs")
	firstSeed    = flag.Int("sim.first", 0, "the first of them")
	mostFailures = flag.Int64("sim.failures", 1, "stop once this many seeds have failed")
)

// TestSimulation drives the real broker, cache and Vault client through random
// histories, and then judges every answer by the model Vaults' records.
//
// A seed fixes the steps and the faults, but neither the order of goroutines nor
// credd's jitter. So a failure prints its whole history, and may need several
// runs to come back:
//
//	go test ./internal/broker -run Simulation -sim.first 1234 -sim.seeds 1 -count 100
func TestSimulation(t *testing.T) {
	// The heap is small, so at the usual pace collecting it takes much of the time.
	defer debug.SetGCPercent(debug.SetGCPercent(500))
	var (
		total    tally
		failures atomic.Int64
	)
	t.Run("seeds", func(t *testing.T) {
		shards := runtime.GOMAXPROCS(0)
		for shard := range shards {
			t.Run(fmt.Sprint("shard ", shard), func(t *testing.T) {
				t.Parallel()
				for i := shard; i < *seeds && failures.Load() < *mostFailures; i += shards {
					seed := *firstSeed + i
					passed := t.Run(fmt.Sprint(seed), func(t *testing.T) {
						simulate(t, func(r *rig) { newWorld(r, seed, &total).run() })
					})
					if !passed {
						failures.Add(1)
					}
				}
			})
		}
	})
	t.Logf("%d seeds: %v", *seeds, total.counts)
	// A simulation in which nothing happens would hold anything.
	for _, kind := range []string{"stored", "minted", "second path", "stale", "failed", "revoked", "left over"} {
		if *seeds >= 100 && !t.Failed() && total.counts[kind] < *seeds/20 {
			t.Errorf("only %d of the kind %q", total.counts[kind], kind)
		}
	}
}

const stepsPerSeed = 60

// steps are what can happen next, each with its weight.
var steps = []struct {
	weight int
	do     func(*world)
}{
	{30, (*world).askOnce},
	{2, (*world).askOften},
	{3, (*world).reject},
	{2, (*world).hold},
	{1, (*world).flush},
	{18, (*world).wait},
	{2, (*world).closeLid},
	{3, (*world).rotate},
	{3, (*world).deleteOrRestore},
	{3, (*world).denyOrAllow},
	{1, (*world).upgradeMount},
	{3, (*world).revokeSomething},
	{3, (*world).renewCredentials},
	{1, (*world).logOut},
	{4, (*world).makeTrouble},
	{2, (*world).troubleUpkeep},
	{4, (*world).endTrouble},
	{2, (*world).roam},
	{1, (*world).emptyConfig},
	{3, (*world).changeRule},
	{2, (*world).changeVault},
}

func (w *world) run() {
	defer func() {
		if w.Failed() {
			w.Logf("seed %d:\n%s", w.seed, w.history())
		}
	}()
	var weighted []func(*world)
	for _, step := range steps {
		weighted = append(weighted, slices.Repeat([]func(*world){step.do}, step.weight)...)
	}
	for range stepsPerSeed {
		pick(w.rand, weighted...)(w)
		// Without a pause the next step races with this one.
		time.Sleep(pick(w.rand, 0, 0, time.Millisecond, 7*time.Millisecond))
	}
	healed := w.rand.IntN(2) == 0
	if healed {
		w.heal()
	} else {
		w.mintIntoTrouble()
	}
	w.shutDown()
	w.judge(healed)
}

func pick[V any](r *rand.Rand, values ...V) V { return values[r.IntN(len(values))] }

// about returns a duration between half of d and all of it.
func (w *world) about(d time.Duration) time.Duration {
	return d/2 + time.Duration(w.rand.Int64N(int64(d/2)))
}

func (w *world) anyHost() string { return pick(w.rand, hosts...) }

// anySite returns a Vault that the config uses.
func (w *world) anySite() *site { return pick(w.rand, w.plan.logins[:]...).site }

func (w *world) askOnce() {
	host := w.anyHost()
	w.callers.Go(func() { w.askAndRecord(host, "") })
}

// askOften asks as git-lfs does, which must not cost a call each time.
func (w *world) askOften() {
	const requests, mostCalls = 40, 30
	host := w.anyHost()
	site := w.plan.logins[w.plan.rules[host].login].site
	w.note("ask for %s %d times", host, requests)
	w.callers.Wait()
	before := site.Count("")
	for range requests {
		w.callers.Go(func() { w.askAndRecord(host, "") })
		time.Sleep(5 * time.Millisecond)
	}
	if calls := site.Count("") - before; calls > mostCalls {
		w.Errorf("%d requests for %s took %d calls", requests, host, calls)
	}
}

// reject does as git does when a host refuses a password.
func (w *world) reject() {
	host := w.anyHost()
	w.note("reject %s", host)
	w.callers.Go(func() { w.askAndRecord(host, w.askAndRecord(host, "").ValueID) })
}

// hold does as `credd run --env` does.
func (w *world) hold() {
	host := w.anyHost()
	w.note("hold %s", host)
	w.holds++
	w.holders.Go(func() {
		if a := w.askAndRecord(host, ""); a.err == nil {
			if w.broker.Hold(w.running, a.Answer) != nil {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.givenUp[a.password] = w.now()
			}
		}
	})
}

func (w *world) flush() {
	address := pick(w.rand, credential.Address{}, credential.ParseAddress(w.anyHost()))
	w.note("flush %q", address.Host)
	w.flushes = append(w.flushes, w.now())
	w.must(w.broker.Flush(address))
}

func (w *world) wait() {
	time.Sleep(w.about(pick(w.rand,
		100*time.Millisecond, time.Second, 3*time.Second, 10*time.Second, 40*time.Second, 2*time.Minute, 8*time.Minute)))
}

func (w *world) closeLid() {
	synctest.Wait()
	nap := span{from: w.now()}
	w.suspend(w.about(pick(w.rand, 10*time.Second, 3*time.Minute, 30*time.Minute, 10*time.Hour)))
	nap.until = w.now()
	w.naps = append(w.naps, nap)
	w.note("wake after %v", nap.until.Sub(nap.from))
}

func (w *world) rotate() {
	s, path := w.anySite(), pick(w.rand, storedPaths...)
	w.note("write %s in %s", path, s.Name)
	s.write(path)
}

func (w *world) deleteOrRestore() {
	s, path := w.anySite(), pick(w.rand, storedPaths...)
	if s.absent[path].now() {
		w.note("write %s in %s", path, s.Name)
		s.write(path)
		return
	}
	w.note("delete %s in %s", path, s.Name)
	s.delete(path)
}

func (w *world) denyOrAllow() {
	s, path := w.anySite(), pick(w.rand, allPaths...)
	deny := !s.denied[path].now()
	w.note("deny %s in %s: %t", path, s.Name, deny)
	s.setDenied(path, deny)
}

func (w *world) upgradeMount() {
	s := w.anySite()
	w.note("upgrade secret/ in %s", s.Name)
	s.UpgradeKV("secret")
}

func (w *world) revokeSomething() {
	s := w.anySite()
	if leases := s.LiveLeases(); len(leases) > 0 && w.rand.IntN(2) == 0 {
		l := pick(w.rand, leases...)
		w.note("revoke %s", l.ID)
		s.operatorRevoked[l.ID] = true
		s.RevokeLease(l.ID)
	} else if tokens := s.LiveTokens(); len(tokens) > 0 {
		token := pick(w.rand, tokens...)
		w.note("revoke %s", token)
		s.operatorRevoked[token] = true
		s.RevokeToken(token)
	}
}

func (w *world) renewCredentials() { w.giveCredentials(w.rand.IntN(len(w.plan.logins))) }

func (w *world) logOut() {
	i := w.rand.IntN(len(w.plan.logins))
	if w.plan.logins[i].method != handed {
		return
	}
	w.note("log out of %q", vaultNames[i])
	w.change(func(p *plan) {
		p.logins[i].since, p.logins[i].token = w.now(), ""
		_, err := w.broker.Logout(vaultNames[i])
		w.must(err)
		w.closings = append(w.closings, p.logins[i].since)
	})
}

func (w *world) makeTrouble() {
	s, t := w.anySite(), w.newTrouble()
	w.note("trouble in %s: %+v", s.Name, t)
	s.setTrouble(t)
}

// troubleUpkeep loses the replies to renewals, or answers look-ups and renewals
// with a 400 that is not Vault's.
func (w *world) troubleUpkeep() {
	s := w.anySite()
	t := trouble{
		prefix:  pick(w.rand, "auth/token/", "sys/leases/", renewSelf, "sys/leases/renew", "sys/leases/lookup"),
		percent: pick(w.rand, 50, 100),
		faults:  []model.Fault{pick(w.rand, lostReply, strayRefusal)},
	}
	w.note("trouble in %s: %+v", s.Name, t)
	s.setTrouble(t)
}

// roam takes the machine off the network that some tokens are bound to, or back on.
func (w *world) roam() {
	s := w.anySite()
	s.setAway(!s.away)
	w.note("away from %s: %t", s.Name, s.away)
}

// emptyConfig does as a download into the config does.
func (w *world) emptyConfig() {
	whole, parsed, before := w.plan, w.broker.Config(), w.broker.Logins()
	w.note("empty the config")
	w.change(func(p *plan) {
		clear(p.rules)
		w.reload("")
	})
	time.Sleep(w.about(pick(w.rand, 10*time.Millisecond, time.Second, 10*time.Second)))
	w.note("restore the config")
	w.change(func(p *plan) {
		maps.Copy(p.rules, whole.rules)
		w.must(w.broker.Reload(w.Context(), parsed))
	})
	for i, after := range w.broker.Logins() {
		l := whole.logins[i]
		if before[i].LoggedIn && !after.LoggedIn && l.isAlive() {
			w.Errorf("%s did not survive the empty config", l.name)
		}
	}
}

func (w *world) endTrouble() {
	s := w.anySite()
	w.note("no trouble in %s", s.Name)
	s.setTrouble(trouble{})
}

func (w *world) changeRule() {
	w.change(func(p *plan) {
		host := w.anyHost()
		p.rules[host] = w.newRule()
		w.note("reload with %s: %+v", host, p.rules[host])
		w.reload(p.config())
	})
}

// changeVault gives one of the logins a new identity, at its own Vault or at the
// one that is not in use.
func (w *world) changeVault() {
	w.change(func(p *plan) {
		i := w.rand.IntN(len(p.logins))
		free := slices.DeleteFunc(slices.Clone(w.sites), func(s *site) bool { return s == p.logins[1-i].site })
		p.logins[i] = w.newLogin(i, pick(w.rand, free...))
		w.reload(p.config())
	})
}

// heal ends every fault, after which each host must get Vault's newest word.
func (w *world) heal() {
	w.note("heal")
	for _, s := range w.sites {
		s.setTrouble(trouble{})
		s.setAway(false)
		for _, path := range allPaths {
			s.setDenied(path, false)
		}
		for _, path := range storedPaths {
			s.write(path)
		}
	}
	time.Sleep(longestTTL + 20*time.Second) // for calls that hang, and back-offs
	for _, host := range hosts {
		r := w.plan.rules[host]
		l := w.plan.logins[r.login]
		if l.grant.Uses > 0 && r.mints() {
			continue
		}
		a := w.askAndRecord(host, "")
		if l.method != byJWT && failure.Fault.Is(a.err) { // the token was in its last second
			time.Sleep(verdictLife)
			a = w.askAndRecord(host, "")
		}
		if a.err != nil && l.needsUser(a.err) {
			if l.isAlive() {
				w.Errorf("%s has been lost, though its token is alive: %v", l.name, a)
			}
			w.giveCredentials(r.login)
			a = w.askAndRecord(host, "")
		}
		if r.mints() && !l.site.Live(a.password) || !r.mints() && a.password != l.site.Get(r.paths[0])["password"] {
			w.Errorf("%s did not heal: %v", host, a)
		}
	}
}

// mintIntoTrouble has the shutdown meet mints that are slow, or whose replies are lost.
func (w *world) mintIntoTrouble() {
	s, t := w.anySite(), w.newTrouble()
	t.prefix = pick(w.rand, "mint/", "mint/", "")
	w.note("flush, and trouble in %s: %+v", s.Name, t)
	s.setTrouble(t)
	w.flushes = append(w.flushes, w.now())
	w.must(w.broker.Flush(credential.Address{}))
	for _, host := range hosts {
		w.callers.Go(func() { w.askAndRecord(host, "") })
	}
	time.Sleep(w.about(pick(w.rand, 6*time.Millisecond, time.Second, 20*time.Second)))
}

func (w *world) shutDown() {
	w.note("shut down")
	w.stopHolding()
	w.stopping.from = w.now()
	w.closings = append(w.closings, w.stopping.from)
	left := w.stop()
	w.stopping.until = w.now()
	w.reported = left.Leases
	w.note("left %+v", left)
	if left != (wire.Leftovers{}) {
		w.tally.add("left over")
	}
	w.callers.Wait()
	w.holders.Wait()
	time.Sleep(2 * callTime) // for calls that credd has abandoned
}

// askAndRecord asks for a host, having first rejected the value with an ID, if any.
func (w *world) askAndRecord(host, rejected string) answer {
	ask := request(host)
	ask.Rejected = rejected
	a := w.ask(ask)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answers = append(w.answers, hostAnswer{host, a})
	return a
}
