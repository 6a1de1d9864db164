package broker_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"credd/internal/failure"
	"credd/test/model"
)

var (
	hosts       = []string{"h0.test", "h1.test", "h2.test", "h3.test"}
	storedPaths = []string{"secret/one", "secret/two", "secret/three"}
	allPaths    = append([]string{mintPath, perHostPath}, storedPaths...)
	vaultNames  = [2]string{"", "client"}
)

const (
	perHostPath = "mint/creds/scoped" // is given the host as a parameter
	longestTTL  = 2 * time.Minute
	callTime    = 8 * time.Second // the most that a request may take
)

// A world is one run of the simulation: three Vaults, of which the config uses
// two at a time, and the record of all that happened.
type world struct {
	*rig
	seed  int
	rand  *rand.Rand
	tally *tally
	began time.Time
	sites []*site
	plan  *plan // in force

	callers, holders sync.WaitGroup
	running          context.Context
	stopHolding      func()

	plans    []*plan
	naps     []span
	flushes  []time.Time
	closings []time.Time // of each logout, and the shutdown
	stopping span
	holds    int
	reported int // leases that credd said it had left
	notes    []event

	mu      sync.Mutex
	answers []hostAnswer
	givenUp map[string]time.Time // when a holder was told that a secret had ended
}

type hostAnswer struct {
	host string
	answer
}

// A span has no end while until is zero.
type span struct{ from, until time.Time }

func (s span) touches(from, until time.Time) bool {
	return !s.from.After(until) && (s.until.IsZero() || !s.until.Before(from))
}

// A plan is a config, and the time in which it may have been in force.
type plan struct {
	span
	logins [2]login // as in vaultNames
	rules  map[string]plannedRule
}

type plannedRule struct {
	login             int
	paths             []string
	ttl, staleIfError time.Duration
}

func (r plannedRule) mints() bool { return strings.HasPrefix(r.paths[0], "mint/") }

// The ways in which the simulation gets a token.
const (
	byJWT     = "jwt"
	byAppRole = "approle"
	fromFile  = "token"
	handed    = "handed"
)

type login struct {
	site   *site
	method string
	name   string // of its role and its file
	grant  model.Grant
	block  string
	since  time.Time // nothing that was read before this may be served
	token  string    // that was last handed over
}

// isAlive reports whether the login has a handed token that Vault will go on accepting.
func (l login) isAlive() bool { return l.site.TokenLiveAt(l.token, l.site.Now().Add(rounding)) }

// needsUser reports whether credd is right to wait for a new token or secret ID.
func (l login) needsUser(err error) bool { return l.method != byJWT && failure.Denial.Is(err) }

func newWorld(r *rig, seed int, total *tally) *world {
	w := &world{rig: r, seed: seed, rand: rand.New(rand.NewPCG(uint64(seed), 0)), tally: total, began: r.now()}
	w.givenUp = map[string]time.Time{}
	w.running, w.stopHolding = context.WithCancel(r.Context())
	for _, v := range []*model.Vault{r.Vault, r.addVault("b"), r.addVault("c")} {
		w.sites = append(w.sites, w.newSite(v))
	}
	w.plan = &plan{span: span{from: w.began}, rules: map[string]plannedRule{}}
	w.plans = []*plan{w.plan}
	for i := range w.plan.logins {
		w.plan.logins[i] = w.newLogin(i, w.sites[i])
	}
	for _, host := range hosts {
		w.plan.rules[host] = w.newRule()
		w.note("%s: %+v", host, w.plan.rules[host])
	}
	w.start(w.plan.config())
	if w.plan.logins[1].method == handed {
		w.giveCredentials(1)
	}
	return w
}

// change puts a changed copy of the plan in force. While apply runs, either may be.
func (w *world) change(apply func(*plan)) {
	next := &plan{span: span{from: w.now()}, logins: w.plan.logins, rules: maps.Clone(w.plan.rules)}
	apply(next)
	w.plan.until = w.now()
	w.plan, w.plans = next, append(w.plans, next)
}

func (w *world) newRule() plannedRule {
	first := w.rand.IntN(len(storedPaths))
	list := []string{storedPaths[first], storedPaths[(first+1)%len(storedPaths)]}
	return plannedRule{
		login:        w.rand.IntN(len(vaultNames)),
		paths:        pick(w.rand, list[:1], list, []string{mintPath}, []string{perHostPath}),
		ttl:          pick(w.rand, 2*time.Second, 30*time.Second, longestTTL),
		staleIfError: pick(w.rand, 0, time.Minute, time.Hour),
	}
}

