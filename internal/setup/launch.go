package setup

import (
	"slices"
	"strings"

	"credd/internal/auth"
	"credd/internal/config"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// planLaunch records how a helper is to start the daemon for a config.
func planLaunch(p *wiring.Plan, c *config.Config) error {
	file, err := userfile.Load(socket.LaunchFile())
	if err != nil {
		return err
	}
	lines := launchFor(c).Text()
	switch {
	case lines != "":
		p.Write(file, wiring.Generated+lines, wiring.FileOptions{Mode: 0o644})
	case file.Exists:
		p.Restore(file, "", true, wiring.FileOptions{})
	}
	return nil
}

func launchFor(c *config.Config) socket.Launch {
	var launch socket.Launch
	if c.File != socket.UserConfig() {
		launch.Config = c.File
	}
	for _, v := range c.Vaults() {
		for _, key := range v.Auth.Describe().Keys {
			name := v.Auth.Values[key.Name]
			if key.Kind == auth.Variable && !launch.Passes(name) {
				launch.Keep = append(launch.Keep, name)
			}
		}
	}
	return launch
}

// noteDifferences says where the daemon will not see what this shell sees.
func (o Options) noteDifferences(notes *wiring.Notes, shell, saved *config.Config) {
	const unseen = "a daemon that starts by itself does not see %s"
	const serveYourself = "run `credd serve` from this shell, or "
	here, there := shell.Vault, saved.Vault
	takesTokens := here.Auth.Describe().TakesTokens
	switch {
	case !shell.NeedsVault():
	case here.Address == "", here.Address != there.Address,
		here.Namespace != there.Namespace, here.TLS != there.TLS:
		notes.Addf("put Vault's address, CA and namespace in the vault block of "+saved.File,
			"a daemon that starts by itself does not take those from VAULT_* variables")
	case here.Auth.Token.IsSet():
		notes.Addf("run `vault login` or `credd login` if you have not", unseen, "VAULT_TOKEN")
	case takesTokens && o.setAmong(auth.TokenVariables) != "":
		notes.Addf(serveYourself+"`vault print token | credd login -`", unseen, o.setAmong(auth.TokenVariables))
	}
	if usesCloudIdentity(shell) && o.setAmong(socket.CloudChoices) != "" {
		notes.Addf(serveYourself+"make that identity your default", unseen, o.setAmong(socket.CloudChoices))
	}
}

// setAmong lists those of these variables that the shell has set.
func (o Options) setAmong(names []string) string {
	isUnset := func(name string) bool { return o.Source.Env[name].Len() == 0 }
	return strings.Join(slices.DeleteFunc(slices.Clone(names), isUnset), ", ")
}

func usesCloudIdentity(c *config.Config) bool {
	return slices.ContainsFunc(c.Vaults(), func(v config.Vault) bool {
		return v.Auth.Method == "aws" || v.Auth.Method == "gcp"
	})
}
