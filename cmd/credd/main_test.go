package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"credd/internal/tool/wiring"
)

func TestMain(m *testing.M) {
	// setup wants the helpers beside credd, though no transcript calls one.
	commands := map[string]func(){}
	for _, name := range wiring.Programs {
		commands[name] = func() { os.Exit(1) }
	}
	commands["credd"] = main
	testscript.Main(m, commands)
}

// TestScripts runs the transcripts in testdata. None of them needs Vault.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// WORK can be too long for a socket's path.
			runtime, err := os.MkdirTemp("", "credd")
			env.Defer(func() { _ = os.RemoveAll(runtime) })
			env.Setenv("XDG_RUNTIME_DIR", runtime)
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is exec for a command that must end with the code that precedes it.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if failed, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		code = failed.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	root := rootCommand()
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of its use", cmd.CommandPath())
		}
	}
}
