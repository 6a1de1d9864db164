package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/control/browser"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/socket"
)

const pipeTokenHint = "run `vault login -method=METHOD -token-only | credd login -`"

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [-]",
		Short: "Log the daemon in to Vault, in the browser or with a token from stdin",
		Long: `Log the daemon in to Vault, in the browser or with a token from stdin.

The daemon keeps the token in memory and renews it. Nothing is written to disk.
Where the browser cannot reach this machine, paste the URL at which it ends.`,
		Example: `  credd login
  credd login --vault client --no-browser
  vault login -method=ldap -token-only | credd login -`,
		Args:              onlyDash,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	vault := cmd.Flags().String("vault", "", "`name` of a vault block (default the one without a name)")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the URL to sign in at")
	ifNeeded := cmd.Flags().Bool("if-needed", false, "open no browser if the daemon is logged in")
	wait := cmd.Flags().Duration("wait", 2*time.Minute, "how long to wait for the browser")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *wait <= 0 {
			return usagef("--wait must be more than zero")
		}
		daemon := daemonOf(cmd)
		if len(args) == 0 {
			login := browser.Flow{
				Daemon: daemon, Vault: *vault, Wait: *wait, Out: os.Stderr,
				NoBrowser: *noBrowser, IfNeeded: *ifNeeded,
			}
			if terminal := helper.ForegroundTerminal(); terminal != nil {
				// It is left open, since a read may be waiting on it until the program ends.
				login.ReadHidden = func(ctx context.Context) ([]byte, error) { return readHidden(ctx, terminal) }
			}
			return login.Run(cmd.Context())
		}
		token, err := readToken(os.Stdin)
		if err != nil {
			return err
		}
		return daemon.GiveToken(*vault, token)
	}
	return cmd
}

// onlyDash does not repeat a wrong argument, which is most likely a token.
func onlyDash(_ *cobra.Command, args []string) error {
	if len(args) > 1 || len(args) == 1 && args[0] != "-" {
		return errors.New("a token goes on stdin, where other users cannot see it: `credd login -`")
	}
	return nil
}

// readToken reads one Vault token. At a terminal it asks, and does not echo.
func readToken(in *os.File) (credential.Secret, error) {
	raw, err := readSecret(in, "Vault token")
	if err != nil {
		return credential.Secret{}, failure.Fault.Failf("cannot read a token from stdin: %v", err).
			WithHint(pipeTokenHint)
	}

	words := strings.Fields(string(raw))
	switch len(words) {
	case 0:
		return credential.Secret{}, failure.Fault.Failf("stdin is empty").WithHint(pipeTokenHint)
	case 1:
		return credential.NewSecret(words[0]), nil
	}
	return credential.Secret{}, failure.Fault.Failf("stdin holds more than a token").WithHint(pipeTokenHint)
}

func logoutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logout",
		Short: "Forget the token of `credd login`, and what is cached from that Vault",
		Long: `Forget the token of ` + "`credd login`" + `, and what is cached from that Vault.

A token from the browser is revoked. One that came from stdin is left alive.`,
		Example: "  credd logout\n  credd logout --vault client",
		Args:    cobra.NoArgs,
	}
	vault := cmd.Flags().String("vault", "", "`name` of a vault block (default the one without a name)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		left, err := daemonOf(cmd).Logout(*vault)
		switch {
		case errors.Is(err, socket.ErrNoDaemon):
			return nil // The token was in its memory alone.
		case err == nil && left.Tokens+left.Leases > 0:
			return failure.Outage.Failf("logged out, but Vault did not revoke %s and %s",
				count(left.Tokens, "token"), count(left.Leases, "lease")).
				WithHint("nothing renews them now, so they end by themselves")
		}
		return err
	}
	return cmd
}
