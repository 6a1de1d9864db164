package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"credd/internal/wire"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  credd version",
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { fmt.Println("credd", wire.Release) },
	}
}
