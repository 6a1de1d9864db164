package gitconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"credd/internal/failure"
)

// Outside is a folder outside any repository, where only the user's own config
// applies, as it does to a clone.
const Outside = "/"

// ErrNoGit means that git is not on PATH.
var ErrNoGit = errors.New("git is not installed")

// Read returns the config that git has in a folder and an environment. An empty
// dir is the working folder.
func Read(dir string, env []string) (Config, error) {
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		// GIT_CONFIG names a file for `git config` alone, and the rest of git ignores it.
		return strings.HasPrefix(variable, "GIT_CONFIG=") || dir == Outside && strings.HasPrefix(variable, "GIT_DIR=")
	})
	return git{dir: dir, env: env}.list()
}

// ReadFile returns the settings of one file and of those that it includes. A file
// that is missing has none, as when git is told to include it.
func ReadFile(path string, env []string) (Config, error) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return git{dir: Outside, env: env}.list("--includes", "--file", path)
}

// A SyntaxError is a line that git cannot parse.
type SyntaxError struct{ Line int }

func (e *SyntaxError) Error() string { return fmt.Sprintf("git cannot parse line %d", e.Line) }

// Parse returns the settings in a text that may be a stranger's, and so follows no
// include. They have no file. Its error is a [*SyntaxError] if git names a line.
func Parse(text []byte) (Config, error) {
	input, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	go func() {
		_, _ = feed.Write(text) // git stops reading at a bad line
		feed.Close()
	}()
	env := []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + os.DevNull, "LC_ALL=C"}
	return git{dir: Outside, env: env, input: input}.list("--no-includes", "--file", "-")
}

// Version returns what `git version` prints, or "" if that fails.
func Version(env []string) string {
	printed, err := git{env: env}.run("version")
	if err != nil {
		return ""
	}
	return strings.TrimSpace(printed)
}

// git is a way to run that program. It does without os/exec, which would slow
// every start of the helper.
type git struct {
	dir string
	env []string
	// input is a text to parse. With one, git's complaints follow its output.
	input *os.File
}

var (
	errFailed = errors.New("git failed")
	errUsage  = fmt.Errorf("%w: it lacks an option", errFailed)
)

func (g git) list(options ...string) (Config, error) {
	args := append([]string{"config", "--list", "--null", "--show-origin"}, options...)
	listing, err := g.run(append(args, "--show-scope")...)
	if errors.Is(err, errUsage) {
		return g.listWithoutScopes(args)
	}
	if err != nil {
		return nil, explain(err, listing)
	}
	var config Config
	for fields := strings.Split(listing, "\x00"); len(fields) > 3; fields = fields[3:] {
		config = append(config, parseSetting(fields[0], fields[1], fields[2]))
	}
	return config, nil
}

// listWithoutScopes is for git before 2.26, where a setting's scope shows only in its origin.
func (g git) listWithoutScopes(args []string) (Config, error) {
	listing, err := g.run(args...)
	if err != nil {
		return nil, explain(err, listing)
	}
	var config Config
	for fields := strings.Split(listing, "\x00"); len(fields) > 2; fields = fields[2:] {
		s := parseSetting(string(Global), fields[0], fields[1])
		switch {
		case s.File == "":
			s.Scope = Command
		case !filepath.IsAbs(s.File), strings.Contains(s.File, "/.git/"):
			s.Scope = Local
		}
		s.literal = true
		config = append(config, s)
	}
	return config, nil
}

// explain words git's failure to list its config, given what it printed.
func explain(err error, printed string) error {
	if !errors.Is(err, errFailed) {
		return err
	}
	var bad SyntaxError
	_, line, _ := strings.Cut(printed, "fatal: bad config line ")
	if _, err := fmt.Sscan(line, &bad.Line); err == nil {
		return &bad
	}
	return failure.Fault.Failf("git cannot list its config").
		WithHint("`git config --list --show-origin >/dev/null` says why")
}

func parseSetting(scope, origin, entry string) Setting {
	s := Setting{Scope: Scope(scope)}
	if file, isFile := strings.CutPrefix(origin, "file:"); isFile {
		s.File = file
	}
	var key string
	key, s.Value, s.HasValue = strings.Cut(entry, "\n")
	dot := strings.LastIndexByte(key, '.')
	s.Name = key[dot+1:]
	s.Section, s.Subsection, _ = strings.Cut(key[:max(dot, 0)], ".")
	return s
}

// run returns what git prints, even with errFailed.
func (g git) run(args ...string) (string, error) {
	program := g.find()
	if program == "" {
		return "", ErrNoGit
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer null.Close()
	printed, out, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer printed.Close()

	files := []uintptr{null.Fd(), out.Fd(), null.Fd()}
	if g.input != nil {
		files = []uintptr{g.input.Fd(), out.Fd(), out.Fd()}
	}
	pid, err := syscall.ForkExec(program, append([]string{"git"}, args...),
		&syscall.ProcAttr{Dir: g.dir, Env: g.env, Files: files})
	out.Close()
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w", program, err)
	}
	text, err := io.ReadAll(printed)
	return string(text), cmp.Or(wait(pid), err)
}

// find returns the first git on PATH, at the front of which a git that runs a helper
// puts its own folder. A relative folder is skipped, since it may be in a stranger's
// repository.
func (g git) find() string {
	var path string
	for _, variable := range g.env {
		if value, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		program := filepath.Join(dir, "git")
		if filepath.IsAbs(program) && unix.Access(program, unix.X_OK) == nil {
			return program
		}
	}
	return ""
}

func wait(pid int) error {
	const usageCode = 129
	var status syscall.WaitStatus
	for {
		switch _, err := syscall.Wait4(pid, &status, 0, nil); {
		case err == syscall.EINTR:
		case err == nil && status == 0:
			return nil
		case status.ExitStatus() == usageCode:
			return errUsage
		default:
			return errFailed
		}
	}
}
