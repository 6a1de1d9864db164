package docker

import (
	helper "credd/internal/helper/docker"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// returnLogins edits c to hold the logins that credd's helper has kept beside it,
// since docker is about to stop asking for them. The change that it returns
// removes their file, and must come after the one that writes c.
func returnLogins(c *Config, path string) ([]wiring.Change, error) {
	kept, file, err := ReadConfig(helper.LoginsFile(path))
	if err != nil || !file.Exists {
		return nil, err
	}
	for _, l := range kept.Logins {
		switch {
		case l.Err != nil:
			return nil, userfile.Unparsable(file.Path, l.Err)
		case isInline(l):
			helper.PutLogin(c.doc, l.Server, l.Credential)
		}
	}
	return []wiring.Change{{Action: wiring.Remove, Path: file.Path, Before: file.Text}}, nil
}
