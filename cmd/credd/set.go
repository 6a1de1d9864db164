package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/setup"
	"credd/internal/wire"
)

func setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set URL",
		Short: "Store or replace the login for a URL in Vault",
		Long: `Store or replace the login for a URL in Vault. It asks for the password or token,
or reads it from stdin. The daemon writes it to the first path of the URL's rule,
and keeps the secret's other fields. Where git, docker and tofu had the same
password for the URL, each gets the new one.`,
		Example: `  credd set gitlab.example.com
  credd set registry.example.com --username alice --path secret/people/alice/registry
  pbpaste | credd set gitlab.example.com`,
		Args:              onlyURL,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var request control.SetRequest
	flags := cmd.Flags()
	flags.StringVar(&request.Username, "username", "", "`name` of the account (default the one that is stored)")
	path := flags.String("path", "", "for a URL with no rule, the Vault `path` of the one to add")
	clientVar(flags, &request.Client, "replace only the login of this `client`: git, docker or tofu")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Address = control.TypedAddress(args[0])
		target, err := typedTarget(credential.Git, args[0])
		switch {
		case err != nil:
			return usagef("that is no URL for a login: %v", err)
		case !utf8.ValidString(request.Username) || !credential.FitsLine(request.Username):
			return usagef("--username must be one line of text")
		case !flags.Changed("path"):
			return setLogin(daemonOf(cmd), request)
		}
		r, err := ruleFor(target, request.Client, *path)
		if err != nil {
			return err
		}
		request.Path = r.Path.String()
		return setWithRule(daemonOf(cmd), request, r)
	}
	return cmd
}

// onlyURL repeats no argument, since one too many is most likely the secret.
func onlyURL(_ *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return errors.New("name the URL whose login this is")
	case len(args) > 1 || credential.ParseAddress(args[0]).HasLogin():
		return errors.New("the password or token goes on stdin, where other users cannot see it")
	case strings.Contains(args[0], "://") && credential.ParseAddress(args[0]).Login() != "":
		return errors.New("give the account with --username, and not in the URL")
	}
	return nil
}

// ruleFor returns the rule that --path asks for.
func ruleFor(target credential.Target, client credential.Client, typedPath string) (config.NewRule, error) {
	r := config.NewRule{Pattern: target.Pattern()}
	if client != "" {
		r.Clients = []credential.Client{client}
	}
	var err error
	switch r.Path, err = rule.Literal(typedPath).AsPath(); {
	case err != nil:
		return r, usagef("--path is not a Vault path: %v", err)
	case strings.ContainsAny(typedPath, "{}") || strings.ContainsAny(r.Pattern, "*{}"):
		return r, usagef("--path is for one URL and one secret; `credd setup --rule` takes wildcards and variables")
	}
	return r, nil
}

// setWithRule adds the rule, unless the URL has one with that path already.
func setWithRule(daemon control.Client, request control.SetRequest, r config.NewRule) error {
	// With no config there is no daemon yet. Any other fault comes up again below.
	if e, err := daemon.Explain(request.Client, request.Address); err == nil && e.Rule != nil {
		if e.Paths[0].Path != request.Path {
			return failure.Fault.Failf("the rule at %s is for this URL already, and reads %s", e.Rule.Source, e.Paths[0].Path).
				WithHint("leave out --path, or first run `%s`", failure.Command("credd", "setup", "--rule", r.Pattern+"="+request.Path))
		}
		request.Path = ""
		return setLogin(daemon, request)
	}
	source := locateConfig(config.Flags{})
	plan, err := setup.AddRuleAfter(func() error { return setLogin(daemon, request) }, source, daemon.Socket, r)
	if plan != nil && len(plan.Changes) > 0 {
		printPlan(plan, false)
	}
	return err
}

// setLogin asks for the secret only once the daemon is seen to be able to take it.
func setLogin(daemon control.Client, request control.SetRequest) error {
	e, err := daemon.Explain(request.Client, request.Address)
	if err != nil {
		return err
	}
	if err := daemon.CheckOwner(); err != nil {
		return err
	}
	var vault string
	switch {
	case e.Rule != nil:
		vault = e.Rule.Vault
	case request.Path == "":
		return failure.Fault.Failf("no rule matches %s", e.Host).
			WithHint("say where in Vault its login goes, with --path, and credd adds the rule")
	}
	if err := daemon.CheckLogin(vault); err != nil {
		return err
	}
	password, err := readPassword(os.Stdin, e.Host)
	if err != nil {
		return err
	}
	report, err := daemon.Set(request, password)
	if err != nil {
		return err
	}
	return printStored(report)
}

// readPassword drops the line end and the blank lines that an editor, `echo` or a paste adds.
func readPassword(in *os.File, host string) (credential.Secret, error) {
	raw, err := readSecret(in, "New password or token for "+host)
	text := regexp.MustCompile(`^\s*[\r\n]|[\r\n]\s*$`).ReplaceAllString(string(raw), "")
	refuse := func(cause, hint string) (credential.Secret, error) {
		return credential.Secret{}, failure.Fault.Failf("%s, so nothing was stored", cause).WithHint("%s", hint)
	}
	const giveIt = "type the password or token at the prompt, or pipe it in"
	switch {
	case err != nil:
		return refuse(err.Error(), giveIt)
	case strings.TrimSpace(text) == "":
		return refuse("the value is empty", giveIt)
	case !utf8.ValidString(text):
		return refuse("the value is not UTF-8", "save it as UTF-8")
	case strings.TrimSpace(text) != text:
		return refuse("the value begins or ends with a space",
			"give it without; if the space belongs to it, store it with the vault command")
	}
	return credential.NewSecret(text), nil
}

func printStored(report wire.SetReport) error {
	for _, s := range report.Stored {
		fmt.Printf("stored  %s, for %s\n", inVault(s.Path, s.Vault), credential.JoinClients(s.Clients))
	}
	for _, cause := range slices.Concat(report.Notes, report.Failures) {
		warn(&cause)
	}
	if len(report.Failures) > 0 {
		return exitCode(1)
	}
	return nil
}
