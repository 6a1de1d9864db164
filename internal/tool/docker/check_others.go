package docker

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"credd/internal/credential"
	"credd/internal/tool/checklist"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// checkContainers checks podman, buildah and skopeo, which share their files.
func checkContainers(e *checklist.Exam) {
	i := slices.IndexFunc(containersClients, func(client string) bool { return wiring.Installed(client) })
	if i < 0 {
		return
	}
	client := containersClients[i]
	asksForEveryHost := registriesConfNamesCredd(e.Home)
	if HasWildcard(e.Needs) && !asksForEveryHost {
		// Without the first of the two, they would stop reading their own logins.
		const line = `credential-helpers = ["containers-auth.json", "` + wiring.HelperName + `"]`
		const dir = "~/.config/containers/registries.conf.d"
		e.Add("docker", checklist.Warn,
			fmt.Sprintf("mkdir -p %s && echo '%s' > %[1]s/credd.conf", dir, line),
			"wildcard rules do not reach podman, buildah or skopeo, which ignore credsStore; "+
				"nor do they reach docker's legacy builder")
	}
	if file := os.Getenv(authFileVariable); file != "" && !asksForEveryHost {
		checkAuthFile(e, client, file)
	}
	for _, path := range podmanFiles(e.Home) {
		checkOwnFile(e, client, path, client+" logout --authfile "+userfile.ShellQuote(path), true)
	}
}

// checkAuthFile checks the file that is read in place of docker's config.
func checkAuthFile(e *checklist.Exam, client, file string) {
	keys := keysAt(file)
	isUnwired := func(host string) bool { return keys.helperFor(host) != wiring.HelperName }
	if !slices.ContainsFunc(Hosts(e.Needs), isUnwired) {
		return
	}
	fix := "unset " + authFileVariable
	if !servesAll(e, keys.Logins) {
		fix = fmt.Sprintf(`copy the "credHelpers" of %s into %s`, ConfigFile(e.Home), file)
	}
	e.Add("docker", checklist.Fail, fix,
		"%s makes %s pass over docker's config, and so credd", authFileVariable, client)
}

// registriesConfNamesCredd reports whether the last credential-helpers line that
// podman reads has credd's helper.
func registriesConfNamesCredd(home string) bool {
	user := filepath.Join(home, ".config", "containers", "registries.conf")
	main := "/etc/containers/registries.conf"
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
	line := regexp.MustCompile(`(?m)^\s*"?credential-helpers"?\s*=\s*\[[^\]]*`)
	for _, file := range slices.Backward(files) {
		text, _ := os.ReadFile(file)
		if helpers := line.Find(text); helpers != nil {
			return regexp.MustCompile(`["']` + wiring.HelperName + `["']`).Match(helpers)
		}
	}
	return false
}

// checkHelm checks the file that helm reads before docker's.
func checkHelm(e *checklist.Exam) {
	if !wiring.Installed("helm") {
		return
	}
	dir := userfile.ConfigHome(e.Home)
	if runtime.GOOS == "darwin" && os.Getenv("XDG_CONFIG_HOME") == "" {
		dir = filepath.Join(e.Home, "Library", "Preferences")
	}
	dir = cmp.Or(os.Getenv("HELM_CONFIG_HOME"), filepath.Join(dir, "helm"))
	path := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), filepath.Join(dir, "registry", "config.json"))
	if path != ConfigFile(e.Home) {
		checkOwnFile(e, "helm", path, "helm registry logout", false)
	}
}

// checkOwnFile finds the logins and helpers in a client's own file, which win
// over docker's config. logout is its command, less the registry.
func checkOwnFile(e *checklist.Exam, client, path, logout string, importable bool) {
	keys := keysAt(path)
	for _, l := range keys.Logins {
		isLogin := isInline(l) && keys.helperFor(l.Server) == "" || keys.keyring() != ""
		if isLogin && checklist.Covers(e.Needs.Docker, l.Server) {
			e.AddRival("docker", checklist.Rival{
				Client: credential.Docker, URL: l.Server, InFile: importable,
				Detail: fmt.Sprintf("%s has a login for %s, which %s takes before credd's", path,
					l.Server, client),
				Remove: logout + " " + userfile.ShellQuote(l.Server),
			})
		}
	}
	for _, host := range slices.Sorted(maps.Keys(keys.Helpers)) {
		if helper := keys.Helpers[host]; helper != wiring.HelperName && checklist.Covers(e.Needs.Docker, host) {
			e.AddRival("docker", checklist.Rival{
				Client: credential.Docker, URL: host,
				Detail: fmt.Sprintf("%s gives %s to docker-credential-%s, which %s asks in place of credd",
					path, host, helper, client),
				Remove: `delete that entry of "credHelpers"`,
			})
		}
	}
}
