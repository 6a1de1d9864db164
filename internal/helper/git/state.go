package git

import (
	"strconv"
	"strings"
)

// statePrefix tells our state from that of other helpers, which we also get.
const statePrefix = "credd:"

// A state describes one of our answers. git sends it back with the store or erase
// of that answer, and with its next get.
type state struct {
	form   form
	caller string // its id

	// answers counts those in a row that had continue=1, after each of which git asks
	// again if the host does not accept it. The next three are set only above 0.
	answers      int
	valueID      string
	username     string // of the request, not of the answer
	hadChallenge bool
}

// mostAnswers is how many answers in a row may continue. Before a large push, git
// would go on asking for ever.
const mostAnswers = 2

func (s state) isSet() bool { return s.form != "" }

func (s state) continued() bool { return s.answers > 0 }

// nextState returns the state for an answer to q. The value has an id if Vault may
// have something newer.
func (q query) nextState(f form, valueID string, from caller) state {
	// A second try is worth it once: for a newer value, or if git has not yet said
	// which form the host takes.
	worthAnother := !q.state.continued() && (valueID != "" || !q.challenges.any)
	// git-lfs keeps an answer that has continue=1, and never gives it up.
	if !worthAnother || !from.isTransport {
		return state{form: f, caller: from.id}
	}
	return q.continuing(f, valueID, 1)
}

// continuing returns the state for an answer to q that has continue=1.
func (q query) continuing(f form, valueID string, answers int) state {
	return state{
		form:         f,
		answers:      answers,
		valueID:      valueID,
		username:     q.request.Offered.Username,
		hadChallenge: q.challenges.any,
	}
}

// lines returns the values for state[].
func (s state) lines() []string {
	lines := []string{statePrefix + "form=" + string(s.form), statePrefix + "caller=" + s.caller}
	if s.continued() {
		lines = append(lines,
			statePrefix+"answers="+strconv.Itoa(s.answers),
			statePrefix+"value="+s.valueID,
			statePrefix+"username="+s.username,
			statePrefix+"challenged="+strconv.FormatBool(s.hadChallenge))
	}
	return lines
}

// set takes in one of the values that lines returned, and ignores any other.
func (s *state) set(line string) {
	key, value, _ := strings.Cut(line, "=")
	switch key {
	case statePrefix + "form":
		s.form = form(value)
	case statePrefix + "caller":
		s.caller = value
	case statePrefix + "answers":
		s.answers, _ = strconv.Atoi(value)
	case statePrefix + "value":
		s.valueID = value
	case statePrefix + "username":
		s.username = value
	case statePrefix + "challenged":
		s.hadChallenge = value == "true"
	}
}
