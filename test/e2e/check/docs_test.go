//go:build e2e

package check

import (
	"regexp"
	"strings"
	"testing"

	"credd/test/lab"
)

const page = "docs/troubleshooting.md"

func TestThePagesCommandsRun(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	l.setup(t, l.rule(t, forge.Host, forge.Password()))
	repo := l.Project(t, lab.RootModule(forge.AddModule(t, "team/net/aws")))
	for _, example := range lab.Examples(t, page, "sh", 2) {
		repo.MustRun(t, "sh", "-ec", strings.ReplaceAll(example, "gitlab.example.com", forge.Host))
	}
}

func TestThePagesReportIsPrintedAndItsFixWorks(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	rule := l.rule(t, forge.Host, lab.Canary())
	policy := l.Vault.Policy(t, `path "`+l.KV+`/*" { capabilities = ["read", "update"] }`)
	l.WriteFile(t, ".vault-token", l.Vault.Token(t, lab.Grant{Policies: []string{policy}}))
	l.setup(t, rule)
	repo := l.Project(t, lab.RootModule(forge.AddModule(t, "team/net/aws")))
	report := strings.NewReplacer("gitlab.example.com", forge.Host, "secret/ci/gitlab", pathOf(rule)).
		Replace(lab.Examples(t, page, "text", 1)[0])

	// The columns' widths and the rule's place differ from one machine to the next.
	varies := regexp.MustCompile(`(\s|\(rule at [^)]*\))+`)
	lab.MustContain(t, varies.ReplaceAllString(repo.MustFail(t, "credd", "check").Stdout, " "), varies.ReplaceAllString(report, " "))
	_, fix, _ := strings.Cut(report, "fix: ")
	repo.Stdin(forge.Password()).MustRun(t, "sh", "-ec", fix)
	repo.MustRun(t, "credd", "check")
}

func TestEachErrorOnThePageIsWhatARealClientSays(t *testing.T) {
	t.Parallel()
	l, g, stale, unruled := newLaptop(t), newGitLab(t), lab.NewForge(t), lab.NewForge(t)
	good, untrusted := lab.NewForge(t), projectAt(serve(t, lab.NewCA(t), unruled), "team/app")
	l.setup(t, l.rule(t, g.host, g.Password()), l.rule(t, stale.Host, lab.Canary()), l.rule(t, good.Host, good.Password()))
	refused, unknown, missing := projectAt(stale.Host, "team/app"), projectAt(unruled.Host, "team/app"), projectAt(good.Host, "team/app")

	git := func(url string) lab.Result { return l.MustFail(t, "git", "ls-remote", url) }
	docker := func(u lab.User, image string) lab.Result {
		return u.MustFail(t, "docker", "manifest", "inspect", image)
	}
	tofu := func(source string) lab.Result {
		return l.Project(t, lab.RootModule(source)).MustFail(t, "tofu", "init")
	}
	said := map[string]lab.Result{
		"could not read Username": git(unknown.repo),
		"Authentication failed":   git(refused.repo),
		"not found":               git(missing.repo),
		"certificate":             git(untrusted.repo),

		"no basic auth credentials": docker(l.User, unknown.image),
		"unauthorized":              docker(l.User, refused.image),
		"executable file not found": l.Env("PATH=/nowhere").MustFail(t, lab.Tool(t, "crane"), "manifest", missing.image),

		"401 Unauthorized":                        tofu(refused.module),
		"403 Forbidden":                           tofu(g.host + "/team/app/aws"),
		"Module not found":                        tofu(missing.module),
		"no source URL was returned":              tofu("https://" + g.host + "/team/app"),
		"bad response code":                       tofu(missing.repo),
		"basic credential not found":              tofu(unknown.oci),
		"certificate signed by unknown authority": tofu(untrusted.module),
	}
	rows := regexp.MustCompile("(?m)^\\| `([^`]*)` \\|").FindAllStringSubmatch(lab.ReadFile(t, lab.Checkout(t)+"/"+page), -1)
	if len(rows) != len(said) {
		t.Errorf("the page has %d errors, and this test %d", len(rows), len(said))
	}
	for _, row := range rows {
		if result := said[row[1]]; !strings.Contains(strings.Join(strings.Fields(result.Stderr), " "), row[1]) {
			t.Errorf("want %q from %v", row[1], result)
		}
	}
}
