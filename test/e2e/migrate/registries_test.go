//go:build e2e

package migrate

import (
	"slices"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestHelmsRegistryLoginMoves(t *testing.T) {
	t.Parallel()
	h, s, password := newHome(t), newSite(t), lab.Canary()
	chart := lab.Files{"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n"}.Write(t, lab.Dir(t))
	h.Stdin(password).MustRun(t, "helm", "registry", "login", s.Host, "--username", "hal", "--password-stdin")
	h.MustRun(t, "helm", "package", chart)
	h.MustRun(t, "helm", "push", "app-1.0.0.tgz", "oci://"+s.Host+"/charts")

	lab.MustContain(t, h.mustImport(t, "--remove").Stdout, "helm/registry/config.json")
	h.MustNotLeak(t, password)
	s.Reset()
	h.MustRun(t, "helm", "show", "chart", "oci://"+s.Host+"/charts/app", "--version", "1.0.0")
	isOther := func(a lab.Attempt) bool { return a.Username != "hal" || a.Password != password }
	if attempts := s.Attempts(); len(attempts) == 0 || slices.ContainsFunc(attempts, isOther) {
		t.Errorf("helm did not send its login, but: %v", attempts)
	}
	if report := h.MustRun(t, "credd", "doctor").Stdout; !strings.Contains(report, " 0 warnings") {
		t.Errorf("doctor says:\n%s", report)
	}
}

func TestALoginThatCreddsHelperKeptMoves(t *testing.T) {
	t.Parallel()
	h, s, password := newHome(t), newSite(t), lab.Canary()
	h.Put(t, "wildcard")
	h.MustRun(t, "credd", "setup", "--rule", "*.example.test="+h.KV+"/wildcard")
	h.Stdin(password).MustRun(t, "crane", "auth", "login", s.Host, "--username", "dora", "--password-stdin")
	lab.MustContain(t, h.read(t, ".docker/credd-logins.json"), s.Host)

	h.mustFinish(t, []use{{s, "docker", "dora", password}, {s, "crane", "dora", password}, {s, "skopeo", "dora", password}})
}

// tofu reads ~/.docker/config.json whatever DOCKER_CONFIG says.
func TestTofuKeepsItsLoginFromAConfigThatDockerDoesNotRead(t *testing.T) {
	t.Parallel()
	h, s, dockers, tofus := newHome(t), newSite(t), lab.Canary(), lab.Canary()
	h.User = h.Env("DOCKER_CONFIG=" + h.Path("work"))
	lab.Files{"work/config.json": auths(s.Host, auth("dora", dockers)), dockerFile: auths(s.Host, auth("tom", tofus))}.Write(t, h.Home)

	lab.MustContain(t, h.mustImport(t, "--remove").Stdout, "which tofu's oci:// modules use")
	h.mustLogInAs(t, use{s, "docker", "dora", dockers}, use{s, "tofu from a registry", "tom", tofus})
}
