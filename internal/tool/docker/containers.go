package docker

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/BurntSushi/toml"

	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// podman, buildah and skopeo ignore credsStore. They ask a helper about every host
// only if registries.conf lists it.
type registriesConf struct {
	Helpers []string `toml:"credential-helpers"`
}

// ownLoginsHelper stands in that list for their own files and docker's config.
const ownLoginsHelper = "containers-auth.json"

// userRegistriesConf is under the home whatever XDG_CONFIG_HOME says.
func userRegistriesConf(home string) string {
	return filepath.Join(home, ".config", "containers", "registries.conf")
}

// The last file that has a list wins, so this one's name sorts late.
func containersDropIn(home string) string {
	return filepath.Join(userRegistriesConf(home)+".d", "zz-credd.conf")
}

// registriesConfFiles returns the files that podman reads, in order.
func registriesConfFiles(home string) []string {
	user, main := userRegistriesConf(home), "/etc/containers/registries.conf"
	dropIns := []string{main + ".d", user + ".d"}
	if userfile.Exists(user) {
		main, dropIns = user, dropIns[1:]
	}
	files := []string{cmp.Or(os.Getenv("CONTAINERS_REGISTRIES_CONF"), main)}
	for _, dir := range dropIns {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".conf" {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}

// helpersListedIn returns the helpers that these files have podman ask about every host, in order.
func helpersListedIn(files []string) []string {
	for _, file := range slices.Backward(files) {
		var conf registriesConf
		text, _ := userfile.Read(file)
		if toml.Unmarshal(text, &conf) == nil && len(conf.Helpers) > 0 { // podman reports a broken file
			return conf.Helpers
		}
	}
	return []string{ownLoginsHelper}
}

// wireContainers adds credd to the end of the user's list, while a wildcard needs it.
func wireContainers(p *wiring.Plan, n wiring.Needs) error {
	path := containersDropIn(p.Home)
	others := slices.DeleteFunc(registriesConfFiles(p.Home), func(file string) bool { return file == path })
	helpers := helpersListedIn(others)
	// A helper that podman cannot find would fail each pull, even of a public image.
	isUsable := userfile.Exists(path) || wiring.Installed(likePodman...) && wiring.Installed(wiring.DockerHelper)
	if !HasWildcard(n) || !isUsable || slices.Contains(helpers, wiring.HelperName) {
		p.RemoveIfMade(path)
		return nil
	}
	old, err := userfile.Load(path)
	if err != nil {
		return err
	}
	line, _ := toml.Marshal(registriesConf{append(helpers, wiring.HelperName)}) // strings only
	switch text := wiring.Generated + string(line); {
	case text == old.Text:
	case userfile.Replaceable(path):
		p.Write(old, text, wiring.FileOptions{Mode: 0o644, ListsHosts: true})
	default:
		p.Notes.Addf("add to your registries.conf: "+string(line[:len(line)-1]),
			"wildcard rules do not reach podman, buildah or skopeo: %s cannot be written", path)
	}
	return nil
}
