//go:build e2e

package laptop

import (
	"os"
	"strings"
	"testing"

	"credd/internal/tool/docker"
	"credd/test/lab"
)

func TestSetupInEmptyHome(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	before := snapshot(t, l.Home)

	diff := l.MustRun(t, "credd", "setup", "--rule", l.rule, "--dry-run").Stdout
	lab.MustContain(t, diff, "+++ "+l.Path(".gitconfig"), `+rule "`+l.forge.Host+`"`, "credHelpers", "credentials_helper")
	mustBeUnchanged(t, before, l.Home, "a dry run")

	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	wired := snapshot(t, l.Home)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.MustRun(t, "credd", "setup")
	mustBeUnchanged(t, wired, l.Home, "a second setup")

	l.User = l.Unset("VAULT_ADDR", "VAULT_CACERT") // a new shell
	l.doMainJob(t)
	l.MustRun(t, "credd", "doctor")
	l.MustNotLeak(t, l.forge.Password())

	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
	l.MustFail(t, "credd", "ready")
}

func TestSetupInLivedInHome(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	stillWorks := l.liveIn(t)
	stillWorks()
	before := snapshot(t, l.Home)

	if diff := l.MustRun(t, "credd", "setup", "--rule", l.rule, "--dry-run").Stdout; lab.Redact(diff) != diff {
		t.Fatal("the dry run shows a secret of the user's")
	}
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	wired := snapshot(t, l.Home)
	lab.MustContain(t, wired["/.gitconfig"], "dotfiles/gitconfig")
	lab.MustContain(t, wired["/dotfiles/gitconfig"], "-rw-r-----", "# mine\r\n", "[include]")
	l.MustRun(t, "credd", "setup")
	mustBeUnchanged(t, wired, l.Home, "a second setup")

	l.doMainJob(t)
	stillWorks()
	l.MustRun(t, "credd", "doctor")
	l.MustNotLeak(t, l.forge.Password())

	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
}

func TestSetupLeavesTheRestOfAHostToTheUser(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	own := lab.Canary()
	l.forge.Accept(func(a lab.Attempt) bool {
		return a.Password == own && strings.Contains(a.Path, "/own/") || a.Password == l.forge.Password() && !strings.Contains(a.Path, "/own/")
	})
	l.MustRun(t, "git", "config", "--global", "credential.helper", "store")
	l.WriteFile(t, ".git-credentials", "https://me:"+own+"@"+l.forge.Host+"\n")
	l.MustRun(t, "credd", "setup", "--rule", l.forge.Host+"/Team/{repo}="+l.KV+"/forge")

	old := l.Old(t, "git").In(l.TempDir)
	old.MustRun(t, "git", "clone", l.forge.AddRepo(t, "Team/a", nil))
	old.MustRun(t, "git", "clone", l.forge.AddRepo(t, "team/b", nil))
	old.MustRun(t, "git", "clone", l.forge.AddRepo(t, "own/c", nil))
	l.MustNotLeak(t, l.forge.Password())
}

func TestLaterGitSettingsStayAheadAndSurviveUndo(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.MustRun(t, "git", "config", "--global", "credential.helper", "store")
	l.Old(t, "git").MustRun(t, "git", "clone", l.forge.AddRepo(t, "team/app", nil))
	l.MustNotLeak(t, l.forge.Password())

	l.MustRun(t, "credd", "setup", "--undo")
	if got := l.MustRun(t, "git", "config", "--global", "--list").Line(); got != "credential.helper=store" {
		t.Fatalf("git's config after undo is %q", got)
	}
}

