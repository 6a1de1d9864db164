package setup

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// Options are the command line of `credd setup`.
type Options struct {
	Source config.Source
	Socket socket.Path
	Force  bool // replace another helper, and hide logins
}

// Steps returns those that write the flags into the config and wire the tools for
// it. First it asks Vault about the rules that are new, if the user is logged in.
func (o Options) Steps() (wiring.Steps, error) {
	var shell *config.Config
	trial, err := Preview(func(p *wiring.Plan) (err error) {
		shell, err = o.configure(p, verdict{})
		return err
	})
	if err != nil {
		return nil, err
	}
	checked := o.checkTakeovers(shell, trial.Takeovers)
	return func(p *wiring.Plan) error {
		_, err := o.configure(p, checked)
		p.Notes = append(p.Notes, checked.notes...)
		return err
	}, nil
}

func (o Options) configFile() string { return cmp.Or(o.Source.File, socket.UserConfig()) }

// configure returns the config as this shell sees it, with its flags and variables.
func (o Options) configure(p *wiring.Plan, checked verdict) (*config.Config, error) {
	p.Force = o.Force
	path := o.configFile()
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, failure.Fault.Failf("the config %s is not a file that a daemon can read later", path).
			WithHint("save it as one")
	}
	if err == nil {
		o.Source.File = path // it may have been made since the source was located
	}
	shell, err := o.Source.Load()
	if err != nil {
		return nil, err
	}
	text, err := o.planConfig(p, path, shell)
	if err != nil {
		return nil, err
	}
	saved, err := o.parseAsDaemon(path, text, shell)
	if err != nil {
		return nil, err
	}
	if err := PlanLaunch(p, saved); err != nil {
		return nil, err
	}
	o.noteDifferences(&p.Notes, shell, saved)
	for _, r := range saved.Rules.All() {
		for _, warning := range r.Warnings() {
			p.Notes.Addf("`credd explain URL` shows how a request is answered", "%s", warning)
		}
	}
	return shell, Wire(p, checked.narrow(wiring.NeedsOf(saved)))
}

// planConfig writes a first config, or adds to the one at path. It returns the text.
func (o Options) planConfig(p *wiring.Plan, path string, shell *config.Config) ([]byte, error) {
	file, err := userfile.Load(path)
	if err != nil {
		return nil, err
	}
	var text []byte
	switch {
	case file.Exists:
		text, err = o.withFlags(file, shell)
	case shell.UsesVault() && shell.Vault.Address == "":
		err = failure.Fault.Failf("there is no Vault address for the config").
			WithHint("set VAULT_ADDR, as for `vault login`")
	default:
		text, err = o.Source.Render()
	}
	if err != nil {
		return nil, err
	}
	if !file.Exists || digest(file.Text) == p.Ledger.ConfigDigest {
		p.Ledger.ConfigDigest = digest(string(text))
	}
	p.Write(file, string(text), wiring.FileOptions{Mode: 0o600})
	return text, nil
}

// parse reads a config's text with no flags, and with these variables.
func parse(path string, text []byte, env config.Env) (*config.Config, error) {
	decoded, err := userfile.Decode(text)
	if err != nil {
		return nil, err
	}
	return config.Source{File: path, Env: env}.Parse(decoded)
}

// parseAsDaemon sees what a daemon that a helper starts will see.
func (o Options) parseAsDaemon(path string, text []byte, shell *config.Config) (*config.Config, error) {
	launch, env := launchFor(shell), maps.Clone(o.Source.Env)
	maps.DeleteFunc(env, func(name string, _ credential.Secret) bool { return !launch.Passes(name) })
	return parse(path, text, env)
}

// withFlags returns a config file with a rule added for each --rule that it lacks.
func (o Options) withFlags(file userfile.File, shell *config.Config) ([]byte, error) {
	text := []byte(file.Text)
	old, err := parse(file.Path, text, o.Source.Env)
	if err != nil {
		return nil, err
	}
	if !sameSettings(shell, old) {
		return nil, failure.Fault.Failf("%s exists, and setup adds only rules to it", file.Path).
			WithHint("make the change in that file, then run `credd setup` again")
	}
	added, rivals := newRules(shell.Rules.All()[:len(o.Source.Flags.Rules)], old)
	if len(added) == 0 {
		return text, nil
	}
	if !userfile.Replaceable(file.Path) {
		return nil, failure.Fault.Failf("%s cannot be written, so the rule has no place", file.Path).
			WithHint("add it to that file's source, or make a config of your own with `include = [%q]` at its top",
				file.Path)
	}
	if !old.UsesVault() {
		text = o.withVaultBlock(file.Path, text, shell)
	}
	text, err = config.AddRules(file.Path, text, added...)
	if err != nil {
		return nil, err
	}
	// A rival in an included file gives way, but one in this file ties.
	_, err = parse(file.Path, text, o.Source.Env)
	if err != nil && len(rivals) > 0 {
		return nil, failure.Fault.Failf("the config has a rule for that pattern already, at %s",
			strings.Join(rivals, " and ")).WithHint("change its path there, then run `credd setup` again")
	}
	return text, err
}

// sameSettings reports whether two configs agree on all that a flag can set, but for rules.
func sameSettings(a, b *config.Config) bool {
	allowedByB := !slices.ContainsFunc(a.AllowUIDs.List, func(uid uint32) bool { return !b.AllowUIDs.Has(uid) })
	return a.Remember == b.Remember && reflect.DeepEqual(a.Vault.Auth, b.Vault.Auth) &&
		a.AllowUIDs.All == b.AllowUIDs.All && allowedByB
}

// newRules returns the rules of the flags that the config does not have, and where
// it has another path for one of their patterns.
func newRules(flagged []*rule.Rule, c *config.Config) (added []config.NewRule, rivals []string) {
	rules := rule.ByPattern(c.Rules.All())
	for _, r := range flagged {
		existing := rules[r.Pattern.URL("*")]
		samePath := func(other *rule.Rule) bool { return fmt.Sprint(other.Paths) == fmt.Sprint(r.Paths) }
		if slices.ContainsFunc(existing, samePath) {
			continue
		}
		added = append(added, config.NewRule{Pattern: r.Pattern.Text, Path: r.Paths[0]})
		for _, other := range existing {
			rivals = append(rivals, other.Source)
		}
	}
	return added, rivals
}

// withVaultBlock gives a config that is about to get its first rule the vault
// block of a first config, unless it has one or the shell names no Vault.
func (o Options) withVaultBlock(path string, text []byte, shell *config.Config) []byte {
	bare, err := parse(path, text, nil)
	if shell.Vault.Address == "" || err == nil && bare.Vault.Address != "" {
		return text
	}
	first, err := config.Source{Flags: config.Flags{Rules: o.Source.Flags.Rules}, Env: o.Source.Env}.Render()
	if err != nil {
		return text
	}
	rendered, _ := hclwrite.ParseConfig(first, "", hcl.InitialPos) // credd has just written it
	block := "\n" + string(rendered.Body().FirstMatchingBlock("vault", nil).BuildTokens(nil).Bytes())
	if strings.Contains(string(text), "\r\n") {
		block = strings.ReplaceAll(block, "\n", "\r\n")
	}
	longer := slices.Concat(text, []byte(block))
	if _, err := parse(path, longer, o.Source.Env); err != nil {
		return text // it has a vault block with no address, which a note will say
	}
	return longer
}
