package broker_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"credd/internal/failure"
)

// tryAs asks for r.test as a caller, and tells of a refusal after a while. It reports
// whether the caller was stopped instead.
func (r *rig) tryAs(caller string, refusedAfter time.Duration) (stopped bool) {
	r.Helper()
	ask := request("r.test")
	ask.Caller = caller
	a := r.ask(ask)
	if a.err != nil && failure.From(a.err).Final {
		return true
	}
	r.must(a.err)
	time.Sleep(refusedAfter)
	ask.Offered = a.Credential
	r.broker.Erase(ask)
	return false
}

func TestACallerThatLoopsIsStoppedAfterThreeRefusals(t *testing.T) {
	type loop struct {
		each     time.Duration
		newValue bool
	}
	simulateEach(t, map[string]loop{
		"at once":               {},
		"after a long upload":   {each: 5 * time.Minute},
		"of a new value always": {newValue: true},
	}, func(r *rig, l loop) {
		r.start(r.givenToken(grant(0, 0)), r.stored("r"))
		for try := range 4 {
			if l.newValue {
				r.put("secret/r", strconv.Itoa(try))
			}
			if stopped := r.tryAs("lfs", l.each); stopped != (try == 3) {
				r.Fatalf("after %d refusals, stopped is %t", try, stopped)
			}
		}
		if r.tryAs("another", 0) || !r.tryAs("lfs", 0) {
			r.Error("want only the caller that loops to be stopped")
		}
		time.Sleep(time.Minute)
		if r.tryAs("lfs", 0) {
			r.Error("a caller that has waited may not try again")
		}
	})
}

func TestRefusalsOfRequestsInFlightDoNotHideARotation(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.givenToken(grant(0, 0)), r.stored("r"))
		ask := request("r.test")
		ask.Caller = "lfs"
		refused := ask
		refused.Offered = r.ask(ask).Credential
		r.put("secret/r", "rotated")
		for range 2 { // before the new value is read, and after
			for range 8 {
				r.broker.Erase(refused)
			}
			if a := r.ask(ask); a.password != "rotated" {
				r.Fatal(a)
			}
		}
	})
}

func TestRefusalsAtOtherRepositoriesDoNotStopAProgram(t *testing.T) {
	type program struct{ name, url string }
	simulateEach(t, map[string]program{
		"one password":     {"git-lfs", "r.test/N"},
		"a token for each": {"git-lfs", "repos.test/N"},
		"no path is sent":  {"go", "r.test"},
	}, func(r *rig, p program) {
		r.start(r.givenToken(grant(0, 0)), r.stored("r"), perRepository)
		for repository := range 5 {
			ask := request(strings.ReplaceAll(p.url, "N", strconv.Itoa(repository)))
			ask.Caller, ask.Program = "one", p.name
			a := r.ask(ask)
			if a.password == "" {
				r.Fatalf("after %d refusals elsewhere: %v", repository, a)
			}
			ask.Offered = a.Credential
			r.broker.Erase(ask)
		}
	})
}
