//go:build e2e

package check

import (
	"fmt"
	"testing"

	"credd/internal/check"
	"credd/test/lab"
)

// An empty helper makes docker take the file's own login, whatever the credsStore has.
func TestAnEmptyHelperSendsDockerToTheFile(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	image := forge.AddImage(t, "team/app")
	l.setup(t, l.rule(t, forge.Host, forge.Password()))
	config := `{"credsStore": "vault", "credHelpers": {%s}, "auths": {%q: {"auth": %q}}}`
	stale := lab.BasicAuth("ci", lab.Canary())

	l.WriteFile(t, ".docker/config.json", fmt.Sprintf(config, "", forge.Host, stale))
	l.MustRun(t, "docker", "manifest", "inspect", image)
	wantAll(t, run(t, l.User, "--client", "docker", image), 1, check.OK)

	path := l.WriteFile(t, ".docker/config.json", fmt.Sprintf(config, `"`+forge.Host+`": ""`, forge.Host, stale))
	l.MustFail(t, "docker", "manifest", "inspect", image)
	wantAll(t, run(t, l.User, "--client", "docker", image), 1, check.NotWired, path)
}

// tofu takes the login that fits most closely, from whichever of its files.
func TestPodmansLoginForAPathComesBeforeCreddInTofu(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	inTeam, elsewhere := addProject(t, forge, "team/app").oci, addProject(t, forge, "other/app").oci
	l.setup(t, l.rule(t, forge.Host, forge.Password()))
	path := l.WriteFile(t, l.RuntimeDir+"/containers/auth.json",
		fmt.Sprintf(`{"auths": {"%s/team": {"auth": %q}}}`, forge.Host, lab.BasicAuth("ci", lab.Canary())))

	project := l.Project(t, lab.RootModule(elsewhere))
	project.MustRun(t, "tofu", "get")
	wantAll(t, run(t, project), 1, check.OK)

	project = l.Project(t, lab.RootModule(inTeam))
	project.MustFail(t, "tofu", "get")
	wantAll(t, run(t, project), 1, check.NotWired, path)
}
