package aws

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"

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
	if err := keepIdentity(c, home, config, n); err != nil {
		return err
	}
	config = copier{c.Bin, original, &c.Notes}.copy(config)

	// The socket is named so that the profile outlasts a change of CREDD_SOCKET,
	// as under a second `credd run`.
	credd := program{c.Bin, []string{"--socket", filepath.Join(c.Dir, socket.Name)}}
	for _, profile := range n.AWSProfiles {
		config = config.withProfile(profile, credd)
	}

	path := filepath.Join(c.Dir, "aws-config")
	c.Setenv(configVariable, path)
	return os.WriteFile(path, []byte(wiring.Generated+config.text()), 0o600)
}

// identityVariables are those from which a client would get keys before it looks at
// the profile in AWS_PROFILE, and those that go with them.
var identityVariables = []string{
	"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN",
	"AWS_CREDENTIAL_EXPIRATION", "AWS_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE",
}

// keepIdentity sees to it that a command whose profile is credd's acts as that
// profile. For credd's other profiles, which the command may choose, it notes what wins.
func keepIdentity(c *wiring.Command, home string, config sections, n wiring.Needs) error {
	chosen := cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"), "default")
	chain := config.chainToCredd(chosen, n)
	if chain != nil {
		c.Withheld = append(c.Withheld, identityVariables...)
		if os.Getenv("AWS_PROFILE") != "" {
			c.Withheld = append(c.Withheld, "AWS_DEFAULT_PROFILE") // some clients prefer it
		}
	}
	for _, name := range chain {
		if source, found := winnerInCredentials(home, name); found {
			return failure.Fault.Failf("the command would not act as credd's AWS profile %q: %s comes first", name, source).
				WithHint("rename that section, or the aws_profile")
		}
	}
	for _, profile := range n.AWSProfiles {
		if source, found := winnerInCredentials(home, profile.Name); found {
			c.Notes.Addf("rename that section, or the aws_profile", "%s wins over credd's AWS profile %q", source, profile.Name)
		}
	}
	for _, source := range KeySources(home, chosen) { // The variables are the same for each profile.
		if source.Variable != "" && chain == nil {
			c.Notes.Addf("set AWS_PROFILE for `credd run` itself, or give the client --profile",
				"%s is set, and wins over an AWS_PROFILE that the command sets", source)
		}
	}
	return nil
}

// chainToCredd returns a profile and those from which it gets its keys, if the last of
// them is credd's. Otherwise it returns nil.
func (all sections) chainToCredd(name string, n wiring.Needs) (chain []string) {
	isCredds := func(name string) bool {
		return slices.ContainsFunc(n.AWSProfiles, func(p wiring.AWSProfile) bool { return p.Name == name })
	}
	for name != "" && !slices.Contains(chain, name) {
		chain = append(chain, name)
		s := all.find(profileHeader(name))
		if isCredds(name) || isCredds(s.calledProfile()) {
			return chain
		}
		name = s.get(sourceProfile)
	}
	return nil
}

// winnerInCredentials returns a source in ~/.aws/credentials. Each of those comes before
// a process in the config file, and the command gets that file as it is.
func winnerInCredentials(home, profile string) (KeySource, bool) {
	for _, source := range KeySources(home, profile) {
		if source.File == credentialsFile(home) && source.CreddProfile == "" {
			return source, true
		}
	}
	return KeySource{}, false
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
