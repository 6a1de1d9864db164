package setup

import (
	"cmp"
	"os"

	"credd/internal/config"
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
// Where it [FollowsDaemon], there is no config to write.
func (o Options) Steps() (wiring.Steps, error) {
	if o.Source.Flags.Auth != "" {
		o.Source.Flags.UsesVault = true // a login is reason enough for a config
	}
	if FollowsDaemon(o.Socket, o.Source) {
		return o.stepsFromDaemon()
	}
	var first configured
	trial, err := Preview(func(p *wiring.Plan) (err error) {
		first, err = o.configure(p, verdict{})
		return err
	})
	if err != nil {
		return nil, err
	}
	asked := takeovers(trial.Home, first.needs, Consent{Force: o.Force})
	for _, r := range first.corrected {
		// Its host is credd's already, so no helper could keep it. But the path is new.
		asked = append(asked, takeover{Client: r.Clients[0], Pattern: r.Pattern})
	}
	checked := o.checkTakeovers(first.shell, asked)
	return func(p *wiring.Plan) error {
		_, err := o.configure(p, checked)
		p.Notes = append(p.Notes, checked.notes...)
		return err
	}, nil
}

func (o Options) configFile() string { return cmp.Or(o.Source.File, socket.UserConfig()) }

// A configured is what planning has found out about the config.
type configured struct {
	shell     *config.Config // as this shell sees it, with its flags and variables
	needs     wiring.Needs   // of the config that is saved
	corrected []*rule.Rule   // as they were before a flag gave them another path
}

func (o Options) configure(p *wiring.Plan, checked verdict) (configured, error) {
	path := o.configFile()
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return configured{}, failure.Fault.Failf("the config %s is not a file that a daemon can read later", path).
			WithHint("save it as one")
	}
	if err == nil {
		o.Source.File = path // it may have been made since the source was located
	}
	shell, err := o.Source.Load()
	if err != nil {
		return configured{}, err
	}
	edited, err := o.planConfig(p, path, shell)
	if err != nil {
		return configured{}, err
	}
	saved, err := o.parseAsDaemon(path, edited.Text, shell)
	if err != nil {
		return configured{}, err
	}
	o.noteDifferences(&p.Notes, shell, saved)
	o.noteSSH(p, saved)
	for _, r := range saved.Rules.All() {
		for _, warning := range r.Warnings() {
			p.Notes.Addf("`credd explain URL` shows how a request is answered", "%s", warning)
		}
	}
	needs := wiring.NeedsOf(saved)
	return configured{shell, needs, edited.Corrected}, Wire(p, checked.narrow(needs), Consent{Force: o.Force})
}

// planConfig writes a first config, or edits the one at path.
func (o Options) planConfig(p *wiring.Plan, path string, shell *config.Config) (config.Edited, error) {
	file, err := userfile.Load(path)
	if err != nil {
		return config.Edited{}, err
	}
	if !file.Exists && shell.NeedsVault() && shell.Vault.Address == "" {
		return config.Edited{}, failure.Fault.Failf("there is no Vault address for the config").
			WithHint("set VAULT_ADDR, as for `vault login`")
	}
	edited, err := o.Source.Edit(file)
	if err != nil {
		return config.Edited{}, err
	}
	if !file.Exists || digest(file.Text) == p.Ledger.ConfigDigest {
		p.Ledger.ConfigDigest = digest(edited.Text)
	}
	for _, r := range edited.Corrected {
		p.Notes.Addf("", "the rule for %s at %s no longer reads %s", r.Pattern.Text, r.Source, r.Paths[0])
	}
	return edited, ConfigChange{edited, file}.plan(p)
}

// parseAsDaemon sees what a daemon that a helper starts will see.
func (o Options) parseAsDaemon(path, raw string, shell *config.Config) (*config.Config, error) {
	text, err := userfile.Decode([]byte(raw))
	if err != nil {
		return nil, err
	}
	launch, env := launchFor(shell), config.Env{}
	for name, value := range o.Source.Env {
		if name, given := launch.NameFor(name); given {
			env[name] = value
		}
	}
	return config.Source{File: path, Env: env}.Parse(text)
}
