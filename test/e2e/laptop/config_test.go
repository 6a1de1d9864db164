//go:build e2e

package laptop

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

const userConfig = ".config/credd/credd.hcl"

func TestSetupAddsRulesToAConfig(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	before := snapshot(t, l.Home)
	lab.MustContain(t, l.Unset("VAULT_ADDR").MustFail(t, "credd", "setup", "--rule", l.rule).Stderr, "VAULT_ADDR")

	// A config that had no use for Vault gets its address with its first rule.
	l.MustRun(t, "credd", "setup", "--remember", "1h")
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.MustRun(t, "git", "ls-remote", l.forge.AddRepo(t, "team/app", nil))
	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "the undo of a config that setup wrote all of")

	mine := strings.ReplaceAll("\ufeff# mine\n"+l.Proxy.HCL()+"\n"+lab.Rule("first.test", l.KV+"/forge"), "\n", "\r\n")
	path := l.WriteConfig(t, mine)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.MustRun(t, "git", "ls-remote", l.forge.URL+"/team/app.git")
	wired, longer := snapshot(t, l.Home), lab.ReadFile(t, path)
	if !strings.HasPrefix(longer, mine) {
		t.Fatalf("the user's part of the config has changed:\n%s", longer)
	}
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	lab.MustContain(t, l.MustFail(t, "credd", "setup", "--remember", "1h").Stderr, "other settings")
	mustBeUnchanged(t, wired, l.Home, "a repeat and a refusal")

	l.MustRun(t, "credd", "setup", "--undo")
	if lab.ReadFile(t, path) != longer {
		t.Fatal("undo changed a config that is the user's")
	}
}

func TestSetupCorrectsAMistypedPath(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	repo, typo := l.forge.AddRepo(t, "team/app", nil), l.KV+"/typo"
	mistyped := []string{"setup", "--rule", l.forge.Host + "=" + typo}
	l.MustRun(t, "credd", mistyped...)
	l.MustFail(t, "git", "ls-remote", repo)

	lab.MustContain(t, l.MustRun(t, "credd", "setup", "--rule", l.rule).Stderr, "no longer reads "+typo)
	l.MustRun(t, "git", "ls-remote", repo)
	lab.MustContain(t, l.MustRun(t, "credd", mistyped...).Stderr, "gives no login yet")
}

func TestSetupOverridesAnIncludedRule(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	company := l.WriteFile(t, "company.hcl", l.Proxy.HCL()+"\n"+lab.Rule(l.forge.Host, l.KV+"/shared"))
	l.WriteConfig(t, fmt.Sprintf("include = [%q]", company))
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	lab.MustContain(t, l.MustRun(t, "credd", "get", l.forge.Host).Stdout, l.forge.Password())
}

