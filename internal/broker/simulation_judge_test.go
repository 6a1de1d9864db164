package broker_test

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"credd/internal/cache"
	"credd/internal/failure"
	"credd/test/model"
)

// Vault tells a life in whole seconds, and may round up.
const rounding = time.Second

// How long credd remembers a refusal.
const verdictLife = 5 * time.Second

// A record is all that one Vault saw and made.
type record struct {
	*site
	calls  []model.Call
	leases []model.Lease
}

// judge holds the run to credd's promises.
func (w *world) judge(healed bool) {
	records := map[*site]record{}
	unrevoked := 0
	for _, s := range w.sites {
		r := record{s, s.Calls(""), s.Leases()}
		records[s] = r
		w.judgeCalls(r)
		w.judgeHolds(r)
		unrevoked += w.countUnrevoked(r)
	}
	if unrevoked > w.reported {
		w.Errorf("%d leases are alive, and credd reported %d", unrevoked, w.reported)
	}
	if took := w.stopping.until.Sub(w.stopping.from); took > 3*time.Second || healed && took > time.Second {
		w.Errorf("shutdown took %v", took)
	}
	for _, a := range w.answers {
		if err := w.judgeAnswer(records, a); err != nil {
			w.Errorf("%s at %.3f: %v: %v", a.host, a.answered.Sub(w.began).Seconds(), a, err)
		}
	}
}

