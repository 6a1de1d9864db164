//go:build e2e

package clients

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestAHostWithNoRuleIsAQuietMissWhileVaultIsDown(t *testing.T) {
	r := newRig(t)
	r.Proxy.Refuse()
	r.serve(t, oneRule)
	for _, c := range clients {
		c.misses(t, r, "public.example.test")
	}
	r.Proxy.Restore(t) // only now could a call be seen
	for _, c := range clients {
		c.misses(t, r, "other.example.test")
	}
	if calls := r.Proxy.Calls(); len(calls) > 0 {
		t.Errorf("Vault was called: %v", calls)
	}
}

func TestAFailedRuleShowsItsCauseInEachProtocol(t *testing.T) {
	r := newRig(t)
	r.serve(t, oneRule)
	for _, c := range clients {
		result := c.get(t, r, "r.test")
		wantFailure(t, result, "credd.hcl:1", "path")
		if want := map[client]string{docker: notFound}[c]; result.Stdout != want {
			t.Errorf("wrong stdout: %v", result)
		}
	}
}

func TestWithNoDaemonDockerAndTofuCarryOn(t *testing.T) {
	t.Parallel()
	r := rig{Rig: lab.Rig{User: lab.NewUser(t)}}
	for _, c := range clients {
		result := c.get(t, r, "r.test")
		if want := map[client]string{docker: notFound, tofu: "{}\n"}[c]; result.Stdout != want || c == tofu && result.Code != 0 {
			t.Errorf("wrong stdout or exit code: %v", result)
		}
		if c == tofu {
			result.Code = 1 // the message is a failure's all the same
		}
		wantFailure(t, result, r.Socket(), "credd serve")
	}
	wantFailure(t, r.Run(t, "credd", "get", "r.test"), r.Socket(), "credd serve")

	// git sends these after every command, whoever gave the password.
	for _, op := range []string{"store", "erase"} {
		wantSilence(t, git.call(t, r, op, "r.test", lab.Canary()))
	}
}

func TestStoringWhatWasServedSucceeds(t *testing.T) {
	r := newRig(t)
	before := r.Put(t, "r")
	r.serve(t, oneRule)
	git.gets(t, r, "r.test", before)
	now := r.Put(t, "r")
	wantSilence(t, git.call(t, r, "erase", "r.test", before))
	git.gets(t, r, "r.test", now)

	r.Proxy.Reset()
	for _, c := range clients {
		wantSilence(t, c.call(t, r, "store", "r.test", now))
		wantSilence(t, c.call(t, r, "store", "r.test", before))
		c.gets(t, r, "r.test", now)
	}
	if calls := r.Proxy.Calls(); len(calls) > 0 {
		t.Errorf("Vault was called: %v", calls)
	}
}

func TestStoringAnythingElseIsIgnoredOrRefused(t *testing.T) {
	r := newRig(t)
	password, foreign := r.Put(t, "r"), lab.Canary()
	r.serve(t, oneRule, "--log-level=debug")
	wantSilence(t, git.call(t, r, "store", "r.test", foreign))
	wantSilence(t, git.call(t, r, "store", "other.test", foreign))
	wantFailure(t, docker.call(t, r, "store", "r.test", foreign), "not stored", "writable")
	for _, c := range clients {
		c.gets(t, r, "r.test", password)
		c.misses(t, r, "other.test")
	}
	wantOnlyReads(t, r)
	r.MustNotLeak(t, password, foreign)
}

func TestUnderRememberATokenThatVaultDoesNotTakeStaysOffTheDisk(t *testing.T) {
	r := newRig(t)
	r.Put(t, "r")
	r.serve(t, oneRule, "--remember=1h")
	foreign := lab.Canary()
	wantFailure(t, tofu.call(t, r, "store", "r.test", foreign), "not stored", "writable")
	r.MustNotLeak(t, foreign)
}

func TestEraseFetchesTheRotatedValueAndNeverChangesVault(t *testing.T) {
	r := newRig(t)
	old := r.Put(t, "r")
	r.serve(t, oneRule)
	for _, c := range clients {
		c.gets(t, r, "r.test", old)
		rotated := r.Put(t, "r")
		c.gets(t, r, "r.test", old)
		wantSilence(t, c.call(t, r, "erase", "r.test", old))
		c.gets(t, r, "r.test", rotated)
		wantSilence(t, c.call(t, r, "erase", "other.test", old))
		old = rotated
	}
	wantOnlyReads(t, r)
}

