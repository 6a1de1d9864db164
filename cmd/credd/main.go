// Command credd gives git, docker and OpenTofu their credentials from Vault.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"credd/internal/config"
	"credd/internal/failure"
	"credd/internal/wire"
)

func main() { os.Exit(run(os.Args[1:])) }

// An exitCode ends the program with nothing more to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// A usageError is a mistake on the command line that cobra cannot see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// run returns 0 for success, 1 for failure and 2 for bad usage.
func run(args []string) int {
	parsed := false
	root := rootCommand()
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if !parsed || errors.As(err, new(usageError)) || errors.As(err, new(config.FlagError)) {
		fmt.Fprintf(os.Stderr, "credd: %s\nhint: see `%s --help`\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return 2
	}
	fmt.Fprintln(os.Stderr, failure.Describe(err))
	return 1
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "credd",
		Short: "Credentials for git, docker and OpenTofu from Vault, with no secret on disk",
		Example: `  vault login
  credd setup --rule gitlab.example.com=secret/ci/gitlab
  git clone https://gitlab.example.com/team/app.git`,
		Version:       wire.Release,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("credd {{.Version}}\n")
	root.PersistentFlags().String("socket", "", "`path` of the daemon's socket (default $CREDD_SOCKET, else your own)")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Wire the clients:", []*cobra.Command{setupCommand(), importCommand(), runCommand(), serveCommand()}},
		{"Log in to Vault:", []*cobra.Command{loginCommand(), logoutCommand()}},
		{"Get or replace a credential:", []*cobra.Command{getCommand(), setCommand(), awsCommand(), kubeletCommand()}},
		{"Find out what is wrong:", []*cobra.Command{doctorCommand(), checkCommand(), explainCommand(), statusCommand(), logCommand()}},
		{"Check a config:", []*cobra.Command{validateCommand(), policyCommand()}},
		{"Control the daemon:", []*cobra.Command{readyCommand(), flushCommand(), stopCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			completeChoices(cmd)
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(versionCommand())
	shortenHelp(root)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(credd completion bash)"
		// Without this, cobra answers an unknown shell with help and exit code 0.
		completion.RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh or fish") }
	}
	return root
}

// warn prints what does not stop the command.
func warn(errs ...error) {
	for _, err := range errs {
		fmt.Fprintln(os.Stderr, failure.Describe(err))
	}
}
