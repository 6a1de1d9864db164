package git

import (
	"cmp"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// mostAncestors leaves room for the shells and scripts that a config may put
// between git and the helper.
const mostAncestors = 10

// A caller is the long-running program behind a request. Nothing in the request
// tells git's own transport from git-lfs, so it is found among the helper's
// ancestors. The zero caller is one that ran the helper without git.
type caller struct {
	id, program string
	// isTransport is true of git-remote-http, as opposed to a program that runs
	// `git credential fill`.
	isTransport bool
	pid         int
	// otherFolder is where a program other than git-lfs works, if it ran `git credential
	// fill` somewhere else. Go does, and then approves the login in its own folder.
	otherFolder string
}

// A process is what the system says of one. Its name may be cut to 15 bytes.
type process struct {
	pid, parent int
	name        string
	started     string // tells it from a later process with the same pid
}

func findCaller(q query) caller {
	// Each ancestor costs about 50 µs, so none is read where nothing points to git,
	// which sets this variable for all that it runs.
	if !q.takesState && os.Getenv("GIT_EXEC_PATH") == "" {
		return caller{}
	}
	found := caller{id: idWithoutAncestors(q)}
	passedGit := false
	for p := range ancestors(os.Getppid()) {
		switch {
		case p.name == "git-lfs":
			return p.asCaller()
		case found.pid != 0:
			// That may be a script between git-lfs and git, which is new for each request.
		case strings.HasPrefix(p.name, "git-remote-http"):
			found = p.asCaller()
			found.program, found.isTransport = "git", true
			return found
		case p.isGit("credential"): // twice over, where a script named git wraps git
			passedGit = true
		case passedGit:
			found = p.asCaller()
			if folder := workingFolder(p.pid); folder != workingFolder(os.Getpid()) {
				found.otherFolder = folder
			}
		}
	}
	return found
}

// idWithoutAncestors tells callers apart where there is no /proc. One that takes
// state brings back the id from our first answer. Others share their job's.
func idWithoutAncestors(q query) string {
	if q.takesState {
		return cmp.Or(q.state.caller, strconv.FormatInt(time.Now().UnixNano(), 10))
	}
	return "group " + strconv.Itoa(syscall.Getpgrp())
}

func (p process) asCaller() caller {
	return caller{id: strconv.Itoa(p.pid) + "@" + p.started, program: p.name, pid: p.pid}
}

// name is what a message calls the caller.
func (c caller) name() string {
	if c.isTransport {
		return "this git"
	}
	return "the program that asks"
}

// isPushing reports whether the caller works for `git push`.
func (c caller) isPushing() bool {
	for p := range ancestors(c.pid) {
		if p.isGit("push") {
			return true
		}
	}
	return false
}

func (p process) isGit(command string) bool {
	return p.name == "git" && slices.Contains(arguments(p.pid), command)
}

// ancestors yields the process with this pid, then its parent, and so on.
func ancestors(pid int) iter.Seq[process] {
	return func(yield func(process) bool) {
		for range mostAncestors {
			p, found := readProcess(pid)
			if !found || !yield(p) {
				return
			}
			pid = p.parent
		}
	}
}
