package docker

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/tool/checklist"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

const authVariable = "DOCKER_AUTH_CONFIG"

// LoginFor returns the login with which a build on this machine pulls from a
// repository. That is docker's, unless only another builder is installed.
func LoginFor(home, host, repository string) (checklist.Login, error) {
	server := host
	if host == credential.DockerHub {
		server = credential.DockerHubIndex
	}
	inVariable, _ := dockerconfig.Logins([]byte(os.Getenv(authVariable)))
	login := storedLogin(inVariable, dockerconfig.LookupAsDocker(inVariable, server), authVariable)
	if login.Exists() {
		return login, nil
	}
	hasDocker := wiring.Installed("docker", "nerdctl", "buildctl")
	if !hasDocker && wiring.Installed("podman", "buildah") {
		login, _, err := LoginAsContainers(append(podmanFiles(home), ConfigFile(home)), host,
			repository, host)
		return login, err
	}
	path := ConfigFile(home)
	c, _, err := ReadConfig(path)
	if err != nil {
		return checklist.Login{}, err
	}
	sendsPath := !hasDocker && wiring.Installed("crane", "executor") // executor is kaniko
	switch {
	case c.Helpers[server] == "" && c.Store != "" && sendsPath:
		return HelperLogin(c.Store, host+"/"+repository, server), nil
	case c.Helpers[server] != "" || c.Store != "":
		return HelperLogin(cmp.Or(c.Helpers[server], c.Store), server), nil
	case sendsPath:
		return storedLogin(c.Logins, dockerconfig.LookupAsCrane(c.Logins, server, repository), path), nil
	}
	return storedLogin(c.Logins, dockerconfig.LookupAsDocker(c.Logins, server), path), nil
}

// LoginAsContainers searches files as podman and tofu do: the first that has a
// helper or a login for the repository wins. A helper is to be asked for server.
// The first credsStore is returned apart, since podman ignores it.
func LoginAsContainers(
	files []string, host, repository, server string,
) (_ checklist.Login, store string, _ error) {
	for _, path := range files {
		c, _, err := ReadConfig(path)
		if err != nil {
			return checklist.Login{}, "", err
		}
		if c.Helpers[host] != "" {
			return HelperLogin(c.Helpers[host], server), "", nil
		}
		login := storedLogin(c.Logins, dockerconfig.Lookup(c.Logins, host, repository), path)
		if login.Exists() {
			return login, "", nil
		}
		store = cmp.Or(store, c.Store)
	}
	return checklist.Login{}, store, nil
}

// HelperLogin returns the login of docker-credential-NAME.
func HelperLogin(name string, servers ...string) checklist.Login {
	program := "docker-credential-" + name
	login := checklist.Login{Helper: []string{program, "get"}, Servers: servers}
	path, err := exec.LookPath(program)
	login.Credd = err == nil && wiring.IsHelper(path, wiring.DockerHelper)
	if !login.Credd {
		login.Origin = program
	}
	return login
}

func storedLogin(logins []dockerconfig.Login, i int, origin string) checklist.Login {
	if i < 0 || !logins[i].Credential.Password.IsSet() {
		return checklist.Login{}
	}
	return checklist.Login{Origin: origin, Stored: logins[i].Credential}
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
