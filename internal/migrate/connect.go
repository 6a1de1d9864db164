package migrate

import (
	"cmp"
	"slices"

	"credd/internal/config"
	"credd/internal/failure"
	"credd/internal/setup"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// A newConfig is the user's config file, and what it would be with more rules.
type newConfig struct {
	*config.Config
	file userfile.File
	text string
}

// configWith reads the config file, or makes a first one, and adds rules to it.
func configWith(source config.Source, rules []config.NewRule) (newConfig, error) {
	file, err := userfile.Load(cmp.Or(source.File, socket.UserConfig()))
	if err != nil {
		return newConfig{}, err
	}
	// Wiring the clients for this config would unwire the hosts of that one.
	wired := cmp.Or(socket.WiredConfig(), socket.UserConfig())
	if userfile.Exists(wired) && !userfile.SameFile(wired, file.Path) {
		return newConfig{}, failure.Fault.Failf("the clients use %s, and not %s", wired, file.Path).
			WithHint("import with `--config %s`, or first run `credd setup --config %s`", wired, file.Path)
	}
	raw := []byte(file.Text)
	if file.Exists {
		raw, err = config.AddRules(file.Path, raw, rules...)
	} else {
		raw, err = source.Render(rules...)
	}
	if err != nil {
		return newConfig{}, err
	}
	if len(rules) > 0 && !userfile.Replaceable(file.Path) {
		return newConfig{}, failure.Fault.Failf("%s cannot be written, so the rules have no place", file.Path).
			WithHint("make a config of your own at %s, with `include = [%q]` at its top",
				socket.UserConfig(), file.Path)
	}
	text, err := userfile.Decode(raw)
	if err != nil {
		return newConfig{}, err
	}
	source.File = file.Path
	c, err := source.Parse(text)
	return newConfig{c, file, string(raw)}, err
}

// connect adds the report's rules to the config, reads the logins back and wires
// the clients. It returns no daemon if credd serves none of the logins.
func connect(o Options, found scanned, report *Report) (*daemon, error) {
	if o.Source.File == "" && len(report.Rules) == 0 {
		return nil, nil
	}
	d := &daemon{socket: o.Socket}
	err := carryOut(o, report, func(p *wiring.Plan) error {
		c, err := configWith(o.Source, report.Rules)
		if err != nil {
			return err
		}
		d.config = c.Config
		p.Write(c.file, c.text, wiring.FileOptions{Mode: 0o600})
		return setup.PlanLaunch(p, c.Config)
	})
	if err != nil {
		return nil, err
	}

	var take []string
	if o.DryRun {
		take = d.markCompared(report.Logins)
	} else {
		take, err = d.readBackAll(report.Logins, found.others())
	}
	if err != nil || !slices.ContainsFunc(report.Logins, (*Item).inVault) {
		return nil, err
	}
	// The config may also have rules that setup has held back.
	var imported []string
	for _, r := range report.Rules {
		imported = append(imported, r.Pattern)
	}
	needs, notes, err := setup.CheckedNeeds(d.config, o.Socket, imported)
	if err != nil {
		return nil, err
	}
	report.Notes = append(report.Notes, notes...)
	return d, carryOut(o, report, func(p *wiring.Plan) error {
		p.TakeRegistries = take
		return setup.Wire(p, needs)
	})
}

// carryOut makes changes to the home, or in a dry run plans them, and reports them.
func carryOut(o Options, report *Report, steps wiring.Steps) error {
	run := setup.Apply
	if o.DryRun {
		run = setup.Preview
	}
	p, err := run(steps)
	if err != nil {
		return err
	}
	for _, c := range p.Changes {
		report.Changes = append(report.Changes, Change{c.Action, c.Path})
	}
	report.Notes = append(report.Notes, p.Notes...)
	return nil
}
