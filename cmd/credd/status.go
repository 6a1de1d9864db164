package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/credential"
	"credd/internal/wire"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the login, the config, the cache and recent failures",
		Example: "  credd status\n  credd status --json | jq .failures",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := askFor[wire.StatusReport](cmd, wire.Request{Op: wire.Status})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(s)
		}
		return printStatus(s)
	}
	return cmd
}

func printStatus(s wire.StatusReport) error {
	t := newTable()
	t.row("daemon", "credd %s, pid %d, at %s", s.Version, s.PID, s.Socket)
	t.row("config", "%s, loaded %s ago", cmp.Or(s.Config.File, "flags"), since(s.Config.LoadedAt))
	if s.Config.ReloadError != "" {
		t.row("", "the file has since gone bad: %s", s.Config.ReloadError)
	}
	t.row("vault", "%s", cmp.Or(s.Login.Address, "none"))
	t.row("login", "%s: %s", s.Login.Method, describeLogin(s.Login))
	t.hint(s.Login.Hint)
	for _, r := range s.Config.Rules {
		t.row("rule", "%s", describeRule(r))
	}
	for _, name := range s.Config.SSHKeys {
		t.row("ssh key", "%s", name)
	}
	if s.Config.RememberSeconds > 0 {
		t.row("remember", "logins for other hosts, for %s", seconds(s.Config.RememberSeconds))
	}
	for _, entry := range s.Cache {
		t.row("cached", "%s, %s", entry.Path, describeEntry(entry))
	}
	for _, f := range s.Failures {
		t.failure(f)
	}
	return t.Flush()
}

func describeLogin(l wire.LoginReport) string {
	var parts []string
	switch {
	case l.LoggedIn && l.SecondsLeft > 0:
		parts = append(parts, seconds(l.SecondsLeft).String()+" left")
	case l.LoggedIn:
		parts = append(parts, "no known end")
	case l.Error == "":
		parts = append(parts, "not logged in until the next request")
	}
	if l.Leases > 0 {
		parts = append(parts, count(l.Leases, "lease"))
	}
	if l.Error != "" {
		parts = append(parts, l.Error)
	}
	return strings.Join(parts, ", ")
}

func describeRule(r wire.RuleReport) string {
	return fmt.Sprintf("%s for %s (%s)", r.Pattern, credential.JoinClients(r.Clients), r.Source)
}

func describeEntry(e wire.EntryReport) string {
	text := fmt.Sprintf("read %s ago", seconds(e.AgeSeconds))
	if e.Minted {
		text = fmt.Sprintf("minted %s ago", seconds(e.AgeSeconds))
	}
	if e.SecondsLeft > 0 {
		text += fmt.Sprintf(", %s left", seconds(e.SecondsLeft))
	}
	if e.Rejected {
		text += ", rejected by the server"
	}
	return text
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

func since(t time.Time) time.Duration { return time.Since(t).Truncate(time.Second) }

// A table is lines of a label and text, where a label is not repeated.
type table struct {
	*tabwriter.Writer
	last string
}

func newTable() *table { return &table{Writer: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)} }

func (t *table) row(label, format string, args ...any) {
	if label == t.last {
		label = ""
	}
	t.last = cmp.Or(label, t.last)
	fmt.Fprintf(t, "%s\t%s\n", label, fmt.Sprintf(format, args...))
}

func (t *table) hint(text string) {
	if text != "" {
		t.row("", "hint: %s", text)
	}
}

func (t *table) failure(f wire.FailureReport) {
	t.row("failed", "%s ago, %s: %s", since(f.Time), cmp.Or(string(f.Client), "a caller"), f.Error)
	t.hint(f.Hint)
}
