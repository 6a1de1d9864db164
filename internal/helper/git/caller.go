package git

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"credd/internal/socket/process"
)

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
	// outerGit is the outermost git that runs helpers for this request, and wrapper is the
	// process that it started. Both are 0 if that is the helper itself.
	outerGit, wrapper int
}

func findCaller(q query) caller {
	// Each ancestor costs about 50 µs, so none is read where nothing points to git,
	// which sets this variable for all that it runs.
	if !q.takesState && os.Getenv("GIT_EXEC_PATH") == "" {
		return caller{}
	}
	found := caller{id: idWithoutAncestors(q)}
	passedGit, child := false, 0
	for p := range process.Ancestors(os.Getppid()) {
		isTransport, isFill := strings.HasPrefix(p.Name, "git-remote-http"), isGit(p, "credential")
		if (isTransport || isFill) && child != 0 {
			found.outerGit, found.wrapper = p.PID, child
		}
		child = p.PID
		switch {
		case p.Name == "git-lfs":
			found.take(p)
			found.otherFolder = ""
			return found
		case isTransport && found.pid == 0:
			found.take(p)
			found.program, found.isTransport = "git", true
			return found
		case found.pid != 0:
			// That may be a script between git-lfs and git, which is new for each request.
		case isFill: // twice over, where a script named git wraps git
			passedGit = true
		case passedGit:
			found.take(p)
			if folder := process.WorkingFolder(p.PID); folder != process.WorkingFolder(os.Getpid()) {
				found.otherFolder = folder
			}
		}
	}
	return found
}

// outerPlace returns the folder and the environment in which the outermost git reads its
// config, if a wrapper has changed either on the way to the helper.
func (c caller) outerPlace() (folder string, env []string, differs bool) {
	if c.wrapper == 0 {
		return "", nil, false
	}
	folder, env = process.WorkingFolder(c.outerGit), process.Environment(c.wrapper)
	same := folder == process.WorkingFolder(os.Getpid()) && slices.Equal(configVariables(env), configVariables(os.Environ()))
	return folder, env, !same
}

// configVariables returns, in order, those that decide what git's config is.
func configVariables(env []string) []string {
	chosen := slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name != "HOME" && name != "XDG_CONFIG_HOME" && name != "GIT_DIR" && !strings.HasPrefix(name, "GIT_CONFIG_")
	})
	slices.Sort(chosen)
	return chosen
}

// idWithoutAncestors tells callers apart where there is no /proc. One that takes
// state brings back the id from our first answer. Others share their job's.
func idWithoutAncestors(q query) string {
	if q.takesState {
		return cmp.Or(q.state.caller, strconv.FormatInt(time.Now().UnixNano(), 10))
	}
	return "group " + strconv.Itoa(syscall.Getpgrp())
}

// take makes p the caller.
func (c *caller) take(p process.Process) {
	c.id, c.program, c.pid = strconv.Itoa(p.PID)+"@"+p.Started, p.Name, p.PID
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
	for p := range process.Ancestors(c.pid) {
		if isGit(p, "push") {
			return true
		}
	}
	return false
}

func isGit(p process.Process, command string) bool {
	return p.Name == "git" && slices.Contains(process.Arguments(p.PID), command)
}