func TestSetupChecksARuleBeforeItTakesAHost(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	h := &home{User: l.OnPath(l.Path("bin")), t: t}
	h.script("bin/docker-credential-ring", `echo '{"Username": "me", "Secret": "mine"}'`)
	lab.Files{
		".gitconfig":          "[credential]\n\thelper = store\n",
		".git-credentials":    "https://me:mine@h.test\n",
		".docker/config.json": `{"credsStore": "ring", "auths": {"h.test": {}}}`,
	}.Write(t, h.Home)
	clientsGet := func(password string) {
		t.Helper()
		lab.MustContain(t, h.Stdin("url=https://h.test\n").MustRun(t, "git", "credential", "fill").Stdout, password)
		lab.MustContain(t, h.MustRun(t, "crane", "auth", "get", "h.test").Stdout, password)
	}
	for _, path := range []string{l.KV + "/${host}", "denied/x", l.KV + "/later"} {
		h.MustRun(t, "credd", "setup", "--undo")
		notes := h.MustRun(t, "credd", "setup", "--rule", "h.test="+path, "--rule", l.rule).Stderr
		lab.MustContain(t, notes, ".git-credentials:1", "docker-credential-ring", "--force")
		clientsGet("mine")
	}
	if strings.Contains(lab.ReadFile(t, h.Path(".terraform.d/credd.tfrc")), "h.test") {
		t.Fatal("tofu no longer asks the keyring")
	}
	h.MustRun(t, "git", "ls-remote", l.forge.AddRepo(t, "team/app", nil)) // the rest is wired
	lab.MustContain(t, h.MustRun(t, "credd", "status").Stdout, "credd setup")

	// Importing another host's login does not take it from a keyring either.
	l.Allow(t)
	lab.Must(t, os.Remove(h.Path(".git-credentials")))
	rc := h.WriteFile(t, ".terraformrc", `credentials "other.test" { token = "`+lab.Canary()+`" }`)
	lab.MustContain(t, h.MustRun(t, "credd", "import", "--to", l.KV+"/me", rc).Stderr, "--force")
	lab.MustContain(t, h.MustRun(t, "crane", "auth", "get", "h.test").Stdout, "mine")

	fromVault := l.Put(t, "later")
	h.MustRun(t, "credd", "setup")
	clientsGet(fromVault)

	// --force takes the host, and so does a setup that has no login to ask with.
	typo := []string{"setup", "--rule", "h.test=" + l.KV + "/typo"}
	mustTake := func(args ...string) {
		t.Helper()
		h.MustRun(t, "credd", "setup", "--undo")
		lab.Must(t, os.RemoveAll(h.Path(".config/credd"))) // a config with imported rules is kept
		h.MustRun(t, "credd", args...)
		h.MustFail(t, "crane", "auth", "get", "h.test")
	}
	mustTake(append(typo, "--force")...)
	lab.Must(t, os.Remove(h.Path(".vault-token")))
	mustTake(typo...)
}

func TestSetupSeesAHelperThatOnlySomeRepositoriesHave(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.WriteFile(t, ".gitconfig", "[credential \"https://a.test/team\"]\n\thelper = team\n"+
		"[includeIf \"gitdir:~/work/\"]\n\tpath = work.inc\n")
	l.WriteFile(t, "work.inc", "[credential \"https://b.test\"]\n\thelper = work\n")
	got := l.MustRun(t, "credd", "setup", "--rule", "a.test="+l.KV+"/typo", "--rule", "b.test="+l.KV+"/typo")
	lab.MustContain(t, got.Stderr, `a.test, and keeps the helper "team"`, `b.test, and keeps the helper "work"`)
}

// A script may well run setup first, and store the login afterwards.
func TestSetupWiresARuleThatHasNoLoginYet(t *testing.T) {
	t.Parallel()
	// Where nothing is lost it only warns, and it mints nothing to find out.
	l := newLaptop(t)
	l.WriteFile(t, ".gitconfig", "[credential]\n\thelper = cache\n\thelper = store\n")
	l.WriteFile(t, ".git-credentials", "https://me:mine@other.test\n")
	minter := l.Vault.Minter(t, time.Minute, time.Hour)
	l.Allow(t, minter.Mount+"/*")
	got := l.MustRun(t, "credd", "setup", "--rule", "h.test="+l.KV+"/later", "--rule", "m.test="+minter.Path)
	if strings.Count(got.Stderr, "credd: the rule for h.test") != 1 || strings.Contains(got.Stderr, "m.test") || len(minter.Mints()) > 0 {
		t.Fatalf("setup minted %v: %s", minter.Mints(), got)
	}
	password := l.Put(t, "later")
	lab.MustContain(t, l.Stdin("url=https://h.test\n").MustRun(t, "git", "credential", "fill").Stdout, password)
}

func TestSetupAndRunBorrowTheDaemonsToken(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	token := l.VaultLogin(t)
	lab.Must(t, os.Remove(l.Path(".vault-token")))
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.Stdin(token).MustRun(t, "credd", "login", "-")

	lab.MustContain(t, l.MustRun(t, "credd", "setup", "--rule", "h.test="+l.KV+"/typo").Stderr, "/typo")
	l.MustRun(t, "credd", "run", "git", "ls-remote", l.forge.AddRepo(t, "team/app", nil))
	l.MustRun(t, "credd", "flush")
	l.MustRun(t, "credd", "get", l.forge.Host) // neither has revoked it
}

