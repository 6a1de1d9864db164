package docker

import (
	"fmt"
	"testing"

	"credd/internal/tool/lookup/lookuptest"
)

func TestSources(t *testing.T) {
	const (
		dockers = ".docker/config.json"
		podmans = "run/containers/auth.json"
		helms   = "helm/registry/config.json"
		login   = `{"auth": "bWU6cHc="}`
	)
	// Each entry has a line of its own, from the second on.
	config := func(settings string, keys ...string) string {
		text := "{" + settings + `"auths": {`
		for _, key := range keys {
			text += fmt.Sprintf("\n%q: %s,", key, login)
		}
		return text + `"other.test": {}}}`
	}
	home := func(program string, files lookuptest.Files, want ...string) lookuptest.Case {
		files[".config/containers/registries.conf"] = "" // in place of the machine's
		env := []string{"HELM_CONFIG_HOME=~/helm"}
		return lookuptest.Case{Files: files, Env: env, Program: program, URL: "https://r.test/team/app", Want: want}
	}
	withVariable := func(c lookuptest.Case) lookuptest.Case {
		c.Env = append(c.Env, `DOCKER_AUTH_CONFIG={"auths": {"r.test": `+login+`}}`)
		return c
	}
	type files = lookuptest.Files
	const ring, inDockers = `"credsStore": "ring",`, " in ~/" + dockers
	lookuptest.Run(t, Read, map[string]lookuptest.Case{
		"docker takes the exact key before a URL": home(dockerCLI, files{dockers: config("", "https://r.test/v1/", "r.test")},
			"the login"+inDockers+":3", "the login"+inDockers+":2"),
		"a store hides the file": home(dockerCLI, files{dockers: config(ring, "r.test")}, "docker-credential-ring"+inDockers),
		"a host's helper hides the store": home(dockerCLI, files{dockers: config(ring + `"credHelpers": {"r.test": "own"},`)},
			"docker-credential-own"+inDockers),
		"an empty helper means the file": home(dockerCLI, files{dockers: config(ring+`"credHelpers": {"r.test": ""},`, "r.test")},
			"the login"+inDockers+":2"),
		"a registry token comes before a helper": home(dockerCLI,
			files{dockers: "{" + ring + `"auths": {"r.test": {"registrytoken": "t"}}}`},
			"the login"+inDockers+":1", "docker-credential-ring"+inDockers),
		"the variable comes first": withVariable(home(dockerCLI, files{dockers: config(ring)},
			"the login for r.test in DOCKER_AUTH_CONFIG", "docker-credential-ring"+inDockers)),

		"crane takes podman's file while docker has none": home(crane, files{podmans: config("", "r.test")},
			"the login in ~/"+podmans+":2"),
		"crane leaves it once docker has one":       home(crane, files{podmans: config("", "r.test"), dockers: "{}"}),
		"crane needs a file, even for the variable": withVariable(home(crane, files{})),

		"podman takes the longest path, and its own file first": home(podman,
			files{podmans: config("", "r.test", "r.test/team"), dockers: config("", "r.test/team/app")},
			"the login in ~/"+podmans+":3", "the login in ~/"+podmans+":2", "the login"+inDockers+":2"),
		"podman ignores a store": home(podman, files{dockers: config(ring, "r.test")}, "the login"+inDockers+":2"),

		"helm takes its own file first": home(helm, files{helms: config("", "r.test"), dockers: config(ring)},
			"the login in ~/"+helms+":2", "docker-credential-ring"+inDockers),
		"to helm an empty helper is none": home(helm, files{dockers: config(ring+`"credHelpers": {"r.test": ""},`, "r.test")},
			"docker-credential-ring"+inDockers),
	})
}
