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
// changes nothing: call it from the steps of an [Apply], and then call Plan. To
// make the clients ask for the new hosts, follow with [CheckedNeeds] and [Wire].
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
				userfile.ShellQuote(wired), userfile.ShellQuote(file.Path))
	}
	edited, err := source.Edit(file, rules...)
	return ConfigChange{edited, file}, err
}

// Plan adds the change to p, and has helpers start the daemon on that config.
func (c ConfigChange) Plan(p *wiring.Plan) error {
	p.Write(c.File, c.Text, wiring.FileOptions{Mode: 0o600})
	return planLaunch(p, c.Config)
}
