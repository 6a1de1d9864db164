package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/credential"
	"credd/internal/policy"
	"credd/internal/vault"
)

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print the least Vault policy that a config needs",
		Long: `Print the least Vault policy that a config needs. It asks Vault what kind each
mount is, with your own token and never with the config's login. For a mount
that it cannot ask about, the policy covers each kind.`,
		Example: "  POD_NAMESPACE=team-a credd policy --config credd.hcl | vault policy write team-a -",
		Args:    cobra.NoArgs,
	}
	source := configFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s := source()
		c, err := s.Load()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		mounts, err := askMounts(ctx, c.AsUser(s.Env))
		if err != nil {
			return err
		}
		p, err := policy.For(c, mounts)
		if err != nil {
			return err
		}
		if len(p.Guessed) > 0 {
			warn(credential.Fault.Failf("Vault did not say what is mounted at %s, so the policy covers each kind of engine", strings.Join(p.Guessed, ", ")).
				WithHint("for a narrower one, `vault login` as someone who can see the mounts"))
		}
		_, err = fmt.Print(p)
		return err
	}
	return cmd
}

func askMounts(ctx context.Context, settings vault.Settings) (policy.Mounts, error) {
	client, err := vault.New(settings, slog.New(slog.DiscardHandler), func(string, string, time.Duration) {})
	return func(path string) (vault.Mount, bool) {
		mount, err := client.Mount(ctx, path)
		return mount, err == nil
	}, err
}
