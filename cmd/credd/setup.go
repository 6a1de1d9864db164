package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	runner "credd/internal/run"
	"credd/internal/setup"
	"credd/internal/tool/wiring"
)

func setupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Wire your git, docker and tofu to credd",
		Long: `Wire your git, docker and tofu to credd for the config's hosts. Each --rule, and
the login of --auth, goes into the config, which is written first if there is
none. A --rule for a pattern that is there corrects its path. The daemon then
starts on first use. Run it again when the config's hosts change.

With only CREDD_SOCKET, as in a dev container or after "ssh -R", it takes the
hosts from that daemon, and writes no config.`,
		Example: `  credd setup --rule gitlab.example.com=secret/ci/gitlab
  credd setup --auth oidc --role dev
  credd setup --dry-run
  credd setup --undo`,
		Args: cobra.NoArgs,
	}
	source := configFlags(cmd.Flags())
	dryRun := cmd.Flags().Bool("dry-run", false, "show the changes as a diff, and make none")
	undo := cmd.Flags().Bool("undo", false, "take out what setup and run have put in")
	force := cmd.Flags().Bool("force", false, "wire a host even where that replaces another helper or hides a login")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*dryRun {
			runner.ClearKilled(warn)
		}
		o := setup.Options{Source: source(), Socket: socketPath(cmd), Force: *force}
		steps, carryOut := wiring.Steps(o.Undo), setup.Apply
		if !*undo {
			var err error
			steps, err = o.Steps()
			if err != nil {
				return err
			}
		}
		if *dryRun {
			carryOut = setup.Preview
		}
		plan, err := carryOut(steps)
		if err != nil {
			return err
		}
		printPlan(plan, *dryRun)
		if *dryRun {
			return nil
		}
		if err := setup.UpdateDaemon(o.Socket, plan); err != nil {
			warn(err)
		}
		return nil
	}
	return cmd
}

// printPlan lists a plan's changes, as a diff or a line each, and then its notes.
func printPlan(plan *wiring.Plan, asDiff bool) {
	for _, change := range plan.Changes {
		if asDiff {
			fmt.Print(setup.Diff(change))
		} else {
			fmt.Printf("%-6s  %s\n", change.Action, change.Path)
		}
	}
	if len(plan.Changes) == 0 {
		fmt.Fprintln(os.Stderr, "nothing to change")
	}
	warn(plan.Notes...)
}
