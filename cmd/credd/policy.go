package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/config/policy"
	"credd/internal/control/borrow"
	"credd/internal/failure"
	runner "credd/internal/run"
	"credd/internal/vault"
)

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print the least Vault policy that a config needs",
		Long: `Print the least Vault policy that a config needs. It asks Vault what kind each
mount is, with your own token and never with the config's login. For a mount
that it cannot ask about, the policy covers each kind.

Make a shared policy from a shared config: your own names your own logins too.`,
		Example: "  POD_NAMESPACE=team-a credd policy --config credd.hcl | vault policy write team-a -",
		Args:    cobra.NoArgs,
	}
	source := configFlags(cmd.Flags())
	name := cmd.Flags().String("vault", "",
		"`name` of the Vault to print it for (default the one with no name)")
	secrets := cmd.Flags().StringArray("secret", nil,
		"cover this `NAME=PATH#FIELD` of credd run too (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		paths, err := secretPaths(*secrets)
		if err != nil {
			return err
		}
		if len(paths) > 0 && *name != "" {
			return usagef("--secret reads from the default Vault, so it does not go with --vault")
		}
		s := source()
		s.NoLogin, s.Flags.UsesVault = true, len(paths) > 0
		c, err := s.Load()
		if err != nil {
			return err
		}
		client, done, err := borrow.Client(c, *name, socketPath(cmd))
		if err != nil {
			return err
		}
		defer done()
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		var cause error
		p, err := policy.For(c, *name, func(path string) (vault.Mount, bool) {
			mount, err := client.Mount(ctx, path)
			cause = cmp.Or(cause, err)
			return mount, err == nil
		}, paths...)
		if err != nil {
			return err
		}
		if len(p.Guessed) > 0 {
			warn(guessedMounts(p.Guessed, *name, cause))
		}
		_, err = fmt.Print(p)
		return err
	}
	return cmd
}

// guessedMounts says why the policy is wider than it need be.
func guessedMounts(mounts []string, vaultName string, cause error) error {
	login := "set VAULT_ADDR and VAULT_CACERT, and `vault login`"
	switch {
	case vaultName != "":
		login = "`credd login --vault " + vaultName + "`"
	case failure.From(cause).NeedsLogin:
		login = "`credd login`"
	}
	return failure.Fault.Failf(
		"Vault did not say what is mounted at %s, so the policy covers each kind of engine: %v",
		strings.Join(mounts, ", "), cause,
	).WithHint("for a narrower one, %s as someone who can see the mounts", login)
}

func secretPaths(flags []string) (paths []string, err error) {
	for _, flag := range flags {
		secret, err := runner.ParseSecretVariable(flag)
		if err != nil {
			return nil, err
		}
		paths = append(paths, secret.Path)
	}
	return paths, nil
}
