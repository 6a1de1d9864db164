package broker

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"credd/internal/cache"
	"credd/internal/clock"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/wire"
)

const (
	// A caller loops once a host has refused it this often, and never taken its
	// login in between.
	loopRefusals = 3
	// A caller that waits this long after a refusal may try again.
	loopGap = 30 * time.Second

	maxRefusals = 1000 // of each kind; the oldest go
)

// refusals are what git has said of values that hosts did not accept.
type refusals struct {
	now func() time.Time

	mu       sync.Mutex
	byHost   *simplelru.LRU[valueAtHost, refusal]
	byCaller *simplelru.LRU[callerAtRepository, *streak]
}

type valueAtHost struct{ id, host string }

type refusal struct {
	wire.RefusalReport
	key  cache.Key
	uids rule.UIDs // who may know of it
}

type callerAtRepository struct {
	uid uint32
	sum [sha256.Size]byte // of the caller and the address, which may be of any length
}

func callerOf(ask Ask) callerAtRepository {
	return callerAtRepository{ask.UID, sha256.Sum256([]byte(ask.Caller + "\n" + ask.Address.Host + "/" + ask.Address.Path))}
}

// A streak is the refusals that a caller has had since its last success.
type streak struct {
	id      string // of the value that was refused last
	repeats int    // how often that one was
	values  int    // how many were: an engine may mint a new one for each try
	last    time.Time
}

func (s *streak) add(id string, now time.Time) {
	if id != s.id {
		s.id, s.repeats, s.values = id, 0, s.values+1
	}
	s.repeats, s.last = s.repeats+1, now
}

func newRefusals(now func() time.Time) *refusals {
	r := &refusals{now: now}
	// NewLRU fails only for a size below 1.
	r.byHost, _ = simplelru.NewLRU[valueAtHost, refusal](maxRefusals, nil)
	r.byCaller, _ = simplelru.NewLRU[callerAtRepository, *streak](maxRefusals, nil)
	return r
}

// refuse acts on git's word that the host refused those of the rule's cached
// values that fit. The next request for one asks Vault again. It returns nil if none fits.
func (b *Broker) refuse(m match, fits func(cache.Snapshot, call) bool) (report *wire.RefusalReport) {
	if m.Rule == nil {
		return nil
	}
	for _, c := range m.calls() {
		if held, ok := m.cached(c); ok && fits(held, c) {
			report = &wire.RefusalReport{
				HostReport: wire.HostReport{Time: b.refusals.now(), Client: m.Client, Host: m.Host},
				Path:       held.Key.Path, Vault: m.Rule.Vault, Replace: b.current.Load().replaceCommand(m),
			}
			m.session.cache.Reject(held.Key, held.ID)
			b.refusals.add(m, held, *report)
		}
	}
	return report
}

// accept acts on git's word that the login which it offers has worked.
func (b *Broker) accept(m match) {
	if m.Rule == nil {
		return
	}
	for _, c := range m.calls() {
		if held, ok := m.cached(c); ok && b.refusals.has(m, held.ID) && m.holdsOffered(c, held.Reply.Data) {
			b.refusals.remove(m, held.ID)
		}
	}
}

func (r *refusals) add(m match, held cache.Snapshot, report wire.RefusalReport) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byHost.Add(valueAtHost{held.ID, m.Host}, refusal{report, held.Key, m.Rule.UIDs})
	if m.ask.Caller == "" {
		return
	}
	s, ok := r.byCaller.Get(callerOf(m.ask))
	if !ok {
		s = new(streak)
		r.byCaller.Add(callerOf(m.ask), s)
	}
	s.add(held.ID, report.Time)
}

func (r *refusals) has(m match, id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byHost.Contains(valueAtHost{id, m.Host}) || r.byCaller.Contains(callerOf(m.ask))
}

func (r *refusals) remove(m match, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byHost.Remove(valueAtHost{id, m.Host})
	r.byCaller.Remove(callerOf(m.ask))
}

// isLooping reports whether giving this value to the caller would only keep it
// asking, as git-lfs does for ever.
func (r *refusals) isLooping(ask Ask, id string) bool {
	// Without a path, the refusals of a program that goes through many repositories
	// look like a loop. git and git-lfs work in one, and an unnamed caller may be either.
	inOneRepository := ask.Address.Path != "" || slices.Contains([]string{"git", "git-lfs", ""}, ask.Program)
	if ask.Caller == "" || !inOneRepository {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s, ok := r.byCaller.Peek(callerOf(ask))
	if !ok || clock.Age(r.now(), s.last) > loopGap {
		return false
	}
	return s.values >= loopRefusals || s.id == id && s.repeats >= loopRefusals
}

func (s *snapshot) stillRefused(m match, answer Answer) error {
	cause := failure.Denial.
		Failf("the host keeps refusing the credential from %s, and Vault has no better one", answer.Path).
		WithHint("%s", wire.RefusalReport{Path: answer.Path, Replace: s.replaceCommand(m)}.Hint())
	cause.Final = true
	return m.locate(cause)
}

// standing returns the refusals, oldest first, that a caller may know of and
// whose value is still the one in use.
func (r *refusals) standing(s *snapshot, uid uint32) []wire.RefusalReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	reports := []wire.RefusalReport{}
	for _, at := range r.byHost.Keys() {
		refusal, _ := r.byHost.Peek(at)
		session := s.sessions[refusal.Vault]
		if session == nil || !refusal.uids.Has(uid) {
			continue
		}
		if held, ok := session.cache.Peek(refusal.key); ok && held.ID == at.id {
			reports = append(reports, refusal.RefusalReport)
		}
	}
	return reports
}