func TestSetupFromAFolderWithOddCharacters(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	bin := l.TempDir + `/it's "a" $bin\ #;`
	l.MustRun(t, "cp", "-R", lab.Bin(t), bin)
	u := l.OnPath(bin).Env("XDG_CONFIG_HOME=" + l.Path(`my "con;fig" #\`))
	u.MustRun(t, "credd", "setup", "--rule", l.rule)
	u.MustRun(t, "git", "clone", l.forge.AddRepo(t, "team/app", nil))
	u.MustRun(t, "credd", "doctor")
}

func TestSetupRefusesWhatItCannotParse(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		".gitconfig":          "[user]\n[credential\n",
		".docker/config.json": "{\n\"auths\": {,}}",
		".terraformrc":        "\ncredentials \"h\" {",
	} {
		l := newLaptop(t)
		l.WriteFile(t, name, text)
		before := snapshot(t, l.Home)
		lab.MustContain(t, l.MustFail(t, "credd", "setup", "--rule", l.rule).Stderr, l.Path(name), "line 2")
		mustBeUnchanged(t, before, l.Home, "a refusal")
	}
}

func (l laptop) dockerKeys(t *testing.T) docker.Keys {
	t.Helper()
	return lab.Decode[docker.Keys](t, lab.ReadFile(t, l.Path(".docker/config.json")))
}

func TestSetupWithAWildcardDockerRule(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.Vault.Put(t, l.KV+"/"+l.forge.Host, lab.Data{"username": "ci", "password": l.forge.Password()})
	image := l.forge.AddImage(t, "team/app")
	l.WriteFile(t, ".docker/config.json", `{"credsStore": "desktop", "auths": {"kept.example.test": {}}}`)
	before := snapshot(t, l.Home)

	lab.MustContain(t, l.MustRun(t, "credd", "setup", "--rule", "*="+l.KV+"/${host}").Stderr, "exact hosts only", "--force")
	if store := l.dockerKeys(t).Store; store != "desktop" {
		t.Fatalf("credsStore became %q without --force", store)
	}
	l.MustRun(t, "credd", "setup", "--force")
	l.MustRun(t, "credd", "setup")
	if keys := l.dockerKeys(t); keys.Store != "vault" || keys.Helpers["kept.example.test"] != "desktop" {
		t.Fatalf("after --force, docker has %+v", keys)
	}
	l.MustRun(t, "crane", "manifest", image)
	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
}

func TestSetupHidesNoLoginWithoutForce(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	config := `{"auths": {"` + l.forge.Host + `": {"auth": "` + lab.BasicAuth("me", lab.Canary()) + `"}}}`
	path := l.WriteFile(t, ".docker/config.json", config)
	lab.MustContain(t, l.MustRun(t, "credd", "setup", "--rule", l.rule).Stderr, "credd import", "--force")
	if lab.ReadFile(t, path) != config || strings.Contains(lab.ReadFile(t, l.Path(".terraform.d/credd.tfrc")), "oci_") {
		t.Fatal("the login is hidden from docker or from tofu")
	}
}

func TestUndoKeepsXDGDropInsInSight(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	u := l.Env("XDG_CONFIG_HOME=" + l.Path("xdg"))
	u.WriteFile(t, "xdg/opentofu/own.tfrc", "")
	u.WriteFile(t, "xdg/opentofu/credentials.tfrc.json", `{"credentials": {"old.example.test": {"token": "t"}}}`)
	blank := u.WriteFile(t, ".docker/config.json", "")
	u.MustRun(t, "credd", "setup", "--rule", l.rule)
	u.MustRun(t, "tofu", "logout", "old.example.test") // puts a file in place of the link
	u.MustRun(t, "credd", "setup", "--undo")
	if _, err := os.Stat(u.Path(".terraform.d/own.tfrc")); err != nil || lab.ReadFile(t, blank) != "" {
		t.Fatalf("the drop-in is hidden (%v), or docker's config is no longer blank", err)
	}
}

func TestSetupRecordsTheKeyringThatDockerWasUsing(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	for _, name := range []string{"pass", "docker-credential-pass"} {
		lab.Must(t, os.Chmod(l.WriteFile(t, "bin/"+name, "#!/bin/sh\n"), 0o755))
	}
	l.User = l.OnPath(l.Path("bin"))
	before := snapshot(t, l.Home)
	for range 2 {
		l.MustRun(t, "credd", "setup", "--rule", l.rule)
		if store := l.dockerKeys(t).Store; store != "pass" {
			t.Fatalf("credsStore is %q", store)
		}
	}
	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
}

// What the first release's setup wrote must stay undoable.
func TestUndoOfLedgerVersion1(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	u.WriteFile(t, ".gitconfig", "[user]\n\tname = Dev")
	u.WriteFile(t, ".docker/config.json", `{"credsStore": "desktop"}`)
	before := snapshot(t, u.Home)
	for name, text := range map[string]string{
		".gitconfig": "[user]\n\tname = Dev\n# credd: start (keep this block last; `credd setup --undo` removes it)\n" +
			"[credential]\n[include]\n\tpath = \"HOME/.config/credd/gitconfig\" # credd\n# credd: end\n",
		".docker/config.json":     `{"credsStore": "vault","credHelpers": {"h.test": "vault"}}`,
		".config/credd/gitconfig": "",
		".config/credd/setup.json": `{"version": 1,
			"made": ["HOME/.config", "HOME/.config/credd", "HOME/.config/credd/gitconfig"],
			"git": {"HOME/.gitconfig": {"added_newline": true}},
			"docker": {"HOME/.docker/config.json": {"store": {"was": "desktop", "set": "vault"},
				"helpers": {"h.test": {"was": "", "set": "vault"}}, "made_helpers": true}}}`,
	} {
		u.WriteFile(t, name, strings.ReplaceAll(text, "HOME", u.Home))
	}
	u.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, u.Home, "undo")
}
