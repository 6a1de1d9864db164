package broker_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

const mebibyte = 1 << 20

var perHost = rule("*.hosts.test", "secret/${host}", `ttl = "1h"`)

func numberedHost(i int) string { return fmt.Sprintf("h%d.hosts.test", i) }

// cachedHosts returns those of perHost whose secrets `credd status` lists.
func (r *rig) cachedHosts() map[string]bool {
	hosts := map[string]bool{}
	for _, entry := range r.broker.Status(r.Context(), 0).Cache {
		hosts[strings.TrimPrefix(entry.Path, "secret/")] = true
	}
	return hosts
}

func TestTheCacheKeepsThe10000EntriesThatWereUsedLast(t *testing.T) {
	simulate(t, func(r *rig) {
		const fit, asked = 10_000, 12_000
		for i := range asked {
			r.put("secret/"+numberedHost(i), "password")
		}
		ask := func(from, until int) {
			for i := from; i < until; i++ {
				r.want(numberedHost(i), "password")
			}
		}
		r.start(r.jwtLogin(grant(time.Hour, 0)), perHost)
		ask(0, fit)
		if kept := len(r.cachedHosts()); kept != fit {
			r.Fatalf("%d of %d secrets that fit were kept", kept, fit)
		}

		const favourite, forgotten = 0, 1
		ask(favourite, favourite+1)
		ask(fit, asked)
		kept := r.cachedHosts()
		if len(kept) != fit {
			r.Errorf("%d secrets are kept, want %d", len(kept), fit)
		}
		if !kept[numberedHost(favourite)] || !kept[numberedHost(asked-1)] || kept[numberedHost(forgotten)] {
			r.Error("the secret that went was not the one least recently used")
		}
		if reads := r.Count("secret/"); reads != asked {
			r.Errorf("%d secrets took %d reads", asked, reads)
		}
	})
}

func TestAFloodOfUnknownHostsNeitherStaysNorEvicts(t *testing.T) {
	simulate(t, func(r *rig) {
		heapAfter := func(from, until int) uint64 {
			for i := from; i < until; i++ {
				r.want(numberedHost(i), "")
			}
			r.ForgetCalls()
			runtime.GC()
			runtime.GC() // the first leaves what pools hold
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return stats.HeapAlloc
		}
		r.start(r.jwtLogin(grant(time.Hour, 0)), perHost, r.stored("live"))
		r.want("live.test", "live")
		before := heapAfter(0, 3000)
		// More than the cache has entries, and several MiB if each left a trace.
		if after := heapAfter(3000, 15_000); after > before+mebibyte/2 {
			r.Errorf("the heap grew from %d bytes to %d", before, after)
		}
		r.want("live.test", "live")
		r.wantCalls("", 0, 0)
	})
}

func TestLiveLeasesAreLimitedTo1000(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.jwtLogin(grant(2*time.Hour, 0)), perRepository, r.stored("r"))
		for i := range 1000 {
			r.mustGet(fmt.Sprint("repos.test/", i))
		}
		// More than the cache has room for refusals.
		for i := 1000; i < 3100; i++ {
			r.wantFailure(fmt.Sprint("repos.test/", i), "1000 live leases")
		}
		if !r.Live(r.mustGet("repos.test/0").password) {
			r.Error("a lease from before the limit is no longer served")
		}
		r.wantMints(1000, 1000)
		r.want("r.test", "r")
	})
}
