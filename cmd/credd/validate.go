package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate [FILE]",
		Short:   "Check a config without starting or calling Vault",
		Example: "  credd validate --config credd.hcl",
		Args:    cobra.MaximumNArgs(1),
	}
	source := configFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if len(files) > 0 {
			if err := cmd.Flags().Set("config", files[0]); err != nil {
				return err
			}
		}
		s := source()
		s.NoLogin = true
		c, err := s.Load()
		if err != nil {
			return err
		}
		for _, warning := range c.Warnings {
			warn(errors.New("warning: " + warning))
		}
		summary := count(len(c.Rules.All()), "rule")
		if len(c.SSHKeys) > 0 {
			summary += ", " + count(len(c.SSHKeys), "SSH key")
		}
		if len(c.AWSProfiles) > 0 {
			summary += ", " + count(len(c.AWSProfiles), "AWS profile")
		}
		if len(c.Named) > 0 {
			summary += ", " + count(len(c.Named), "named Vault")
		}
		fmt.Printf("%s is valid: %s, auth %s\n",
			cmp.Or(c.File, "the command line"), summary, c.Vault.Auth.Method)
		return nil
	}
	return cmd
}
