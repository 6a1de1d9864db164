package docker

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/failure"
	helper "credd/internal/helper/docker"
	"credd/internal/tool/wiring"
)

// WireCommand gives the command a DOCKER_CONFIG of its own, with no secret in it.
func (Tool) WireCommand(c *wiring.Command, n wiring.Needs) error {
	if !n.Wants(credential.Docker) {
		return nil
	}
	dir := privateFolder(c)
	home, _ := os.UserHomeDir()
	home = cmp.Or(home, c.Dir) // without a home there are no such files
	original := helper.OwnConfigFile(home)
	user, _, err := ReadConfig(original)
	if err != nil {
		// docker too carries on without a config that it cannot read.
		c.Notes.Addf("", "the command gets none of your docker settings: %s", failure.From(err).Message)
		user, _ = ParseConfig(nil)
	}
	if err := shareFolder(original, dir); err != nil {
		return err
	}

	source := readAuthFile(cmp.Or(craneFallback(home), original))
	want := source.wanted(n)
	if user.isBlank() && want.Store == "" {
		want.Store = helper.DetectKeyring()
	}
	source.passOnLogins(c, n, &want)

	private, err := withoutSecrets(user, &c.Notes)
	if err != nil {
		return err
	}
	private.adopt(want)
	c.Setenv("DOCKER_CONFIG", dir)
	return os.WriteFile(filepath.Join(dir, configName), []byte(private.Text()), 0o600)
}

// withoutSecrets returns a copy of a config whose auths has only the marks of the
// logins that a helper holds.
func withoutSecrets(user *Config, notes *wiring.Notes) (*Config, error) {
	members, err := jsondoc.Members([]byte(user.Text()))
	if err != nil {
		return nil, err
	}
	marks := map[string]struct{}{}
	for _, l := range user.Logins {
		if !isInline(l) || !user.usesFile(helper.HelperKey(l.Server)) {
			marks[l.Server] = struct{}{}
		}
	}
	kept := map[string]json.RawMessage{}
	for _, m := range members {
		switch name := strings.ToLower(m.Name); {
		case name == authsKey:
			kept[name], _ = json.Marshal(marks) // strings only
		case name == "httpheaders", name == "proxies" && slices.Contains(m.Value, '@'):
			notes.Addf("", "the command's docker config leaves out %s, which may hold a secret", m.Name)
		default:
			kept[m.Name] = m.Value
		}
	}
	text, err := json.MarshalIndent(kept, "", "\t")
	if err != nil {
		return nil, err
	}
	return ParseConfig(text)
}
