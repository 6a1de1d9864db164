// Package docker makes docker, and the programs that share its config.json, call
// credd's helper. That file has two keys for it: credHelpers names a helper for
// each exact host, and credsStore one for all the others.
package docker

import (
	"os"
	"path/filepath"
	"slices"

	"credd/internal/credential"
	helper "credd/internal/helper/docker"
	"credd/internal/rule"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// Tool is docker.
type Tool struct{}

const configName = helper.ConfigName

// defaultConfigFile is the one that tofu reads, and that crane looks for,
// whatever DOCKER_CONFIG says.
func defaultConfigFile(home string) string { return filepath.Join(home, ".docker", configName) }

// craneFallback returns the file of podman's that crane is using, if any. It does
// so only for as long as docker has no config.
func craneFallback(home string) string {
	if userfile.Exists(defaultConfigFile(home)) || userfile.Exists(helper.OwnConfigFile(home)) {
		return ""
	}
	files := append([]string{os.Getenv(authFileVariable)}, sharedAuthFiles(home)...)
	first := slices.IndexFunc(files, userfile.Exists)
	if first < 0 {
		return ""
	}
	return files[first]
}

// sharedAuthFiles returns the files of podman's that crane and tofu know too.
func sharedAuthFiles(home string) []string {
	var files []string
	for _, dir := range []string{os.Getenv("XDG_RUNTIME_DIR"), userfile.ConfigHome(home)} {
		if dir != "" {
			files = append(files, filepath.Join(dir, "containers", "auth.json"))
		}
	}
	return files
}

// KeyringHosts returns the credsStore in ~/.docker/config.json, unless it is
// credd, and the hosts for which tofu asks that. tofu prefers a login in a file.
func KeyringHosts(home string) (keyring string, hosts []string) {
	inFile := map[string]bool{}
	for _, path := range TofuFiles(home) {
		for _, l := range readAuthFile(path).Logins {
			inFile[l.Server] = inFile[l.Server] || l.Credential.Password.IsSet()
		}
	}
	keys := readAuthFile(defaultConfigFile(home))
	return keys.keyring(), slices.DeleteFunc(keys.keyringKeys(), func(host string) bool { return inFile[host] })
}

// Hosts returns the keys of credHelpers that n calls for.
func Hosts(n wiring.Needs) []string {
	var hosts []string
	for _, p := range n.Docker {
		if p.IsOneHost() {
			hosts = append(hosts, hostKeys(p)...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// hostKeys returns those for one host. docker compares them exactly, so there is one
// for each spelling.
func hostKeys(p rule.Pattern) []string {
	host, _ := p.ExactHost()
	return append([]string{credential.ParseAddress(p.Text).Host}, spellings(host)...)
}

func spellings(host string) []string {
	if slices.Contains(credential.DockerHubSpellings, host) {
		return credential.DockerHubSpellings
	}
	return []string{host}
}

// HasWildcard reports whether a docker rule has no exact host.
func HasWildcard(n wiring.Needs) bool {
	return slices.ContainsFunc(n.Docker, func(p rule.Pattern) bool {
		_, exact := p.ExactHost()
		return !exact
	})
}

// needsStore reports whether the helper is to be the credsStore: a key of
// credHelpers is one exact host, and its helper is never told the path.
func needsStore(n wiring.Needs) bool {
	return n.WantsManyHosts(credential.Docker) && !slices.Contains(n.ExactOnly, credential.Docker)
}
