package browser

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/google/shlex"

	"credd/internal/socket"
)

// open shows a page in the browser, and returns when the program that it
// started ends. That may be only when the person closes the browser.
func open(page string) error {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	choices := cmp.Or(os.Getenv("BROWSER"), opener)
	argv := browserCommand(choices, page)
	if argv == nil {
		return fmt.Errorf("%q is not installed, or has %%s inside a longer argument", choices)
	}

	// The browser outlives the login. It gets none of our descriptors, or whoever
	// reads them would wait for it, and a session of its own, away from Ctrl-C.
	socket.CloseInheritedOnExec()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := cmd.Run()
	if err != nil {
		return fmt.Errorf("%s: %w", argv[0], err)
	}
	return nil
}

// browserCommand reads $BROWSER: commands between colons, of which the first
// that is installed counts. The page replaces %s, or else comes last. No shell
// sees it, so a command with %s inside a script, as in `sh -c 'open %s'`, is
// passed over.
func browserCommand(choices, page string) []string {
	for choice := range strings.SplitSeq(choices, ":") {
		if installed(choice) { // It may be one path with spaces in it.
			return []string{choice, page}
		}
		argv, err := shlex.Split(choice)
		if err != nil || len(argv) == 0 || !installed(argv[0]) {
			continue
		}
		slot := slices.IndexFunc(argv, func(arg string) bool { return strings.Contains(arg, "%s") })
		if slot < 0 {
			return append(argv, page)
		}
		if regexp.MustCompile(`^[\w=-]*%s$`).MatchString(argv[slot]) {
			argv[slot] = strings.TrimSuffix(argv[slot], "%s") + page
			return argv
		}
	}
	return nil
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
