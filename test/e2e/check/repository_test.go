//go:build e2e

package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"credd/internal/check"
	"credd/test/lab"
)

func TestOneCheckNamesEachFaultyHostAndItsFixesWork(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.Vault.SetPolicy(t, l.Policy, fmt.Sprintf(`path "%s/*" { capabilities = ["create", "read", "update", "patch"] }`, l.KV))
	var (
		forges   []*lab.Forge
		projects []project
	)
	for range 6 {
		forge := lab.NewForge(t)
		forges, projects = append(forges, forge), append(projects, addProject(t, forge, "team/app"))
	}
	stale, unruled := forges[3], forges[4:]
	staleRule := l.rule(t, stale.Host, lab.Canary())
	l.setup(t, staleRule, l.rule(t, forges[0].Host, forges[0].Password()),
		l.rule(t, forges[1].Host, forges[1].Password()), l.rule(t, forges[2].Host, forges[2].Password()))

	var modules []string
	for _, p := range projects {
		modules = append(modules, p.module, "git::"+p.repo+"?ref=main")
	}
	modules = append(modules, projects[0].oci, projects[3].oci, "git::"+projects[4].repo+"//sub")
	repo := l.Project(t, lab.Files{
		"main.tf":               lab.RootModule(append(modules[:10:10], "./modules/more")...)["main.tf"],
		"modules/more/main.tf":  lab.RootModule(modules[10:]...)["main.tf"],
		".gitmodules":           submodules("../app.git", projects[5].repo),
		"Dockerfile":            "ARG BASE=" + projects[1].image + "\nFROM $BASE AS build\nFROM build\nCOPY --from=" + projects[3].image + " /a /a\n",
		"deploy/job.Dockerfile": "FROM " + projects[4].image + "\n",
	})
	repo.MustRun(t, "git", "init")
	repo.MustRun(t, "git", "remote", "add", "origin", projects[0].repo)
	repo.MustFail(t, "tofu", "init")

	results := run(t, repo)
	faults, fixes := map[string][]string{}, map[string]bool{}
	for _, r := range results {
		if r.Status == check.OK {
			continue
		}
		host := strings.Fields(r.Detail)[0]
		faults[string(r.Status)+" "+host], fixes[r.Fix] = append(faults[string(r.Status)+" "+host], r.Where), true
	}
	for cause, places := range map[string][]string{
		"refused " + stale.Host:      {"Dockerfile:4", "main.tf:20", "main.tf:23", "modules/more/main.tf:11"},
		"no_rule " + unruled[0].Host: {"deploy/job.Dockerfile:1", "main.tf:26", "main.tf:29", "modules/more/main.tf:14"},
		"no_rule " + unruled[1].Host: {".gitmodules:6", "modules/more/main.tf:2", "modules/more/main.tf:5"},
	} {
		if !slices.Equal(faults[cause], places) {
			t.Errorf("%s: got %v, want %v", cause, faults[cause], places)
		}
	}
	if len(results) != 15+2+3+1 || len(faults) != 3 || len(fixes) != 3 {
		t.Fatalf("want 21 sources, and 3 causes with one fix each: %+v", results)
	}

	text := repo.MustFail(t, "credd", "check").Stdout
	lab.MustContain(t, text, "main.tf:20", pathOf(staleRule), "21 sources: 10 passed, 11 failed")
	if strings.Count(text, "fix: ") != 3 || strings.Contains(text, "\x1b") {
		t.Errorf("want each cause once, and no colour in a pipe:\n%s", text)
	}

	// The person supplies what credd cannot know: a password, or where it is in Vault.
	for fix := range fixes {
		for _, forge := range unruled {
			fix = strings.Replace(fix, forge.Host+"=VAULT_PATH", l.rule(t, forge.Host, forge.Password()), 1)
		}
		repo.Stdin(stale.Password()).MustRun(t, "sh", "-ec", fix)
	}
	wantAll(t, run(t, repo), 21, check.OK)
	repo.MustRun(t, "tofu", "init")
	wantAll(t, run(t, repo), 21, check.OK) // and not what tofu has put in .terraform
	for _, forge := range forges {
		l.MustNotLeak(t, forge.Password())
	}
}

func TestATerminalGetsProgressAndColour(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	p := addProject(t, forge, "team/app")
	l.setup(t, l.rule(t, forge.Host, forge.Password()))
	onTerminal := func(u lab.User, command string) string {
		return u.Env("TERM=xterm").MustRun(t, "script", "--quiet", "--return", "--command", command, "/dev/null").Stdout
	}
	const green = "\x1b[32m"
	lab.MustContain(t, onTerminal(l.User, "credd check "+p.repo+" "+p.image), "asked for 1 of 2 sources", green+"ok")
	lab.MustContain(t, onTerminal(l.User, "credd doctor"), green+"ok", "0 failed", "credd check")
	for _, command := range []string{"credd check " + p.repo, "credd doctor"} {
		if text := onTerminal(l.Env("NO_COLOR=1"), command); strings.Contains(text, green) {
			t.Errorf("%s ignores NO_COLOR: %q", command, text)
		}
	}
}
