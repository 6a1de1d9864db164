package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/check"
	"credd/internal/check/source"
	"credd/internal/config"
	"credd/internal/credential"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [DIR|URL...]",
		Short: "Find the sources of a repository that will fail, and why",
		Long: `Find the modules, providers, submodules and images that a folder names, and ask
each host for them as tofu, git or docker would. Each fault comes with its file,
its line and a fix. Nothing in the folder is run, and no login is printed.`,
		Example: "  credd check\n" +
			"  credd check https://gitlab.example.com/team/app.git registry.example.com/team/app:1.2",
	}
	var client credential.Client
	clientVar(cmd.Flags(), &client, "read a URL as this `client` would: git, docker or tofu")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	offline := cmd.Flags().Bool("offline", false, "contact no host; check only the rules and the wiring")
	timeout := cmd.Flags().Duration("timeout", 20*time.Second, "how long each source may take")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *timeout <= 0 {
			return usagef("--timeout must be more than 0")
		}
		if len(args) == 0 {
			args = []string{"."}
		}
		sources, err := findSources(args, client)
		if err != nil {
			return err
		}
		if len(sources) == 0 {
			fmt.Fprintf(os.Stderr, "credd: no source was found under %q\n", strings.Join(args, " or "))
			fmt.Fprintln(os.Stderr, "hint: check looks for modules, providers, remotes, submodules and images, "+
				"in files named "+source.FileNames)
		}
		options := check.Options{
			Socket: socketPath(cmd), Offline: *offline, Timeout: *timeout, Progress: showProgress,
		}
		_, err = locateConfig(config.Flags{}).Load()
		options.Unconfigured = options.Socket.Personal && errors.Is(err, config.ErrNone)

		// The clients run apart from the terminal, so an interrupt must be passed on.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		report, err := check.Run(ctx, sources, options)
		switch {
		case ctx.Err() != nil:
			return errors.New("the check was interrupted")
		case err == nil && *asJSON:
			err = printJSON(report)
		case err == nil && len(sources) > 0:
			printSources(report.Sources)
		}
		if err == nil && !report.OK {
			return exitCode(1)
		}
		return err
	}
	return cmd
}

func findSources(args []string, client credential.Client) ([]source.Source, error) {
	var sources []source.Source
	for _, arg := range args {
		if _, err := os.Lstat(arg); err == nil {
			found, err := source.Find(arg)
			if err != nil {
				return nil, err
			}
			sources = append(sources, found...)
			continue
		}
		named, err := source.ParseArgument(arg, client)
		if err != nil {
			return nil, usageError{err}
		}
		sources = append(sources, named)
	}
	return sources, nil
}

// showProgress rewrites one line of a terminal, and clears it at the end.
func showProgress(done, total int) {
	if !isTerminal(os.Stderr) {
		return
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K")
	if done < total {
		fmt.Fprintf(os.Stderr, "asked for %d of %s", done, count(total, "source"))
	}
}

// A cause is what some sources have in common.
type cause struct {
	status      check.Status
	detail, fix string
}

// printSources prints the sources that work, and then those that need a fix,
// gathered by their cause.
func printSources(results []check.Result) {
	var (
		causes          []cause
		byCause         = map[cause][]check.Result{}
		width           int
		failed, skipped int
	)
	for _, r := range results {
		width = max(width, min(len(r.Where), 40))
	}
	for _, r := range results {
		switch {
		case r.Status.Fails():
			failed++
		case r.Status == check.Skipped:
			skipped++
		}
		switch {
		case r.Status.Fails(), r.Fix != "":
			c := cause{r.Status, r.Detail, r.Fix}
			if byCause[c] == nil {
				causes = append(causes, c)
			}
			byCause[c] = append(byCause[c], r)
		case r.Status == check.Skipped, r.Status == check.Other:
			fmt.Println(sourceLine(r, width) + "  " + dim.paint("("+r.Detail+")"))
		default:
			fmt.Println(sourceLine(r, width))
		}
	}
	for _, c := range causes {
		fmt.Println()
		for _, r := range byCause[c] {
			fmt.Println(sourceLine(r, width))
		}
		fmt.Printf("%15s%s\n", "", c.detail)
		if c.fix != "" {
			fmt.Printf("%15sfix: %s\n", "", c.fix)
		}
	}
	fmt.Printf("\n%s: %d passed, %d failed, %d skipped\n", count(len(results), "source"),
		len(results)-failed-skipped, failed, skipped)
}

func sourceLine(r check.Result, width int) string {
	mark := green
	switch {
	case r.Status.Fails():
		mark = red
	case r.Status == check.Skipped, r.Fix != "":
		mark = yellow
	}
	status := mark.paint(fmt.Sprintf("%-13s", r.Status))
	if width == 0 {
		return status + "  " + r.URL
	}
	return strings.TrimRight(fmt.Sprintf("%s  %-*s  %s", status, width, cmp.Or(r.Where, "-"), r.URL), " ")
}
