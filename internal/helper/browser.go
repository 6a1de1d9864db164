package helper

import (
	"os"
	"path/filepath"

	"credd/internal/socket"
)

// logIn is for a request that failed for want of a login in the browser. If someone
// is watching, it runs `credd login`, and reports whether that succeeded.
func logIn(path socket.Path, vault string) bool {
	terminal := attendedTerminal()
	if terminal == nil {
		return false
	}
	defer terminal.Close()
	return runLogin(path, vault, terminal)
}

// attendedTerminal is [ForegroundTerminal], unless git has been told that nobody is there.
func attendedTerminal() *os.File {
	prompt, set := os.LookupEnv("GIT_TERMINAL_PROMPT")
	if set && IsFalse(prompt) {
		return nil
	}
	return ForegroundTerminal()
}

// runLogin runs the credd that is beside this program. That talks to the
// terminal itself, since a helper's stdout is its answer and tofu hides its stderr.
func runLogin(path socket.Path, vault string, terminal *os.File) (succeeded bool) {
	bin, err := socket.BinDir()
	if err != nil {
		return false
	}
	credd := filepath.Join(bin, "credd")
	argv := []string{credd, "login", "--if-needed", "--vault=" + vault}
	if !path.Personal { // It finds a personal socket by itself, and then checks whose that is.
		argv = append(argv, "--socket="+path.File)
	}
	stdio := []*os.File{terminal, terminal, terminal}
	process, err := os.StartProcess(credd, argv, &os.ProcAttr{Files: stdio})
	if err != nil {
		return false
	}
	state, err := process.Wait()
	return err == nil && state.Success()
}
