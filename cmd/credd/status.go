package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/setup"
	"credd/internal/tool/wiring"
	"credd/internal/wire"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the login, the config, the cache and recent failures",
		Example: "  credd status\n  credd status --json | jq .failures",
		Args:    cobra.NoArgs,
	}
	show := jsonFlag(cmd.Flags(), func(s wire.StatusReport) error {
		path := socketPath(cmd)
		source := locateConfig(config.Flags{})
		return printStatus(s, path.Personal || setup.FollowsDaemon(path, source))
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := daemonOf(cmd).Status()
		if err != nil {
			return err
		}
		return show(status)
	}
	return cmd
}

// printStatus also compares the wiring with the config of the daemon that setup wires for.
func printStatus(s wire.StatusReport, wiredBySetup bool) error {
	t := newTable()
	t.row("daemon", "credd %s, pid %d, at %s", s.Version, s.PID, s.Socket)
	t.row("config", "%s, loaded %s ago", cmp.Or(s.Config.File, "flags"), since(s.Config.LoadedAt))
	for _, file := range s.Config.Includes {
		t.row("", "includes %s", file)
	}
	if s.Config.ReloadError != "" {
		t.row("", "the file has since gone bad: %s", s.Config.ReloadError)
	}
	if wiredBySetup {
		if file, behind := setup.Behind(wiring.NeedsOfReport(s.Config)); behind {
			t.row("wiring", "%s is behind the config", file)
			t.hint("run `credd setup`")
		}
	}
	if !s.Login.Unused || len(s.Vaults) == 0 {
		t.login(s.Login)
	}
	for _, v := range s.Vaults {
		t.login(v)
	}
	for _, r := range s.Config.Rules {
		t.row("rule", "%s", describeRule(r))
	}
	for _, name := range s.Config.SSHKeys {
		t.row("ssh key", "%s", name)
	}
	for _, name := range s.Config.AWSProfiles {
		t.row("aws", "profile %s", name)
	}
	if s.Config.RememberSeconds > 0 {
		t.row("remember", "logins for other hosts, for %s", seconds(s.Config.RememberSeconds))
	}
	for _, entry := range s.Cache {
		t.row("cached", "%s, %s", inVault(entry.Path, entry.Vault), describeEntry(entry))
	}
	for _, miss := range s.Unmatched {
		t.row("no rule", "%s, which %s asked about %s ago", miss.Host, miss.Client, since(miss.Time))
	}
	for _, r := range s.Refused {
		t.row("refused", "%s did not accept the credential from %s, %s ago",
			r.Host, inVault(r.Path, r.Vault), since(r.Time))
		t.hint(r.Hint())
	}
	for _, f := range s.Failures {
		t.failure(f)
	}
	return t.Flush()
}

func (t *table) login(l wire.LoginReport) {
	address := cmp.Or(l.Address, "none")
	if l.Name != "" {
		address = l.Name + ", at " + address
	}
	t.row("vault", "%s", address)
	t.row("login", "%s: %s", l.Method, describeLogin(l))
	t.hint(l.Hint)
}

// inVault adds the name of any Vault but the default.
func inVault(text, vault string) string {
	if vault == "" {
		return text
	}
	return text + " in the Vault " + vault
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
	if l.LimitedUses {
		parts = append(parts, "limited by num_uses")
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
	clients := credential.JoinClients(r.Clients)
	return fmt.Sprintf("%s for %s (%s)", r.Pattern, inVault(clients, r.Vault), r.Source)
}

func describeEntry(e wire.EntryReport) string {
	text := fmt.Sprintf("read %s ago", seconds(e.AgeSeconds))
	if e.Minted {
		text = fmt.Sprintf("minted %s ago", seconds(e.AgeSeconds))
	}
	if e.Exchange != "" {
		text = fmt.Sprintf("exchanged for a login to %s %s ago", e.Exchange, seconds(e.AgeSeconds))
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

var labelColours = map[string]colour{"failed": red, "refused": red, "no rule": yellow, "wiring": yellow}

func newTable() *table { return &table{Writer: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)} }

func (t *table) row(label, format string, args ...any) {
	if label == t.last {
		label = ""
	}
	t.last = cmp.Or(label, t.last)
	// Every label has a colour, so that the codes widen each line alike.
	fmt.Fprintf(t, "%s\t%s\n", cmp.Or(labelColours[label], dim).paint(label), fmt.Sprintf(format, args...))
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
