package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Result is what a finished command left. Printing it hides secrets.
type Result struct {
	Command        string
	Stdout, Stderr string
	Code           int // -1 if a signal ended it
}

func (r Result) String() string {
	return Redact(fmt.Sprintf("`%s` exited with %d\nstdout: %s\nstderr: %s", r.Command, r.Code, r.Stdout, r.Stderr))
}

// Line returns stdout without the space around it.
func (r Result) Line() string { return strings.TrimSpace(r.Stdout) }

// Must fails t unless the command succeeded.
func (r Result) Must(t T) Result {
	t.Helper()
	if r.Code != 0 {
		Fatalf(t, "%v", r)
	}
	return r
}

// Process is a running or finished command.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Run runs cmd to its end, capturing its output. Most tests want [User.Run].
func Run(t T, cmd *exec.Cmd) Result {
	t.Helper()
	return run(t, cmd, Patience)
}

func run(t T, cmd *exec.Cmd, limit time.Duration) Result {
	t.Helper()
	return spawn(t, cmd).wait(t, limit)
}

// Start runs cmd in the background until t ends, and shows the end of its
// output if t failed. Most tests want [User.Start].
func Start(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := spawn(t, cmd)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("output of %s:\n%s", p.name(), p.tail())
		}
	})
	return p
}

func spawn(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.WaitDelay = 2 * time.Second // An orphan may hold the pipes open.
	dieWithParent(cmd)

	leftovers.Lock()
	err := cmd.Start()
	if err == nil {
		leftovers.processes = append(slices.DeleteFunc(leftovers.processes, (*Process).Exited), p)
	}
	leftovers.Unlock()
	check(t, err)

	go func() {
		_ = cmd.Wait() // ProcessState has the outcome.
		close(p.done)
	}()
	return p
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Log returns all that the process has printed so far: stdout, then stderr.
func (p *Process) Log() string { return p.stdout.String() + p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends sig to the process, which must be running.
func (p *Process) Signal(t T, sig os.Signal) {
	t.Helper()
	check(t, p.cmd.Process.Signal(sig))
}

// Wait waits for the process to end by itself.
func (p *Process) Wait(t T) Result {
	t.Helper()
	return p.wait(t, Patience)
}

// Stop sends SIGTERM and waits for the process to end.
func (p *Process) Stop(t T) Result {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	return p.Wait(t)
}

// Kill ends the process with SIGKILL, unless it has ended already.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Fails only when there is nothing to kill.
	<-p.done
}

// Await polls until ready returns true, and fails at once if the process ends.
func (p *Process) Await(t T, ready func() bool) {
	t.Helper()
	Eventually(t, p.name()+" to be ready", func() bool {
		if p.Exited() {
			Fatalf(t, "%s ended before it was ready:\n%s", p.name(), p.tail())
		}
		return ready()
	})
}

func (p *Process) wait(t T, limit time.Duration) Result {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(limit):
		p.Kill()
		Fatalf(t, "still running after %v: %v", limit, p.result())
	}
	return p.result()
}

func (p *Process) result() Result {
	return Result{
		Command: strings.Join(append([]string{p.name()}, p.cmd.Args[1:]...), " "),
		Stdout:  p.stdout.String(),
		Stderr:  p.stderr.String(),
		Code:    p.cmd.ProcessState.ExitCode(),
	}
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func (p *Process) tail() string {
	lines := strings.SplitAfter(Redact(p.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "")
}

// output is a buffer that can be read while a process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// command returns a command that has an environment built from nothing, with
// dir as its home and working folder. Most are servers in Go that live for a
// minute, so they collect less garbage.
func command(dir, path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = dir
	cmd.Env = append([]string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + systemPath, "GOGC=300"}, gitEnv...)
	return cmd
}

const systemPath = "/usr/bin:/bin"

// gitEnv lets git commit without a config file, and keeps it from prompting.
var gitEnv = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
	"GIT_AUTHOR_NAME=lab", "GIT_AUTHOR_EMAIL=lab@example.test",
	"GIT_COMMITTER_NAME=lab", "GIT_COMMITTER_EMAIL=lab@example.test",
}
