package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"credd/internal/config"
	"credd/internal/migrate"
	"credd/internal/rule"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import --to PREFIX [FILE...]",
		Short: "Move the logins that are on disk into Vault",
		Long: `Move the logins that are on disk into Vault, at PREFIX/HOST/CLIENT. It adds a rule
for each host, wires the clients, and reads each login back through the daemon.
With no FILE, it looks where git, docker, podman, tofu and terraform keep theirs.

Given - it reads a credentials file or Kubernetes Secrets from stdin, stores the
logins and prints their rules.

It overwrites nothing in Vault, and is safe to run again.`,
		Example: `  credd import --to secret/people/alice --dry-run
  credd import --to secret/people/alice --remove
  kubectl get secret -o yaml | credd import --to secret/ci - >> credd.hcl`,
	}
	var (
		o      migrate.Options
		source config.Flags
		input  = migrate.Input{Reader: os.Stdin}
	)
	flags := cmd.Flags()
	flags.StringVar(&o.Prefix, "to", "", "Vault `path` under which to store the logins")
	remove := flags.Bool("remove", false, "then take the logins that credd serves out of their files")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.StringVar(&o.Vault, "vault", "", "store them in the config's Vault of this `name`")
	flags.StringVar(&source.Config, "config", "", "config `file` that gets the rules (default as for setup)")
	flags.StringVar(&input.Host, "host", "", "with -, the `host` of a Secret that names none")
	clientVar(cmd.Flags(), &input.Client, "with -, the `client` of such a Secret: git (default), docker or tofu")

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		prefix, err := rule.Literal(o.Prefix).AsPath()
		fromStdin := slices.Contains(files, "-")
		switch {
		case o.Prefix == "":
			return usagef("--to must say where in Vault the logins go, as in --to secret/people/alice")
		case err != nil:
			return usagef("--to is not a Vault path: %v", err)
		case strings.ContainsAny(o.Prefix, "{}"):
			return usagef("--to takes no variables; the host is added to it")
		case fromStdin && (len(files) > 1 || *remove):
			return usagef("- goes with no other file, and not with --remove")
		case !fromStdin && (input.Host != "" || input.Client != ""):
			return usagef("--host and --client are for a Secret on stdin")
		}
		o.Prefix, o.Socket = prefix.String(), socketPath(cmd)
		o.Source = locateConfig(source)

		if fromStdin {
			report, err := migrate.FromInput(cmd.Context(), o, input)
			printLogins(os.Stderr, report.Logins)
			_, printErr := os.Stdout.Write(config.FormatRules(report.Rules...))
			return finishImport(report, o.DryRun, cmp.Or(err, printErr))
		}
		report, err := migrate.FromDisk(cmd.Context(), o, files, *remove)
		printLogins(os.Stdout, report.Logins)
		for _, change := range report.Changes {
			fmt.Printf("%-7s  %s\n", change.Action, underHome(change.Path))
		}
		printLogins(os.Stdout, report.Removals)
		if err == nil && len(report.Logins)+len(report.Failures) == 0 {
			fmt.Fprintln(os.Stderr, "there is no login on disk to import")
		}
		return finishImport(report, o.DryRun, err)
	}
	return cmd
}

// printLogins prints a line for each login: its outcome, client, account and file.
func printLogins(out io.Writer, items []*migrate.Item) {
	var lines strings.Builder
	table := tabwriter.NewWriter(&lines, 0, 0, 2, ' ', 0)
	for _, item := range items {
		account := cmp.Or(item.Pattern, "-")
		if item.User() != "" && item.Pattern != "" {
			account = item.User() + " at " + account
		}
		fmt.Fprintf(table, "%-7s\t%s\t%s\t%s\t%s\n", item.Outcome, cmp.Or(item.Client, "-"),
			printable(account), printable(underHome(item.Where())), printable(underHome(item.Detail)))
	}
	_ = table.Flush() // to memory
	for line := range strings.Lines(lines.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

// printable quotes text from a file, if it could pass for more than one cell.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// underHome writes the paths in text as a shell would.
func underHome(text string) string {
	home, err := os.UserHomeDir()
	if err != nil || home == "/" {
		return text
	}
	return strings.ReplaceAll(" "+text, " "+home+"/", " ~/")[1:]
}

// finishImport prints what is left to do, and returns the command's error.
func finishImport(report *migrate.Report, dryRun bool, err error) error {
	warn(report.Notes...)
	warn(report.Failures...)
	if dryRun {
		fmt.Fprintln(os.Stderr, "this was a dry run: nothing has changed")
	}
	if err == nil && len(report.Failures) > 0 {
		return exitCode(1)
	}
	return err
}