func TestGitErasingAnOlderOrForeignPasswordDoesNothing(t *testing.T) {
	r := newRig(t)
	older := r.Put(t, "r")
	r.serve(t, oneRule)
	git.gets(t, r, "r.test", older)
	password := r.Put(t, "r")
	git.call(t, r, "erase", "r.test", older)
	git.gets(t, r, "r.test", password)

	for _, other := range []string{older, lab.Canary(), ""} {
		wantSilence(t, git.call(t, r, "erase", "r.test", other))
		git.gets(t, r, "r.test", password)
	}
	if r.Reads() != 2 {
		t.Errorf("want two reads, got %v", r.Proxy.Calls())
	}
}

func TestDockerListsExactHostsWithoutVault(t *testing.T) {
	r := newRig(t)
	r.serve(t, oneRule+`
		rule "r.test:5000" { path = "KV/r" }
		rule "docker.io" { path = "KV/hub" }
		rule "*.example.test" { path = "KV/${host}" }
		rule "git.test" {
			clients = ["git"]
			path    = "KV/git"
		}`)
	listed := lab.Decode[map[string]string](t, r.Stdin("unused").MustRun(t, "docker-credential-vault", "list").Stdout)
	got, want := slices.Sorted(maps.Keys(listed)), []string{"https://index.docker.io/v1/", "r.test", "r.test:5000"}
	if !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
	if calls := r.Proxy.Calls(); len(calls) > 0 {
		t.Errorf("Vault was called: %v", calls)
	}
}

func TestGetFormats(t *testing.T) {
	r := newRig(t)
	password := r.Put(t, "r")
	r.serve(t, oneRule)
	get := func(format string) string { return r.MustRun(t, "credd", "get", "--format", format, "r.test").Stdout }

	if r.MustRun(t, "credd", "get", "https://r.test/team/app.git").Stdout != password+"\n" || get("password") != password+"\n" {
		t.Error("wrong password")
	}
	if get("username") != "ci\n" {
		t.Error("wrong username")
	}
	if !maps.Equal(lab.Decode[map[string]string](t, get("json")), map[string]string{"username": "ci", "password": password}) {
		t.Error("wrong JSON")
	}
	if result := r.Run(t, "credd", "get", "--format=yaml", "r.test"); result.Code != 2 || result.Stdout != "" {
		t.Errorf("an unknown format is bad usage: %v", result)
	}
	result := r.Run(t, "credd", "get", "other.test")
	if wantFailure(t, result, "no credential", "credd explain"); result.Stdout != "" {
		t.Errorf("a miss printed something: %v", result)
	}
}

func TestGetPrintsAPullSecretThatCraneAccepts(t *testing.T) {
	r, forge := newRig(t), lab.NewForge(t)
	forge.SetPassword(r.Put(t, "forge"))
	r.Serve(t, "--rule", forge.Host+"="+r.KV+"/forge")
	other := lab.NewUserWithoutCredd(t)
	other.WriteFile(t, ".docker/config.json", r.MustRun(t, "credd", "get", "--format=dockerconfigjson", forge.Host).Stdout)
	other.MustRun(t, "crane", "digest", forge.AddImage(t, "team/app"))
}

func TestGetAsksAsTheFirstClientWithARule(t *testing.T) {
	r := newRig(t)
	forDocker, forTofu := r.Put(t, "docker"), r.Put(t, "tofu")
	r.serve(t, `
		rule "r.test" {
			clients = ["tofu"]
			path    = "KV/tofu"
		}
		rule "r.test" {
			clients = ["docker"]
			path    = "KV/docker"
		}`)
	if r.MustRun(t, "credd", "get", "r.test").Line() != forDocker || r.MustRun(t, "credd", "get", "--client=tofu", "r.test").Line() != forTofu {
		t.Error("the wrong rule answered")
	}
	r.MustFail(t, "credd", "get", "--client=git", "r.test")
}

func TestTooMuchInputIsRefused(t *testing.T) {
	r := newRig(t)
	r.serve(t, oneRule)
	for _, c := range clients {
		if result := c.call(t, r, "store", "r.test", strings.Repeat("x", 1<<20)); result.Code != 1 || !strings.Contains(result.Stderr, "1 MiB") {
			t.Errorf("the limit is not named: %v", result)
		}
	}
}

func wantSilence(t *testing.T, result lab.Result) {
	t.Helper()
	if result.Code != 0 || result.Stdout != "" || result.Stderr != "" {
		t.Errorf("want silent success: %v", result)
	}
}

func wantOnlyReads(t *testing.T, r rig) {
	t.Helper()
	if calls := r.Proxy.Calls(); slices.ContainsFunc(calls, func(c lab.Call) bool { return c.Method != http.MethodGet }) {
		t.Errorf("credd tried to change Vault: %v", calls)
	}
}
