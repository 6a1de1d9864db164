package main

import (
	"strings"

	"github.com/spf13/cobra"

	"credd/internal/control"
	"credd/internal/wire"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain URL",
		Short: "Show which rule answers a URL, and from where",
		Long: `Show the rule that answers a URL and those that nearly do, the Vault paths, the
fields in use and the last error. It prints no value, and does not call Vault.`,
		Example: `  credd explain https://gitlab.example.com/team/app.git
  credd explain --client docker registry.example.com`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	client := clientFlag(cmd.Flags())
	show := jsonFlag(cmd.Flags(), printExplanation)
	cmd.RunE = func(cmd *cobra.Command, urls []string) error {
		explanation, err := daemonOf(cmd).Explain(*client, control.TypedAddress(urls[0]))
		if err != nil {
			return err
		}
		return show(explanation)
	}
	return cmd
}

func printExplanation(e wire.Explanation) error {
	t := newTable()
	t.row("request", "%s, from %s", e.Host, e.Client)
	if e.Rule == nil {
		t.row("rule", "none, so Vault is never asked")
	} else {
		t.row("rule", "%s", describeRule(*e.Rule))
	}
	for _, p := range e.Paths {
		if p.Cached == nil {
			t.row("path", "%s, not cached", p.Path)
		} else {
			t.row("path", "%s, %s", p.Path, describeEntry(*p.Cached))
		}
		if p.DocumentsOnly {
			t.row("", "only from a credentials file keyed by host, since anyone can own a host that matches")
		}
		if len(p.Fields) > 0 {
			t.row("", "fields: %s", strings.Join(p.Fields, ", "))
		}
		if len(p.Hosts) > 0 {
			t.row("", "its credentials file has no entry for this request, only for %s",
				strings.Join(p.Hosts, ", "))
		}
		if p.Error != "" {
			t.row("", "%s", p.Error)
		}
	}
	for _, miss := range e.Near {
		t.row("not", "%s: %s", describeRule(miss.RuleReport), miss.Reason)
	}
	if e.LastError != nil {
		t.failure(*e.LastError)
	}
	return t.Flush()
}
