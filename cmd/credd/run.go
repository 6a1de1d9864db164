package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"credd/internal/daemon"
	runner "credd/internal/run"
	"credd/internal/sshagent"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run one command with a private daemon, and its clients wired",
		Long: `Run one command with a private daemon, and with git, docker, tofu, ssh and AWS's
clients wired to it. Afterwards credd revokes what it logged in for and minted,
cleans up, and exits as the command did. The command does not get the variables
that credd logs in with, nor its Vault token without --pass-vault-token.`,
		Example: `  credd run --auth jwt --role ci --jwt-env VAULT_ID_TOKEN \
    --rule gitlab.example.com=secret/ci/gitlab -- tofu init
  credd run --env TFE_TOKEN=app.terraform.io -- tofu apply
  credd run --netrc files.example.com -- tofu init
  credd run --secret PGPASSWORD=secret/ci/database#password -- psql`,
	}
	cmd.Flags().SetInterspersed(false)
	// tofu and docker hide a helper's errors, so they are shown here.
	source, logger := configFlags(cmd.Flags()), logFlags(cmd.Flags(), slog.LevelWarn)
	flags := cmd.Flags()
	envFlags := flags.StringArray("env", nil,
		"set `NAME=URL` to that URL's password, or NAME=URL#username to its user (repeatable)")
	secretFlags := flags.StringArray("secret", nil,
		"set `NAME=PATH#FIELD` to that field of a Vault path (repeatable)")
	netrcFlags := flags.StringArray("netrc", nil,
		"give this `host`'s login to the clients that read NETRC, from memory (repeatable, Linux)")
	passToken := flags.Bool("pass-vault-token", false, "give the command VAULT_TOKEN and VAULT_ADDR")
	requireLogin := flags.Bool("require-login", false, "exit 1 before the command if a login to Vault fails")
	isHolder := flags.Bool(runner.HolderFlag, false, "")
	flags.Lookup(runner.HolderFlag).Hidden = true
	cmd.Args = func(cmd *cobra.Command, argv []string) error {
		if *isHolder {
			return nil
		}
		return cobra.MinimumNArgs(1)(cmd, argv)
	}
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		if *isHolder {
			runner.Hold()
			return nil
		}
		variables, err := runner.ParseVariables(*envFlags, *secretFlags, *netrcFlags)
		if err != nil {
			return err
		}
		variables.PassVaultToken, variables.RequireLogin = *passToken, *requireLogin
		log, err := logger()
		if err != nil {
			return err
		}
		private := daemon.Options{Source: source(), Log: log, Apply: new(sshagent.Server).Apply}
		private.Source.Flags.UsesVault = len(*secretFlags) > 0 || *passToken
		runner.ClearKilled(warn)
		code, err := runner.Command(runner.Options{
			Argv: argv, Daemon: private, Outer: socketPath(cmd), Variables: variables, Warn: warn,
		})
		if err != nil {
			return err
		}
		return exitCode(code)
	}
	return cmd
}