func TestAHelperStartsTheConfigThatSetupWired(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	other := l.Put(t, "other")
	first := l.WriteFile(t, "work/first \"one\".hcl", l.Proxy.HCL()+"\n"+lab.Rule(l.forge.Host, l.KV+"/forge"))
	l.WriteFile(t, "work/second.hcl", l.Proxy.HCL()+"\n"+lab.Rule(l.forge.Host, l.KV+"/other"))
	before := snapshot(t, l.Home)
	gives := func(password string) {
		t.Helper()
		lab.MustContain(t, l.MustRun(t, "tofu-credentials-vault", "get", l.forge.Host).Stdout, password)
	}
	l.Env("CREDD_CONFIG="+first).MustRun(t, "credd", "setup")
	gives(l.forge.Password())
	l.In("work").MustRun(t, "credd", "setup", "--config", "second.hcl")
	gives(other)
	l.MustRun(t, "credd", "validate") // with no config of the user's own, the commands find that one too

	l.WriteConfig(t, lab.ReadFile(t, first))
	l.MustRun(t, "credd", "setup")
	gives(l.forge.Password())
	lab.Must(t, os.Remove(l.Path(userConfig)))
	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
}

// With the first release, only a `credd serve` could use any other config.
func TestSetupLeavesADaemonThatTheUserStarted(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	path := l.WriteFile(t, "job.hcl", lab.Rule(l.forge.Host, l.KV+"/forge")) // it needs VAULT_ADDR
	l.Start(t, "credd", "serve", "--config", path)
	l.MustRun(t, "credd", "ready", "--wait", "30s")
	l.MustRun(t, "credd", "setup", "--config", path)
	l.MustRun(t, "git", "ls-remote", l.forge.AddRepo(t, "team/app", nil))
}

func TestAHelperPassesOnTheVariableThatTheConfigNames(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	lab.Must(t, os.Remove(l.Path(".vault-token")))
	repo := l.forge.AddRepo(t, "team/app", nil)
	role := l.Vault.JWTAuth(t, l.Grant(time.Hour, 0))
	job := l.Env("VAULT_ID_TOKEN=" + role.Sign(t, time.Hour))
	job.MustRun(t, "credd", "setup", "--rule", l.rule,
		"--auth", "jwt", "--mount", role.Mount, "--role", role.Role, "--jwt-env", "VAULT_ID_TOKEN")
	job.MustRun(t, "git", "ls-remote", repo)

	// A daemon that has the variable already stays, and one that lacks it goes.
	forget := func() { lab.Must(t, os.Remove(l.Path(".config/credd/autostart"))) }
	forget()
	job.MustRun(t, "credd", "setup")
	job.MustRun(t, "credd", "ready")
	job.MustRun(t, "credd", "stop")
	forget()
	job.MustFail(t, "git", "ls-remote", repo)
	job.MustRun(t, "credd", "setup")
	job.MustRun(t, "git", "ls-remote", repo)
}

func TestSetupNamesWhatTheDaemonWillNotSee(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	got := l.Env("VAULT_CONFIG_PATH="+l.WriteFile(t, "vault.hcl", "")).MustRun(t, "credd", "setup", "--rule", l.rule)
	lab.MustContain(t, got.Stderr, "does not see VAULT_CONFIG_PATH")
}

func TestStatusSaysWhenTheWiringIsBehind(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.WriteConfig(t, l.Proxy.HCL(), lab.Rule("h.test", l.KV+"/forge", `clients = ["git"]`))
	l.MustRun(t, "credd", "setup")
	for _, client := range []string{"git", "docker", "tofu"} {
		l.MustRun(t, "credd", "stop")
		l.WriteConfig(t, lab.ReadFile(t, l.Path(userConfig)),
			lab.Rule(client+".test", l.KV+"/forge", fmt.Sprintf("clients = [%q]", client)))
		l.MustRun(t, "credd", "get", "h.test")
		before := snapshot(t, l.Home)
		lab.MustContain(t, l.MustRun(t, "sh", "-c", "credd status 2>&1").Stdout, "credd setup")
		mustBeUnchanged(t, before, l.Home, "status")

		l.MustRun(t, "credd", "setup")
		if got := l.MustRun(t, "sh", "-c", "credd status 2>&1"); strings.Contains(got.Stdout, "credd setup") {
			t.Fatalf("after setup: %s", got)
		}
	}
}
