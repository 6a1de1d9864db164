package docker

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"credd/internal/credential"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// engineDir holds the config of docker's daemon.
const engineDir = "/etc/docker"

// CADir returns the folder in which docker's daemon looks for a registry's CA.
func CADir(host string) string { return filepath.Join(engineDir, "certs.d", host) }

// Detours are the settings with which a builder on this machine does not simply ask
// the registry in an image's name, over TLS that it verifies.
type Detours struct {
	registries map[string]registryEntry // of registries.conf, by prefix
	shortNames string                   // a file that decides where a name without a host is
	broken     string                   // a file of registries.conf that is not TOML
	engineFile string                   // docker's daemon.json
	engine     struct {
		Mirrors  []string `json:"registry-mirrors"` // of Docker Hub
		Insecure []string `json:"insecure-registries"`
	}
}

// A registryEntry is a [[registry]] table of registries.conf.
type registryEntry struct {
	Prefix, Location  string
	Insecure, Blocked bool
	Mirror            []struct{ Location string }
	file              string
}

// ReadDetours reads the files of the builders that are installed.
func ReadDetours(home string) Detours {
	d := Detours{registries: map[string]registryEntry{}}
	hasDocker := wiring.Installed("docker")
	// The first two are those of a rootless daemon and of Docker Desktop.
	for _, dir := range []string{filepath.Join(userfile.ConfigHome(home), "docker"), filepath.Join(home, ".docker"), engineDir} {
		file := filepath.Join(dir, "daemon.json")
		if text, _ := userfile.Read(file); hasDocker && json.Unmarshal(text, &d.engine) == nil {
			d.engineFile = file
			break
		}
	}
	if !wiring.Installed("podman", "buildah") {
		return d
	}
	for _, file := range registriesConfFiles(home) {
		var conf struct {
			Registry []registryEntry
			Search   []string `toml:"unqualified-search-registries"`
			Aliases  map[string]string
		}
		text, _ := userfile.Read(file)
		if toml.Unmarshal(text, &conf) != nil {
			d.broken = file
		}
		for _, entry := range conf.Registry {
			entry.Prefix, entry.file = strings.TrimRight(cmp.Or(entry.Prefix, entry.Location), "/"), file
			d.registries[entry.Prefix] = entry
		}
		if !hasDocker && len(conf.Search)+len(conf.Aliases) > 0 {
			d.shortNames = file
		}
	}
	return d
}

// Of says which setting applies to an image, or returns "". written is its name as in
// a Dockerfile, and repository is the HOST/PATH that docker takes that for.
func (d Detours) Of(written, repository string) string {
	host, _, _ := strings.Cut(repository, "/")
	first, _, hasSlash := strings.Cut(written, "/")
	entry := d.entryFor(repository)
	switch {
	case d.broken != "":
		return d.broken + " decides where podman asks for it, and is not valid TOML"
	case d.shortNames != "" && (!hasSlash || !strings.ContainsAny(first, ".:")):
		return "it names no host, so podman picks one by " + d.shortNames
	case entry.Blocked:
		return "podman may not pull it, because of " + entry.file
	case len(entry.Mirror) > 0, entry.Location != "" && strings.TrimRight(entry.Location, "/") != entry.Prefix:
		return "podman asks another registry for it, because of " + entry.file
	case entry.Insecure:
		return "podman does not verify that registry, because of " + entry.file
	case host == credential.DockerHub && len(d.engine.Mirrors) > 0:
		return "docker asks a mirror for it, because of " + d.engineFile
	case slices.Contains(d.engine.Insecure, host):
		return "docker does not verify that registry, because of " + d.engineFile
	}
	return ""
}

// entryFor returns the entry with the longest prefix that fits, or the zero one.
func (d Detours) entryFor(repository string) (longest registryEntry) {
	host, _, _ := strings.Cut(repository, "/")
	name, _, _ := strings.Cut(host, ":")
	for prefix, entry := range d.registries {
		domain, isWildcard := strings.CutPrefix(prefix, "*")
		fits := isWildcard && strings.HasSuffix(name, domain) || prefix == name || strings.HasPrefix(repository+"/", prefix+"/")
		if fits && len(prefix) > len(longest.Prefix) {
			longest = entry
		}
	}
	return longest
}

// CAFiles returns the certificates that builders trust for one registry, besides
// the system's.
func CAFiles(home, host string) []string {
	var files []string
	for _, dir := range []string{
		"/etc/docker", filepath.Join(home, ".docker"),
		"/etc/containers", filepath.Join(userfile.ConfigHome(home), "containers"),
	} {
		dir = filepath.Join(dir, "certs.d", host)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".crt" {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}