func (w *world) newLogin(i int, s *site) login {
	g := grant(pick(w.rand, 2*time.Minute, 10*time.Minute, time.Hour), 0)
	g.MaxTTL = pick(w.rand, 0, g.TTL, 3*g.TTL)
	switch w.rand.IntN(8) {
	case 0:
		g.Batch = true
	case 1:
		g.NoDefaultPolicy = true
	case 2:
		g.Uses = 5 + w.rand.IntN(20)
	}
	g.TokenCIDR = pick(w.rand, "", officeNetwork)
	methods := []string{byJWT, byAppRole, fromFile, handed}
	if vaultNames[i] == "" {
		methods = methods[:3] // with no block, the default Vault would read the user's home
	}
	l := login{site: s, method: pick(w.rand, methods...), name: fmt.Sprint("login", len(w.notes)), grant: g, since: w.now()}
	w.note("%s: %q is %s, by %s: %+v", l.name, vaultNames[i], s.Name, l.method, g)
	switch l.method {
	case byJWT:
		s.SetJWTRole(l.name, g)
		l.block = fmt.Sprintf("auth \"jwt\" {\nrole = %q\njwt_file = %q\n}\n", l.name, w.writeCredential(l))
	case byAppRole:
		s.SetAppRole(l.name, model.AppRole{Grant: g, SecretIDUses: pick(w.rand, 0, 0, 1, 3)})
		l.block = fmt.Sprintf("auth \"approle\" {\nrole_id = %q\nsecret_id_file = %q\n}\n", l.name, w.writeCredential(l))
	case fromFile:
		l.block = fmt.Sprintf("auth \"token\" { file = %q }\n", w.writeCredential(l))
	case handed:
		// The same block at the same Vault is no new identity.
		if old := w.plan.logins[i]; old.site == s && old.method == handed {
			l.since, l.grant, l.token = old.since, old.grant, old.token
		}
	}
	return l
}

// writeCredential puts a new JWT, secret ID or token in a login's file.
func (w *world) writeCredential(l login) (file string) {
	switch l.method {
	case byJWT:
		return w.write(l.name, l.site.NewJWT(l.name, model.Forever))
	case byAppRole:
		return w.write(l.name, l.site.NewSecretID(l.name))
	}
	return w.write(l.name, l.site.newUsersToken(l.grant))
}

// giveCredentials does what the user or the platform does when a login has ended.
func (w *world) giveCredentials(i int) {
	l := w.plan.logins[i]
	w.note("new credentials for %s", l.name)
	if l.method != handed {
		w.writeCredential(l)
		return
	}
	w.change(func(p *plan) {
		if token := l.site.newUsersToken(l.grant); w.hand(vaultNames[i], token) == nil {
			p.logins[i].since, p.logins[i].token = p.from, token
		}
	})
}

func (p *plan) config() string {
	var text strings.Builder
	text.WriteString(defaultVault(p.logins[0].site.Vault) + p.logins[0].block)
	text.WriteString(namedVault(vaultNames[1], p.logins[1].site.Vault, p.logins[1].block))
	for _, host := range hosts {
		r := p.rules[host]
		fmt.Fprintf(&text, "rule %q {\npath = [\"%s\"]\nttl = %q\nstale_if_error = %q\n",
			host, strings.Join(r.paths, `", "`), r.ttl, r.staleIfError)
		if r.login > 0 {
			fmt.Fprintf(&text, "vault = %q\n", vaultNames[r.login])
		}
		if r.paths[0] == perHostPath {
			text.WriteString("params = { host = host }\n")
		}
		text.WriteString("}\n")
	}
	return text.String()
}

// awake returns the time between two readings of the clock that timers counted.
func (w *world) awake(from, until time.Time) time.Duration {
	d := until.Sub(from)
	for _, nap := range w.naps {
		if !nap.from.Before(from) && !nap.until.After(until) {
			d -= nap.until.Sub(nap.from)
		}
	}
	return d
}

// An event is a line of the history that a failure prints.
type event struct {
	at   time.Time
	text func() string
}

func (w *world) note(format string, args ...any) {
	w.notes = append(w.notes, event{w.now(), func() string { return fmt.Sprintf(format, args...) }})
}

func (w *world) history() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	events := slices.Clone(w.notes)
	for _, s := range w.sites {
		for _, c := range s.Calls("") {
			events = append(events, event{c.Sent, func() string {
				return fmt.Sprintf("    %s %v %s %s -> %s%s, after %v%s",
					s.Name, c, c.Token, c.Body, c.Made, c.Verdict, c.Ended.Sub(c.Sent), describeFault(c.Fault))
			}})
		}
	}
	for _, a := range w.answers {
		events = append(events, event{a.answered, func() string {
			first, _, _ := strings.Cut(a.String(), "\n")
			return fmt.Sprintf("  %s, after %v: %s", a.host, a.took(), first)
		}})
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	var text strings.Builder
	for _, e := range events {
		fmt.Fprintf(&text, "%10.3f %s\n", e.at.Sub(w.began).Seconds(), e.text())
	}
	return text.String()
}

// A tally counts, over all seeds, what was judged.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(kind string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[kind]++
}
