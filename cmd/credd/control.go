package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/wire"
)

func readyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ready",
		Short:   "Exit 0 once the daemon answers",
		Example: "  credd ready --wait 30s --vault",
		Args:    cobra.NoArgs,
	}
	wait := cmd.Flags().Duration("wait", 0, "keep trying for this long")
	withVault := cmd.Flags().Bool("vault", false, "want a working Vault login too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		check := daemonOf(cmd).Ping
		if *withVault {
			check = daemonOf(cmd).CheckLogins
		}
		end := time.Now().Add(*wait)
		for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
			if err := check(); err == nil || time.Now().After(end) {
				return err
			}
			time.Sleep(min(pause, time.Until(end)))
		}
	}
	return cmd
}

func flushCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "flush [URL]",
		Short:             "Forget what is cached and remembered",
		Example:           "  credd flush\n  credd flush gitlab.example.com",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, urls []string) error {
			var address credential.Address
			if len(urls) > 0 {
				address = control.TypedAddress(urls[0])
			}
			return daemonOf(cmd).Flush(address)
		},
	}
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "stop",
		Short:   "Stop the daemon, which revokes what it logged in for and minted",
		Example: "  credd stop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			left, err := daemonOf(cmd).Stop()
			warnOfLeftovers(left)
			return err
		},
	}
}

func warnOfLeftovers(left wire.Leftovers) {
	var things []string
	if left.Tokens > 0 {
		things = append(things, count(left.Tokens, "Vault token"))
	}
	if left.Leases > 0 {
		things = append(things, count(left.Leases, "lease"))
	}
	if len(things) > 0 {
		warn(failure.Fault.Failf("%s could not be revoked, and will lapse", strings.Join(things, " and ")).
			WithHint("Vault was slow or down, or policy does not allow it; " +
				"`credd policy` prints what is needed"))
	}
}
