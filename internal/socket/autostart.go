package socket

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"credd/internal/failure"
)

// maxStartOutput bounds what is read of a daemon's output while it starts.
const maxStartOutput = 1 << 20

var errDidNotStart = failure.Fault.Failf("the daemon did not start").
	WithHint("`credd validate` checks the config, which must not need VAULT_* variables; " +
		"`credd serve` shows any other cause")

// autostart starts the user's daemon and connects to it. Of helpers that
// arrive together, the one with the lock starts it and the rest wait.
func (p Path) autostart() (*Conn, error) {
	launch := ReadLaunch()
	if !launch.hasConfig() {
		return nil, p.notListening()
	}
	var (
		turn   *os.File
		daemon startingDaemon
	)
	defer func() { _, _ = turn.Close(), daemon.stderr.Close() }()
	// A daemon that is stopping holds the lock until it has finished.
	for end := time.Now().Add(StopTime); time.Now().Before(end); time.Sleep(pollInterval) {
		conn, err := p.Dial()
		if !errors.Is(err, ErrNoDaemon) {
			return conn, err
		}
		err = nil
		switch {
		case turn == nil:
			turn, err = p.lock(".start")
		case daemon.failed == nil:
			daemon, err = p.spawn(launch)
		}
		if err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, noDaemon{err}
		}
		select {
		case cause := <-daemon.failed:
			return nil, noDaemon{cause}
		default:
		}
	}
	return nil, noDaemon{errDidNotStart}
}

// CanStart reports whether Reach would start a daemon at p if there were none.
func (p Path) CanStart() bool { return p.Personal && ReadLaunch().hasConfig() }

// hasConfig says whether there is a config to start a daemon with.
func (l Launch) hasConfig() bool {
	_, err := os.Stat(UserConfig())
	return l.Config != "" || err == nil
}

// A startingDaemon is one that this process has started, and that does not answer yet.
type startingDaemon struct {
	stderr *os.File     // once this is closed, the daemon's log goes nowhere
	failed <-chan error // gives the cause if the daemon exits
}

// spawn starts the credd that is beside this binary, unless another holds the
// socket's lock.
func (p Path) spawn(launch Launch) (startingDaemon, error) {
	lock, err := p.lock(".lock")
	if err != nil {
		return startingDaemon{}, err
	}
	_ = lock.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return startingDaemon{}, err
	}
	defer writer.Close()
	process, err := launch.start(writer)
	if err != nil {
		_ = reader.Close()
		return startingDaemon{}, failure.Fault.Failf("cannot start the daemon: %v", err).
			WithHint("install credd beside its helpers")
	}
	failed := make(chan error, 1)
	go func() {
		output, _ := io.ReadAll(io.LimitReader(reader, maxStartOutput))
		_, _ = process.Wait()
		failed <- startError(string(output))
	}()
	return startingDaemon{reader, failed}, nil
}

func (l Launch) start(stderr *os.File) (*os.Process, error) {
	bin, err := BinDir()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	argv := []string{filepath.Join(bin, "credd"), "serve"}
	if l.Config != "" {
		argv = append(argv, "--config", l.Config)
	}
	var env []string
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if name, given := l.NameFor(name); given {
			env = append(env, name+"="+value)
		}
	}
	CloseInheritedOnExec()
	return os.StartProcess(argv[0], argv, &os.ProcAttr{
		Dir:   "/",
		Env:   env,
		Files: []*os.File{null, null, stderr},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
}

// startError returns the error with which a daemon ended, from all that it printed.
func startError(output string) error {
	_, described, ok := strings.Cut("\n"+output, "\ncredd: ")
	if !ok {
		return errDidNotStart
	}
	message, hint, ok := strings.Cut(strings.TrimSpace(described), "\nhint: ")
	if !ok {
		hint = errDidNotStart.Hint
	}
	return failure.Fault.Failf("%s: %s", errDidNotStart.Message, message).WithHint("%s", hint)
}

// CloseInheritedOnExec keeps our caller's pipes from a process that outlives this
// one, or whoever reads them would wait for it to end.
func CloseInheritedOnExec() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer dir.Close()
	// os.ReadDir would look at each entry, and on macOS that fails at a kqueue.
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		fd, err := strconv.Atoi(name)
		if err == nil && fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
}
