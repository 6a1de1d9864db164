package aws

import (
	"os"
	"os/user"
	"path/filepath"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
)

// WireCommand gives the command a copy of the user's config file that has credd's
// profiles, and no secret.
func (Tool) WireCommand(c *wiring.Command, n wiring.Needs) error {
	if len(n.AWSProfiles) == 0 {
		return nil
	}
	home := homeDir()
	original := userConfig(home)
	if !credential.FitsLine(c.Bin + c.Dir + string(original)) {
		return failure.Fault.Failf("AWS's config file cannot name a path that has a line break").
			WithHint("check TMPDIR, %s, and the folder that credd is in", configVariable)
	}
	config, err := readSections(string(original))
	if err != nil {
		c.Notes = append(c.Notes, err)
	}
	config = config.withoutSecrets(c.Bin, original)

	// The socket is named so that the profile outlasts a change of CREDD_SOCKET,
	// as under a second `credd run`.
	credd := program{c.Bin, []string{"--socket", filepath.Join(c.Dir, socket.Name)}}
	for _, profile := range n.AWSProfiles {
		config = config.withProfile(profile, credd)
		c.Notes = append(c.Notes, storedKeysThatWin(home, profile.Name)...)
	}
	c.Notes = append(c.Notes, variablesThatWin()...)

	path := filepath.Join(c.Dir, "aws-config")
	c.Setenv(configVariable, path)
	return os.WriteFile(path, []byte(wiring.Generated+config.text()), 0o600)
}

// UnwireCommand has nothing to do, since the copy of the config goes with the command's folder.
func (Tool) UnwireCommand(*wiring.Command) error { return nil }

// homeDir looks where AWS's clients do. It is never a relative path, which would
// take a checkout's .aws/config for the user's.
func homeDir() string {
	home, err := os.UserHomeDir()
	if err == nil {
		return home
	}
	account, err := user.Current()
	if err == nil && account.HomeDir != "" {
		return account.HomeDir
	}
	return "/"
}
