package setup

import (
	"cmp"

	"credd/internal/config"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// A ConfigChange is the config file that the clients use, and what it would be with
// more rules.
type ConfigChange struct {
	config.Edited
	File userfile.File
}

// AddRules reads the config file, or makes a first one, and adds rules to it. It
// changes nothing.
func AddRules(source config.Source, rules ...config.NewRule) (ConfigChange, error) {
	file, err := userfile.Load(cmp.Or(source.File, socket.UserConfig()))
	if err != nil {
		return ConfigChange{}, err
	}
	// Wiring the clients for this config would unwire the hosts of that one.
	wired := cmp.Or(socket.WiredConfig(), socket.UserConfig())
	if userfile.Exists(wired) && !userfile.SameFile(wired, file.Path) {
		return ConfigChange{}, failure.Fault.Failf("the clients use %s, and not %s", wired, file.Path).
			WithHint("pass `--config %s`, or first run `credd setup --config %s`",
				failure.ShellWord(wired), failure.ShellWord(file.Path))
	}
	edited, err := source.Edit(file, rules...)
	return ConfigChange{edited, file}, err
}

// PlanRules is [AddRules] as a step of an [Apply], and returns the new config. To make
// the clients ask for the new hosts, follow with [CheckedNeeds] and [Wire].
func PlanRules(p *wiring.Plan, source config.Source, rules ...config.NewRule) (*config.Config, error) {
	c, err := AddRules(source, rules...)
	if err != nil {
		return nil, err
	}
	return c.Config, c.plan(p)
}

// plan adds the change to p, and has helpers start the daemon on that config.
func (c ConfigChange) plan(p *wiring.Plan) error {
	p.Write(c.File, c.Text, wiring.FileOptions{Mode: 0o600})
	return planLaunch(p, c.Config)
}

// AddRuleAfter adds a rule to the config of the user's daemon, and wires the clients for
// it, once store has had that daemon put a login at its path. So a path that Vault
// refuses leaves no rule behind, and no client loses its own login for an empty secret.
func AddRuleAfter(store func() error, source config.Source, daemon socket.Path, r config.NewRule) (*wiring.Plan, error) {
	if !daemon.Personal {
		return nil, failure.Fault.Failf("--path changes your own config, and the daemon at %s is not the one that runs on it", daemon.File).
			WithHint("add the rule to that daemon's config, or leave the `credd run` that this is in")
	}
	if _, err := AddRules(source, r); err != nil {
		return nil, err
	}
	var (
		all    wiring.Plan
		edited *config.Config
	)
	apply := func(steps wiring.Steps) error {
		p, err := Apply(steps)
		if err != nil {
			return err
		}
		all.Changes, all.Notes = append(all.Changes, p.Changes...), append(all.Notes, p.Notes...)
		return UpdateDaemon(daemon, p)
	}
	add := func(rules ...config.NewRule) wiring.Steps {
		return func(p *wiring.Plan) (err error) {
			edited, err = PlanRules(p, source, rules...)
			return err
		}
	}
	// The daemon needs a config with a Vault before it can store anything.
	source.Flags.UsesVault = true
	if err := apply(add()); err != nil {
		return &all, err
	}
	if err := store(); err != nil {
		return &all, err
	}
	if err := apply(add(r)); err != nil {
		return &all, err
	}
	needs, notes, err := CheckedNeeds(edited, daemon, []string{r.Pattern})
	if err != nil {
		return &all, err
	}
	all.Notes = append(all.Notes, notes...)
	return &all, apply(func(p *wiring.Plan) error { return Wire(p, needs, Consent{}) })
}