// judgeAnswer accepts an answer that is right under any config that was in force
// while it was asked for.
func (w *world) judgeAnswer(records map[*site]record, a hostAnswer) error {
	if took := w.awake(a.asked, a.answered); took > callTime {
		return fmt.Errorf("it took %v", took)
	}
	if a.err != nil {
		w.tally.add("failed")
		if strings.Contains(failure.From(a.err).Hint, "could lock the role") {
			return judgeSparing(records, a)
		}
		return nil
	}
	var faults []error
	for _, p := range w.plans {
		if !p.touches(a.asked, a.answered) {
			continue
		}
		r, hasRule := p.rules[a.host]
		if !hasRule {
			if a.password == "" {
				return nil
			}
			faults = append(faults, errors.New("the config is empty"))
			continue
		}
		l := p.logins[r.login]
		t := trial{world: w, record: records[l.site], hostAnswer: a, rule: r, since: l.since}
		err := t.judge()
		if err == nil {
			return nil
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

// judgeSparing lets credd stop logging in only after it has lost the replies to
// three secret IDs of one role, with no token from that role in between.
func judgeSparing(records map[*site]record, a hostAnswer) error {
	for _, r := range records {
		lost := map[string]int{}
		for _, c := range r.calls {
			role := roleOf.FindString(c.Body)
			switch {
			case !hasSecretID(c) || c.Sent.After(a.answered):
			case !c.Heard():
				if lost[role]++; lost[role] == 3 {
					return nil
				}
			case c.Status == http.StatusOK:
				lost[role] = 0
			}
		}
	}
	return errors.New("it spares a role that is in no danger")
}

var roleOf = regexp.MustCompile(`"role_id":"[^"]*"`)

// A trial is one answer under one rule.
type trial struct {
	world *world
	record
	hostAnswer
	rule  plannedRule
	since time.Time
}

// heard returns the last call of this identity's that passes a test, and whose
// reply had reached credd by the time of the answer.
func (t trial) heard(test func(model.Call) bool) (last model.Call, found bool) {
	for _, c := range t.calls {
		if c.Heard() && !c.Sent.Before(t.since) && !c.Ended.After(t.answered) && test(c) &&
			(!found || c.Ended.After(last.Ended)) {
			last, found = c, true
		}
	}
	return last, found
}

// recent reports whether a reply is young enough to answer from. A request that
// waited may have joined a series of calls that had already begun.
func (t trial) recent(c model.Call, limit time.Duration) bool {
	waited := t.took() > 0 || t.Origin == cache.Fetched
	return t.asked.Sub(c.Ended) <= limit || waited && t.world.awake(c.Ended, t.asked) <= callTime
}

// refusedAfter reports whether credd had taken in a refusal that came after a
// call. It has a moment to find out what the refusal meant.
func (t trial) refusedAfter(last model.Call, isRefusal func(model.Call) bool) bool {
	_, found := t.heard(func(c model.Call) bool {
		// What a call learns is not kept if the cache was flushed under it.
		flushed := slices.ContainsFunc(t.world.flushes, func(at time.Time) bool {
			return !at.After(c.Ended) && t.world.awake(at, c.Ended) <= callTime
		})
		return isRefusal(c) && c.Sent.After(last.Ended) && !flushed && t.world.awake(c.Ended, t.asked) > t.grace(c)
	})
	return found
}

// grace is how long the calls that follow a refusal may take.
func (t trial) grace(refusal model.Call) time.Duration {
	if t.troubleBetween(refusal.Sent.Add(-callTime), refusal.Ended.Add(callTime)) {
		return callTime
	}
	return 50 * latency
}

func (t trial) troubleBetween(from, until time.Time) bool {
	return slices.ContainsFunc(t.calls, func(c model.Call) bool {
		return troubled(c) && span{c.Sent, c.Ended}.touches(from, until)
	})
}

func (t trial) judge() error {
	made, found := t.heard(func(c model.Call) bool { return c.Made == t.password })
	path := strings.Replace(made.Path, "secret/data/", "secret/", 1)
	switch {
	case t.password == "" || !found:
		return errors.New("it is not from this Vault and this identity")
	case !slices.Contains(t.rule.paths, path), path == perHostPath && !strings.Contains(made.Body, t.host):
		return errors.New("it is another rule's")
	}
	if t.Origin == cache.Stale {
		t.world.tally.add("stale")
		// An outage is remembered through a back-off.
		if t.took() < callTime && !slices.ContainsFunc(t.calls, func(c model.Call) bool {
			late := troubled(c) || c.Ended.Sub(c.Sent) > time.Second // as after a nap
			return late && !c.Sent.After(t.answered) && t.world.awake(c.Ended, t.asked) < 10*time.Second+callTime
		}) {
			return errors.New("it is stale, and Vault was well")
		}
	}
	if t.rule.mints() {
		return t.judgeMinted(made)
	}
	return t.judgeStored(made, path)
}

func (t trial) judgeStored(read model.Call, path string) error {
	t.world.tally.add("stored")
	limit := t.rule.ttl
	if t.Origin == cache.Stale {
		limit += t.rule.staleIfError
	}
	if !t.recent(read, limit) {
		return fmt.Errorf("it was read %v earlier", t.asked.Sub(read.Ended))
	}
	if t.refusedAfter(read, func(c model.Call) bool {
		return (c.Path == path || c.Path == versioned(path)) && (c.Verdict == model.Denied || c.Verdict == model.Absent)
	}) {
		return errors.New("since it was read, Vault has refused it")
	}
	if first := t.rule.paths[0]; path != first {
		t.world.tally.add("second path")
		if !slices.ContainsFunc(t.calls, func(c model.Call) bool {
			absent := c.Verdict == model.Absent || lied(c) && c.Status == http.StatusNotFound
			return absent && (strings.HasSuffix(c.Path, first) || c.Path == versioned(first) || c.Path == lookUpSelf) &&
				!c.Ended.After(t.answered) && t.recent(c, max(t.rule.ttl, verdictLife)+t.rule.staleIfError)
		}) {
			return errors.New("it is the second path's, and Vault did not say that the first is absent")
		}
	}
	return nil
}

func (t trial) judgeMinted(mint model.Call) error {
	t.world.tally.add("minted")
	l := t.leases[slices.IndexFunc(t.leases, func(l model.Lease) bool { return l.Secret == t.password })]
	about := func(c model.Call) bool { return strings.Contains(c.Body, `"`+l.ID+`"`) }
	checksPolicy := func(c model.Call) bool {
		return c.Path == "sys/capabilities-self" && c.Status == http.StatusOK && strings.Contains(c.Body, l.Path)
	}
	deniedAt := func(c model.Call) bool { return t.denied[l.Path].throughout(c.Sent, c.Ended) }
	alive, _ := t.heard(func(c model.Call) bool { return c.Made == l.Secret || about(c) && c.Status == http.StatusOK })
	allowed, _ := t.heard(func(c model.Call) bool { return c.Made == l.Secret || checksPolicy(c) && !deniedAt(c) })

	switch {
	case t.Origin != cache.Stale && !t.recent(alive, t.rule.ttl):
		return errors.New("its lease was not checked within ttl")
	case t.Origin != cache.Stale && !t.recent(allowed, t.rule.ttl):
		return errors.New("policy was not checked within ttl")
	case t.refusedAfter(alive, func(c model.Call) bool {
		return about(c) && c.Verdict == model.Absent || c.Token == l.Token && c.Verdict == model.DeadToken && !t.OpenBao
	}):
		return errors.New("credd had been told that it is dead")
	case l.Path == mintPath && t.refusedAfter(allowed, func(c model.Call) bool { return checksPolicy(c) && deniedAt(c) }):
		return errors.New("credd had been told that it is denied")
	case t.Credential.Expires.IsZero() || !t.Credential.Expires.After(t.answered):
		return errors.New("it has no end, or is past it")
	}

	// It must live for as long as the caller was told, unless someone else ends it.
	_, endKnown := t.heard(func(c model.Call) bool {
		return !c.Ended.After(mint.Sent) && (c.Made == l.Token || c.Token == l.Token && c.Path == lookUpSelf && c.Status == http.StatusOK)
	})
	closed := slices.ContainsFunc(t.world.closings, func(at time.Time) bool {
		return !at.After(l.Revoked) && t.world.awake(at, l.Revoked) <= callTime
	})
	if t.operatorRevoked[l.ID] || t.operatorRevoked[l.Token] || closed || !endKnown {
		return nil
	}
	if !l.LiveAt(t.Credential.Expires.Add(-rounding)) {
		return fmt.Errorf("it was promised until %.3f, but ended at %.3f, revoked: %t",
			t.Credential.Expires.Sub(t.world.began).Seconds(), l.Ends.Sub(t.world.began).Seconds(), !l.Revoked.IsZero())
	}
	return nil
}

// Every token, JWT and secret ID starts with the name of its Vault.
var credentialOf = regexp.MustCompile(`\b([abc])-(token|jwt|secret-id)-`)

func hasSecretID(c model.Call) bool {
	return c.Path == appRoleLogin && strings.Contains(c.Body, "secret_id")
}

func (w *world) judgeCalls(r record) {
	wrongLogins := map[string]int{}
	for _, c := range r.calls {
		foreign := c.Token != "" && !strings.HasPrefix(c.Token, r.Name)
		if proof := credentialOf.FindStringSubmatch(c.Body); proof != nil && strings.HasSuffix(c.Path, "/login") {
			foreign = foreign || proof[1] != r.Name
		}
		switch {
		case foreign:
			w.Errorf("%s was sent another Vault's credential in %v", r.Name, c)
		case c.Path == revokeSelf && r.usersTokens[c.Token]:
			w.Errorf("credd revoked the user's token %s", c.Token)
		case c.Sent.After(w.stopping.until.Add(callTime)):
			w.Errorf("%v came after the shutdown", c)
		case hasSecretID(c) && c.Heard() && c.Status == http.StatusForbidden:
			w.Errorf("credd locked the role: %s", c.Body)
		case hasSecretID(c) && c.Heard() && c.Status == http.StatusBadRequest:
			wrongLogins[c.Body]++
			if wrongLogins[c.Body] > 1 {
				w.Errorf("a secret ID that Vault had refused was sent again: %s", c.Body)
			}
		}
	}

	// With no request, only upkeep calls Vault, and a failure spaces that out.
	// A lease that is held is checked once in each ttl, which may be 2 s.
	const callsPerRequest = 12
	callsPerMinute := 120 + 250*w.holds
	from := 0
	for i, c := range r.calls {
		for w.awake(r.calls[from].Sent, c.Sent) > time.Minute {
			from++
		}
		calls := i - from + 1
		if calls <= callsPerMinute {
			continue
		}
		requests := 0
		for _, a := range w.answers {
			if (span{a.asked, a.answered}).touches(r.calls[from].Sent, c.Sent) {
				requests++
			}
		}
		if calls > callsPerMinute+callsPerRequest*requests {
			w.Errorf("%d calls to %s in the minute before %.3f, for %d requests",
				calls, r.Name, c.Sent.Sub(w.began).Seconds(), requests)
			return
		}
	}
}

// judgeHolds checks that no holder was told of the end of a lease that lived on.
func (w *world) judgeHolds(r record) {
	for _, l := range r.leases {
		if at, told := w.givenUp[l.Secret]; told && l.LiveAt(at.Add(rounding)) && !r.seemedRevoked(l) {
			w.Errorf("%s was written off at %.3f, while it was alive", l.ID, at.Sub(w.began).Seconds())
		}
	}
}

// countUnrevoked counts the leases that outlived the shutdown.
func (w *world) countUnrevoked(r record) (count int) {
	for _, l := range r.leases {
		switch {
		case l.LiveAt(w.now()) && !r.seemedRevoked(l):
			count++
		case !l.Revoked.Before(w.stopping.from):
			w.tally.add("revoked")
		}
	}
	return count
}

// seemedRevoked reports whether something other than Vault answered a lease's
// revocation with success, which credd cannot tell from Vault's own word.
func (r record) seemedRevoked(l model.Lease) bool {
	return slices.ContainsFunc(r.calls, func(c model.Call) bool {
		return c.Token == l.Token && c.Fault.Status == http.StatusNoContent &&
			(c.Path == revokeSelf || c.Path == "sys/leases/revoke/"+l.ID)
	})
}
