package broker_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"credd/test/model"
)

// A site is a model Vault, and what its operator has done to it.
type site struct {
	*model.Vault
	absent, denied  map[string]timeline // by path
	mayRevokeLeases bool
	operatorRevoked map[string]bool // tokens and lease IDs
	usersTokens     map[string]bool // which credd must never revoke
	writes          int
	away            bool // the caller is outside officeNetwork

	mu      sync.Mutex
	rand    *rand.Rand
	trouble trouble
}

// A timeline holds the spans in which something was so.
type timeline []span

func (t timeline) now() bool { return len(t) > 0 && t[len(t)-1].until.IsZero() }

func (t timeline) set(so bool, at time.Time) timeline {
	switch {
	case so == t.now():
	case so:
		return append(t, span{from: at})
	default:
		t[len(t)-1].until = at
	}
	return t
}

func (t timeline) throughout(from, until time.Time) bool {
	return slices.ContainsFunc(t, func(s span) bool {
		return s.from.Before(from) && (s.until.IsZero() || s.until.After(until))
	})
}

func (w *world) newSite(v *model.Vault) *site {
	s := &site{
		Vault: v, absent: map[string]timeline{}, denied: map[string]timeline{},
		operatorRevoked: map[string]bool{}, usersTokens: map[string]bool{},
		mayRevokeLeases: w.rand.IntN(4) > 0, rand: rand.New(rand.NewPCG(w.rand.Uint64(), 0)),
	}
	engine := model.Engine{TTL: pick(w.rand, time.Minute, 12*time.Minute, time.Hour), NoRenewal: w.rand.IntN(4) == 0}
	engine.MaxTTL = pick(w.rand, 0, engine.TTL, 2*engine.TTL)
	version := 1 + w.rand.IntN(2)
	s.OpenBao = w.rand.IntN(3) == 0
	w.note("%s: KV %d, %+v, OpenBao %t, may revoke %t", s.Name, version, engine, s.OpenBao, s.mayRevokeLeases)
	s.MountEngine("mint", engine)
	s.MountKV("secret", version)
	for _, path := range storedPaths {
		s.write(path)
	}
	s.delete(pick(w.rand, storedPaths...))
	s.setDenied(mintPath, false)
	s.SetHook(s.chooseFault)
	return s
}

// write stores a password that says where it is from.
func (s *site) write(path string) {
	s.writes++
	s.Put(path, model.Data{"password": fmt.Sprintf("%s-%s-%d", s.Name, path, s.writes)})
	s.absent[path] = s.absent[path].set(false, s.Now())
}

func (s *site) delete(path string) {
	s.Delete(path)
	s.absent[path] = s.absent[path].set(true, s.Now())
}

func (s *site) setDenied(path string, denied bool) {
	s.denied[path] = s.denied[path].set(denied, s.Now())
	policy := fullPolicy()
	if !s.mayRevokeLeases {
		delete(policy, "sys/leases/revoke/mint/*")
	}
	for path, when := range s.denied {
		if when.now() {
			policy[path], policy[versioned(path)] = "deny", "deny"
		}
	}
	s.SetPolicy("ci", policy)
}

func (s *site) setAway(away bool) {
	s.away = away
	if away {
		s.MoveCaller(cafe)
	} else {
		s.MoveCaller(office)
	}
}

// versioned returns the API path of a stored secret under KV version 2.
func versioned(path string) string { return strings.Replace(path, "secret/", "secret/data/", 1) }

func (s *site) newUsersToken(g model.Grant) string {
	token := s.NewToken(g)
	s.usersTokens[token] = true
	return token
}

// A trouble gives one of its faults to a share of the calls under a path.
type trouble struct {
	prefix  string
	percent int
	faults  []model.Fault
}

// No call takes less, so that others can come between its start and its end.
const latency = time.Millisecond

var (
	troubledPaths = []string{
		"", "", "", "", "auth/", "auth/jwt/", "auth/approle/", lookUpSelf, renewSelf, revokeSelf,
		"sys/", "sys/internal/", "sys/capabilities-self", "sys/leases/", "sys/leases/renew", "secret/",
		"mint/", "mint/", "mint/",
	}
	statuses = []int{
		200, 204, 301, 307, 400, 401, 403, 404, 405, 408, 409, 412, 413, 429, 472, 473, 500, 501, 502, 503, 504,
	}
	refused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
)

func (w *world) newTrouble() trouble {
	t := trouble{prefix: pick(w.rand, troubledPaths...), percent: pick(w.rand, 20, 50, 100, 100)}
	for range 1 + w.rand.IntN(2) {
		t.faults = append(t.faults, pick(w.rand,
			model.Fault{Status: pick(w.rand, statuses...)},
			model.Fault{Status: pick(w.rand, statuses...)},
			model.Fault{Status: pick(w.rand, statuses...), Body: "<html>Not Vault</html>"},
			model.Fault{Status: http.StatusServiceUnavailable},
			model.Fault{Status: http.StatusGatewayTimeout, Applied: true},
			model.Fault{Err: refused},
			lostReply,
			model.Fault{Delay: pick(w.rand, w.about(time.Second), w.about(6*time.Second), model.Forever)},
			model.Fault{Lag: pick(w.rand, w.about(time.Second), w.about(6*time.Second), model.Forever)},
		))
	}
	return t
}

func (s *site) setTrouble(t trouble) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble = t
}

func (s *site) chooseFault(c model.Call) (fault model.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.trouble; strings.HasPrefix(c.Path, t.prefix) && s.rand.IntN(100) < t.percent {
		fault = pick(s.rand, t.faults...)
	}
	fault.Delay += latency
	fault.Lag += latency
	return fault
}

func troubled(c model.Call) bool { return c.Fault != model.Fault{Delay: latency, Lag: latency} }

// lied reports whether a call got a verdict that was not Vault's.
func lied(c model.Call) bool {
	retryable := []int{http.StatusRequestTimeout, http.StatusPreconditionFailed, http.StatusTooManyRequests}
	status := c.Fault.Status
	return status == http.StatusNoContent ||
		status >= 400 && status < 500 && c.Fault.Body == "" && !slices.Contains(retryable, status)
}

func describeFault(f model.Fault) string {
	if !troubled(model.Call{Fault: f}) {
		return ""
	}
	return fmt.Sprintf(" FAULT %+v", f)
}
