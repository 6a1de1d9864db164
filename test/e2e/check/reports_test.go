//go:build e2e

package check

import (
	"fmt"
	"strings"
	"testing"

	"credd/internal/check"
	"credd/internal/wire"
	"credd/test/lab"
)

func TestLogAndStatusShowWhatTheClientsHide(t *testing.T) {
	t.Parallel()
	l, good, stale, unruled := newLaptop(t), lab.NewForge(t), lab.NewForge(t), lab.NewForge(t)
	goodRule, staleRule := l.rule(t, good.Host, good.Password()), l.rule(t, stale.Host, lab.Canary())
	l.setup(t, goodRule, staleRule)
	l.MustRun(t, "git", "ls-remote", good.AddRepo(t, "team/app", nil))
	follower := l.Start(t, "credd", "log", "--follow")
	l.Project(t, lab.RootModule("git::"+stale.AddRepo(t, "team/app", nil), unruled.AddModule(t, "team/net/aws"))).MustFail(t, "tofu", "init")
	follower.Await(t, func() bool { return strings.Contains(follower.Log(), unruled.Host+", no rule") })

	first, _, _ := strings.Cut(l.MustRun(t, "credd", "log", "--json").Stdout, "\n")
	entry := lab.Decode[wire.LogEntry](t, first)
	if entry.Host != good.Host || entry.Path != pathOf(goodRule) || entry.Version != 1 || !strings.HasPrefix(entry.Program, "git") {
		t.Errorf("want the host, the Vault path, its version and the program: %+v", entry)
	}

	status := l.Status(t)
	if len(status.Unmatched) != 1 || status.Unmatched[0].Host != unruled.Host {
		t.Errorf("want the host that has no rule: %+v", status.Unmatched)
	}
	if len(status.Refused) != 1 || status.Refused[0].Host != stale.Host || status.Refused[0].Path != pathOf(staleRule) {
		t.Errorf("want the value that was refused: %+v", status.Refused)
	}
	lab.MustContain(t, l.MustRun(t, "credd", "status").Stdout, unruled.Host, stale.Host)

	for _, call := range l.Proxy.Calls() {
		if agent := call.Header.Get("User-Agent"); !strings.HasPrefix(agent, "credd/") {
			t.Errorf("%v came from %q", call, agent)
		}
	}
	l.MustNotLeak(t, good.Password())
}

func TestAFailedRunNamesTheHostsAtFault(t *testing.T) {
	t.Parallel()
	l, stale, unruled := newLaptop(t), lab.NewForge(t), lab.NewForge(t)
	rule := l.rule(t, stale.Host, lab.Canary())
	repo := "git::" + stale.AddRepo(t, "team/app", nil)
	project := l.Project(t, lab.RootModule(repo, repo+"?ref=main", unruled.AddModule(t, "team/net/aws")))
	got := project.MustFail(t, "credd", "run", "--rule", rule, "--", "sh", "-c", "tofu init >/dev/null 2>&1")
	if strings.Count(got.Stderr, unruled.Host+" ") > 1 || strings.Count(got.Stderr, stale.Host+" refused") != 1 {
		t.Errorf("want each host once: %v", got)
	}
	lab.MustContain(t, got.Stderr, unruled.Host, pathOf(rule))
}

func TestAProxyThatHasGoneIsNamed(t *testing.T) {
	t.Parallel()
	l, proxy := newLaptop(t), lab.FreeAddr(t)
	// Loopback is never proxied. With a proxy, this name is not looked up.
	l.Env("VAULT_ADDR=http://vault.example.test", "HTTP_PROXY=http://"+proxy).Serve(t, "--rule", "app.example.test=secret/app")
	lab.MustContain(t, l.MustFail(t, "credd", "get", "app.example.test").Stderr, "proxy", proxy)
	lab.MustContain(t, l.MustFail(t, "credd", "doctor").Stdout, "proxy", proxy)
}

func TestADocumentWithoutTheHostSaysWhichItHas(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	l.Vault.Put(t, l.KV+"/logins", lab.Data{".dockerconfigjson": dockerLogin("has.example.test", lab.Canary())})
	l.setupWith(t, lab.Rule("*", l.KV+"/logins", `clients = ["docker"]`))
	lab.MustContain(t, l.MustFail(t, "credd", "get", "--client", "docker", forge.Host).Stderr, "has.example.test")
	lab.MustContain(t, l.MustRun(t, "credd", "explain", "--client", "docker", forge.Host).Stdout, "has.example.test")
	wantAll(t, run(t, l.User, forge.AddImage(t, "team/app")), 1, check.NoCredential, "has.example.test")
}

func TestFlushOfAPathDropsWhatIsBelowIt(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.setupWith(t, fmt.Sprintf(`rule "git.example.test/acme/{repo}" { path = "%s/${repo}" }`, l.KV))
	for _, repo := range []string{"a", "b"} {
		l.Put(t, repo)
		l.MustRun(t, "credd", "get", "git.example.test/acme/"+repo)
	}
	cached := func() int {
		return len(l.Status(t).Cache)
	}
	l.MustRun(t, "credd", "flush", "git.example.test/other")
	before := cached()
	l.MustRun(t, "credd", "flush", "git.example.test/acme")
	if after := cached(); before != 2 || after != 0 {
		t.Errorf("%d entries were cached, and then %d", before, after)
	}
}
