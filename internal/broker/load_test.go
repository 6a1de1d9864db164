package broker_test

import (
	"math"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"credd/internal/cache"
	"credd/internal/credential"
	"credd/test/model"
)

const podLife = 10 * time.Minute

// A pod lives for podLife under the shipped config, and asks for both its hosts.
type pod struct {
	folder string        // of secret/, in which its secrets are
	pause  time.Duration // between its requests
	cache  string        // a block to add
	outage bool          // from just after its first requests
}

// calls returns how many the pod makes to Vault, from its login to its logout.
func (p pod) calls(r *rig) int {
	shipped, err := os.ReadFile("../../packaging/kubernetes/common/credd.hcl")
	r.must(err)
	r.SetJWTRole("credd", grant(20*time.Minute, 0)) // as the guide's role has it
	r.put("secret/"+p.folder+"/gitlab", "g")
	r.put("secret/"+p.folder+"/registry", "r")
	// The model has no kubernetes method, whose login is the same call as jwt's.
	r.start(p.cache, strings.NewReplacer(
		"https://vault.example.com:8200", address(r.Vault), `"kubernetes"`, `"jwt"`, "${env.POD_NAMESPACE}", "team",
		"/etc/credd/token", r.write("token", r.NewJWT("credd", model.Forever)),
	).Replace(string(shipped)))

	registry := request("registry.example.com")
	registry.Client = credential.Docker
	for end := time.Now().Add(podLife - time.Second); time.Now().Before(end); time.Sleep(min(p.pause, time.Until(end))) {
		r.want("gitlab.example.com", "g")
		r.must(r.ask(registry).err)
		if p.outage {
			r.Break("", model.Fault{Status: http.StatusServiceUnavailable})
		}
	}
	r.stop()
	return r.Count("")
}

func TestTheLoadOfPodsIsWhatTheDocsSay(t *testing.T) {
	const pods = 20 // to even out the jitter
	page, err := os.ReadFile("../../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	for row, p := range map[string]pod{
		"Asks once, and its namespace has the secrets": {folder: "team", pause: podLife},
		"Asks once, and the secrets are shared":        {folder: "shared", pause: podLife},
		"Asks every second for its namespace's":        {folder: "team", pause: time.Second},
		"Asks every second for the shared ones":        {folder: "shared", pause: time.Second},
		"The same, with `ttl = \"10m\"`":               {folder: "shared", pause: time.Second, cache: `cache { ttl = "10m" }`},
		"Asks every second while Vault is down":        {folder: "shared", pause: time.Second, outage: true},
	} {
		calls := 0
		for range pods {
			simulate(t, func(r *rig) { calls += p.calls(r) })
		}
		counted := float64(calls) / pods
		var stated float64
		if cell := regexp.MustCompile(regexp.QuoteMeta(row) + ` \| (\d+) \|`).FindSubmatch(page); cell != nil {
			stated, _ = strconv.ParseFloat(string(cell[1]), 64)
		}
		if math.Abs(counted-stated) > stated/20 {
			t.Errorf("%s: counted %.1f calls, and the page says %v", row, counted, stated)
		}
	}
}

func TestAnOutageCostsFewCallsAndEndsSoon(t *testing.T) {
	const mostCalls, slowestReturn = 80, 15 * time.Second
	logins := map[string]func(*rig, model.Grant) string{
		byJWT:     (*rig).jwtLogin,
		byAppRole: func(r *rig, g model.Grant) string { return r.appRoleLogin(model.AppRole{Grant: g}) },
	}
	for name, fault := range map[string]model.Fault{
		"sealed":        {Status: http.StatusServiceUnavailable},
		"no connection": {Err: refused},
		"hung":          {Delay: model.Forever},
		"bad gateway":   {Status: http.StatusBadGateway},
	} {
		// The token is renewed at half its life, and then replaced.
		for _, tokenTTL := range []time.Duration{time.Hour, 12 * time.Minute, 4 * time.Minute} {
			for method, login := range logins {
				simulate(t, func(r *rig) {
					calls, took := r.sitOutOutage(fault, login(r, grant(tokenTTL, 0)))
					r.Logf("%s, %s tokens of %v: %d calls, and back after %v", name, method, tokenTTL, calls, took)
					if calls > mostCalls || took > slowestReturn {
						r.Fail()
					}
				})
			}
		}
	}
}

// sitOutOutage asks each second for four stored secrets and a minted one, through an
// outage of podLife. It returns the calls in that time, and how soon after it the
// last of the five was Vault's again.
func (r *rig) sitOutOutage(fault model.Fault, login string) (calls int, took time.Duration) {
	r.start(login, r.stored("a"), r.stored("b"), r.stored("c"), r.stored("d"), minted())
	var (
		callers sync.WaitGroup
		mu      sync.Mutex
	)
	back := time.Now().Add(podLife)
	for _, host := range []string{"a.test", "b.test", "c.test", "d.test", "minted.test"} {
		r.mustGet(host)
		callers.Go(func() {
			for fresh := false; !fresh; {
				time.Sleep(time.Second)
				a := r.get(host)
				fresh = a.asked.After(back) && a.err == nil && a.Origin != cache.Stale
			}
			mu.Lock()
			defer mu.Unlock()
			took = max(took, time.Since(back))
		})
	}
	r.ForgetCalls()
	r.Break("", fault)
	time.Sleep(podLife)
	r.SetHook(nil)
	calls = r.Count("")
	callers.Wait()
	return calls, took
}
