package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"credd/internal/doctor"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check each link from the clients to Vault",
		Long: `Check each link from git, docker and tofu through the helpers, the socket and the
login to each secret, and give the fix for any that is broken. Run it where the
client runs. It changes nothing, mints nothing and prints no value.`,
		Example: "  credd doctor\n  kubectl exec runner -- /credd/bin/credd doctor --json",
		Args:    cobra.NoArgs,
	}
	source := configFlags(cmd.Flags())
	printReport := jsonFlag(cmd.Flags(), printChecks)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report := doctor.Examine(socketPath(cmd), source())
		if err := printReport(report); err != nil {
			return err
		}
		if !report.OK {
			return exitCode(1)
		}
		return nil
	}
	return cmd
}

func printChecks(report doctor.Report) error {
	colours := map[doctor.Status]colour{
		doctor.Pass: green, doctor.Warn: yellow, doctor.Fail: red,
	}
	counts := map[doctor.Status]int{}
	for _, c := range report.Checks {
		counts[c.Status]++
		status := colours[c.Status].paint(fmt.Sprintf("%-4s", c.Status))
		fmt.Printf("%s  %-9s  %s\n", status, c.Name, c.Detail)
		if c.Fix != "" {
			fmt.Printf("%17sfix: %s\n", "", c.Fix)
		}
	}
	fmt.Printf("\n%s: %d ok, %s, %d failed\n", count(len(report.Checks), "check"),
		counts[doctor.Pass], count(counts[doctor.Warn], "warning"), counts[doctor.Fail])
	fmt.Println(dim.paint("doctor asks no host. To find a wrong password or a host with no rule,\n" +
		"run `credd check` in your repository."))
	return nil
}
