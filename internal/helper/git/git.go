// Package git speaks git's credential helper protocol.
//
// git takes a login in two forms. A username and password work with every git and
// every server, but git then hands them to its other helpers, and `store` writes
// them to disk. No helper keeps a ready-made Authorization header, but only git 2.46
// and later take one. So where another helper might get the password, this one gives
// the header or nothing.
//
// Each run is a new process. What the next run must know travels through git, in
// state[].
package git

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"credd/internal/failure"
	"credd/internal/gitconfig"
	"credd/internal/helper"
	"credd/internal/wire"
)

const usage = `Usage: git-credential-vault get|store|erase|capability

Gives git its credentials from credd. git runs it; "credd setup" tells git to.

Example:
  printf 'protocol=https\nhost=gitlab.example.com\n' | git-credential-vault get
`

// An invocation is one call of the helper, and the means by which it learns of the world.
type invocation struct {
	helper.Stdio
	ask        helper.Ask
	findCaller func(query) caller
	// These two run the git that ran this helper.
	gitConfig  func(dir string, env []string) (gitconfig.Config, error)
	gitVersion func() string
}

// Main runs the helper, and returns its exit code.
func Main(args []string, stdio helper.Stdio, ask helper.Ask) int {
	return invocation{
		Stdio: stdio, ask: ask, findCaller: findCaller,
		gitConfig:  gitconfig.Read,
		gitVersion: sync.OnceValue(func() string { return gitconfig.Version(os.Environ()) }),
	}.main(args)
}

func (r invocation) main(args []string) int {
	var op string
	if len(args) > 0 {
		op = args[len(args)-1] // arguments from git's config come first
	}
	var err error
	switch {
	case op == "get", op == "store", op == "erase":
		err = r.serve(wire.Op(op))
	case op == "capability":
		_, err = io.WriteString(r.Out, "version 0\ncapability authtype\ncapability state\n")
	case op == "", op == "help", op == "version", strings.HasPrefix(op, "-"):
		return r.Usage("git-credential-vault", usage, args)
	default: // git reserves other operations, and asks helpers to ignore them
	}
	if err == nil {
		return 0
	}
	if failure.From(err).Final {
		_, _ = io.WriteString(r.Out, "quit=1\n") // git ignores the exit code
	}
	return r.Fail(err)
}

func (r invocation) serve(op wire.Op) error {
	q, err := readQuery(r.In)
	if err != nil || !q.complete {
		return err
	}
	// An ephemeral login is not to be remembered. If it is our own, the daemon
	// still wants to hear that it worked.
	if op == wire.Store && q.ephemeral && !q.state.isSet() {
		return nil
	}
	from := r.findCaller(q)
	q.request.Op, q.request.Caller, q.request.Program = op, from.id, from.program
	if op == wire.Get {
		return r.get(q, from)
	}
	if op == wire.Erase && from.isTransport && !q.request.Offered.Password.IsSet() {
		r.explainRefusedPush(q, from)
	}
	resp, err := r.ask(q.request)
	// git's own transport gives up after an erase. Other callers may try again, and succeed.
	if resp.Notice != "" && from.isTransport {
		_, _ = io.WriteString(r.Err, resp.Notice+"\n")
	}
	return err
}

func (r invocation) get(q query, from caller) error {
	form := q.formForHost()
	if form != passwordForm {
		if q.takesHeader = r.takesHeader(q, from); !q.takesHeader {
			form = passwordForm
		}
	}
	if q.state.continued() {
		// git has since taken the username of our answer for the request's.
		q.request.Offered.Username, q.request.Offered.EmptyUsername = q.state.username, false
		// A login in a form that the host does not take was never tried.
		if form == passwordForm || form == q.state.form {
			q.request.Rejected = q.state.valueID
		}
	}
	resp, err := r.ask(q.request)
	if err != nil || !resp.Found {
		return err
	}
	if resp.Remembered {
		return q.rememberedReply(resp.Credential).writeTo(r.Out)
	}
	config, err := r.gitConfig("", os.Environ())
	// A program that runs helpers by itself may have no git beside it.
	if err != nil && (from != caller{} || !errors.Is(err, gitconfig.ErrNoGit)) {
		return err
	}
	if err := checkUsername(config, q.request, resp.Credential.Username); err != nil {
		return err
	}
	next := q.nextState(form, resp.ValueID, from)
	if helpers := r.helpersFor(config, q.request.Address, from); form == passwordForm && !helpers.onlyCredd() {
		q.takesHeader = r.takesHeader(q, from)
		if next, err = r.besideOthers(q, from, helpers, resp); err != nil {
			return err
		}
	}
	return q.reply(resp.Credential, next).writeTo(r.Out)
}

// besideOthers decides the answer for a host that takes a password, where credd is
// not known to be git's only helper.
func (r invocation) besideOthers(q query, from caller, helpers helpers, resp wire.Response) (state, error) {
	switch {
	case from.isTransport && q.headerHasWorked() && dropsHeader(r.gitVersion()):
		// git approves only once, so no helper hears of this password. The answer
		// continues, or git would hand it round to be erased if the host refused it.
		return q.continuing(passwordForm, resp.ValueID, mostAnswers), nil
	case !q.takesHeader && helpers.wrapCredd():
		return q.nextState(passwordForm, resp.ValueID, from), nil
	case !q.takesHeader:
		return state{}, helpers.refusal(resp, from.name()+" takes only a password")
	case q.challenges.digest && !q.challenges.basic:
		return state{}, helpers.refusal(resp, "the host takes only Digest, which needs a password")
	}
	// Only after an answer that continues does a git that drops the header ask again.
	isFirst, isSecond := q.state.answers == 0, q.state.answers == 1
	if from.isTransport && (isFirst || isSecond && from.isPushing() && dropsHeader(r.gitVersion())) {
		return q.continuing(basicHeader, resp.ValueID, q.state.answers+1), nil
	}
	return state{form: basicHeader, caller: from.id}, nil
}
