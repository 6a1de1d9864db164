//go:build e2e

package laptop

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"credd/internal/doctor"
	"credd/test/lab"
)

// An edit is what a person does about a fix that names a place, and is no command.
type edit struct{ place, script string }

// mend checks that doctor fails and names the cause, and that it passes in a shell
// that has run each fix that is a command, and made the edit that the others ask for.
func mend(t *testing.T, u lab.User, byHand edit, causes ...string) {
	t.Helper()
	got := u.Run(t, "credd", "doctor", "--json")
	if got.Code != 1 {
		t.Fatalf("want exit code 1: %s", got)
	}
	var details, fixes []string
	for _, c := range lab.Decode[doctor.Report](t, got.Stdout).Checks {
		if c.Status != doctor.Fail {
			continue
		}
		details = append(details, c.Detail)
		switch verb, _, _ := strings.Cut(c.Fix, " "); {
		case verb == "credd", verb == "export", verb == "unset":
			fixes = append(fixes, c.Fix)
		case byHand.place != "" && strings.Contains(c.Fix, byHand.place):
			fixes = append(fixes, byHand.script)
		default:
			t.Fatalf("want a command, or a fix that names %q: %+v", byHand.place, c)
		}
	}
	lab.MustContain(t, strings.Join(details, "\n"), causes...)
	// A fix that is printed twice may fail the second time, but must do no harm.
	u.MustRun(t, "/bin/sh", "-c", strings.Join(append(fixes, "credd doctor"), "\n"))
	if lab.Redact(got.Stdout) != got.Stdout {
		t.Fatal("doctor printed a secret")
	}
}

func TestDoctorNamesTheCauseAndItsFixWorks(t *testing.T) {
	t.Parallel()
	const host = "app.example.test"
	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, lab.BasicAuth("me", lab.Canary()))
	credentials := fmt.Sprintf("# mine\ncredentials %q {\n  token = %q\n}\n", host, lab.Canary())

	dropHeader := edit{".gitconfig", "sed -i /extraHeader/d .gitconfig"}

	// Each script spoils a home that setup has wired.
	for name, c := range map[string]struct {
		script string
		env    []string
		causes []string
		byHand edit
		git    string // a version, if not the newest
	}{
		"nothing is wired":           {script: `echo >>.config/credd/credd.hcl; credd setup --undo`, causes: []string{"git does not call", "config.json", "terraform-credentials-vault"}},
		"helper not on PATH":         {script: `mkdir only; ln -s "$(command -v credd)" only`, env: []string{"PATH=HOME/only:/usr/bin:/bin"}, causes: []string{"docker-credential-vault is not on PATH"}},
		"docker impostor":            {script: `mkdir first; cp /bin/true first/docker-credential-vault`, env: []string{"PATH=HOME/first:PATH"}, causes: []string{"first/docker-credential-vault"}},
		"git impostor":               {script: `mkdir first; cp /bin/true first/git-credential-vault; printf '[credential]\nhelper = vault\n' >.gitconfig`, env: []string{"PATH=HOME/first:PATH"}, causes: []string{"first/git-credential-vault"}},
		"tofu impostor":              {script: `cp /bin/true .terraform.d/plugins/terraform-credentials-vault_v1.0.0`, causes: []string{"vault_v1.0.0"}, byHand: edit{"vault_v1.0.0", "rm -f .terraform.d/plugins/*_v1.0.0"}},
		"only in .git/config":        {script: `rm .gitconfig; git init -q; git config credential.helper vault`, causes: []string{".git/config", "module clones will miss it"}},
		"earlier helper":             {script: `printf '[credential]\nhelper = "!f() { echo password=$1; }; f"\nhelper = vault\n' >.gitconfig`, causes: []string{"a shell helper"}, git: "2.39"},
		"later store":                {script: `printf '[credential]\nhelper = store\n' >>.gitconfig`, causes: []string{`"store"`, "gets no login"}, git: "2.39"},
		"later store in repo":        {script: `git init -q; git config credential.helper store`, causes: []string{`"store"`, ".git/config"}, git: "2.39", byHand: edit{".git/config", "git config --unset credential.helper"}},
		"later store in env":         {env: []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=credential.helper", "GIT_CONFIG_VALUE_0=store"}, causes: []string{"GIT_CONFIG_"}, git: "2.39", byHand: edit{"GIT_CONFIG_*", "unset GIT_CONFIG_COUNT"}},
		"extraHeader":                {script: `git config --global http.https://` + host + `/.extraHeader "Authorization: Bearer $KV"`, causes: []string{"extraHeader"}, byHand: dropHeader},
		"TF_CLI_CONFIG_FILE":         {script: `echo 'disable_checkpoint = true' >ci.tfrc`, env: []string{"TF_CLI_CONFIG_FILE=HOME/ci.tfrc"}, causes: []string{"TF_CLI_CONFIG_FILE", "/ci.tfrc"}, byHand: edit{`ci.tfrc: credentials_helper "vault" {}`, `echo 'credentials_helper "vault" {}' >>ci.tfrc`}},
		"empty TF_TOKEN":             {env: []string{"TF_TOKEN_app_example_test="}, causes: []string{"TF_TOKEN_app_example_test"}},
		"TF_TOKEN":                   {env: []string{"TF_TOKEN_app_example_test=" + lab.Canary()}, causes: []string{"TF_TOKEN_app_example_test"}},
		"credentials block":          {script: `printf %s "$CREDENTIALS" >.terraformrc`, causes: []string{".terraformrc:2", "credentials block", host}, byHand: edit{".terraformrc:2", "rm -f .terraformrc"}},
		"tofu login":                 {script: `echo '{"credentials": {"` + host + `": {"token": "t"}}}' >.terraform.d/credentials.tfrc.json`, causes: []string{"credentials.tfrc.json"}, byHand: edit{"credentials.tfrc.json:1", "tofu logout " + host}},
		"DOCKER_AUTH_CONFIG":         {env: []string{"DOCKER_AUTH_CONFIG=" + login}, causes: []string{"DOCKER_AUTH_CONFIG"}, byHand: edit{"DOCKER_AUTH_CONFIG", "unset DOCKER_AUTH_CONFIG"}},
		"inline docker login":        {script: `printf %s "$LOGIN" >.docker/config.json`, causes: []string{"config.json:1 out of use"}},
		"skopeo's own login":         {script: `mkdir .config/containers; printf %s "$LOGIN" >.config/containers/auth.json`, causes: []string{"containers/auth.json"}, byHand: edit{"containers/auth.json:1", "rm -f .config/containers/auth.json"}},
		"helm's own login":           {script: `mkdir -p .config/helm/registry; printf %s "$LOGIN" >.config/helm/registry/config.json`, causes: []string{"helm/registry/config.json"}, byHand: edit{"registry/config.json:1", "helm registry logout " + host}},
		"extraHeader for every host": {script: `git config --global http.extraHeader "Authorization: Bearer $KV"`, causes: []string{"extraHeader"}, byHand: dropHeader},
		"extraHeader for one path":   {script: `git config --global http.https://` + host + `/team.extraHeader "Authorization: Bearer $KV"`, causes: []string{"extraHeader"}, byHand: dropHeader},
		"REGISTRY_AUTH_FILE":         {env: []string{"REGISTRY_AUTH_FILE=HOME/auth.json"}, causes: []string{"REGISTRY_AUTH_FILE"}},
		"a host is added":            {script: `printf 'rule "new.example.test" {\n path = "%s/forge"\n}\n' "$KV" >>.config/credd/credd.hcl`, causes: []string{"new.example.test"}},
		"a host is removed":          {script: `sed -i 's/^rule "spare.*/&\n clients = ["tofu"]/' .config/credd/credd.hcl`, causes: []string{"no longer what the config calls for"}},
		"wildcard in credHelpers": {
			script: `printf 'rule "*.r.example.test" {\n path = "%s/forge"\n clients = ["docker"]\n}\n' "$KV" >>.config/credd/credd.hcl
				sed -i 's/"spare.example.test"/"*.r.example.test": "vault", &/' .docker/config.json`,
			causes: []string{"credsStore"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLaptop(t)
			l.MustRun(t, "credd", "setup", "--rule", host+"="+l.KV+"/forge", "--rule", "spare.example.test="+l.KV+"/forge")
			l.MustRun(t, "credd", "doctor")
			l.Env("LOGIN="+login, "CREDENTIALS="+credentials, "KV="+l.KV).MustRun(t, "sh", "-ec", c.script)
			u := l.User
			for _, variable := range c.env {
				u = u.Env(strings.NewReplacer("=HOME", "="+l.Home, ":PATH", ":"+l.Getenv("PATH")).Replace(variable))
			}
			if c.git != "" {
				u = u.Git(t, c.git)
			}
			mend(t, u, c.byHand, c.causes...)
		})
	}
}

func TestDoctorsFixNamesTheOneEntry(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	const other = "credentials \"other.example.test\" {\n  token = \"kept\"\n}\n"
	rc := l.WriteFile(t, ".terraformrc", strings.Replace(other, "other.example.test", l.forge.Host, 1)+other)
	mend(t, l.User, edit{".terraformrc:1,", "sed -i '1,3s/.*//' .terraformrc"}, "credentials block")
	lab.MustContain(t, lab.ReadFile(t, rc), other)

	l.WriteFile(t, ".netrc", "machine 127.0.0.1\n  login me\n  password "+lab.Canary())
	lab.MustContain(t, l.MustFail(t, "credd", "doctor").Stdout, ".netrc:1 in place of")
}

func TestDoctorPassesEachSpellingOfTheHelperThatWorks(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	repository := l.forge.AddRepo(t, "team/app", nil)
	for _, helper := range []string{"vault", "!git credential-vault", "!git-credential-vault"} {
		l.WriteFile(t, ".gitconfig", "[credential]\nhelper = "+helper+"\n")
		l.MustRun(t, "git", "ls-remote", repository)
		mustFindNothing(t, l.User)
	}
}

func TestDoctorFollowsRulesIntoVault(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	minter := l.Vault.Minter(t, time.Minute, time.Hour)
	l.MustRun(t, "credd", "setup", "--rule", l.rule, "--rule", "app.example.test="+minter.Path, "--rule", "*.example.test="+l.KV+"/${host}")
	failsWith := func(causes ...string) {
		t.Helper()
		lab.MustContain(t, l.MustFail(t, "credd", "doctor").Stdout, causes...)
	}
	failsWith(minter.Path, "credd policy")

	lab.Must(t, os.Remove(l.Path(".vault-token")))
	failsWith("no Vault token", "vault login")

	l.WriteFile(t, ".vault-token", l.Vault.Reader(t, l.KV, minter.Mount))
	l.Vault.Put(t, l.KV+"/forge", lab.Data{"passwd": l.forge.Password()})
	failsWith(`"passwd"`, "password = data.NAME")

	l.Vault.Put(t, l.KV+"/forge", lab.Data{"password": l.forge.Password()})
	if out := l.MustRun(t, "credd", "doctor").Stdout; lab.Reveals(out, l.forge.Password()) || strings.Contains(out, "\x1b") {
		t.Fatal("doctor printed the password, or colour into a pipe")
	}
	if mints := minter.Mints(); len(mints) > 0 {
		t.Fatalf("doctor minted %v", mints)
	}
	l.MustNotLeak(t, l.forge.Password())
}

func TestDoctorInAConsumerContainer(t *testing.T) {
	t.Parallel()
	l, volume := newLaptop(t), lab.Dir(t)
	l.Env("CREDD_SOCKET="+volume+"/run/credd.sock").Serve(t, "--install", volume, "--rule", l.rule)

	// An image with a baked-in store helper, git and crane and tofu, and none of the variables.
	tools := lab.Dir(t)
	for _, name := range []string{"git", "crane", "tofu"} {
		lab.Must(t, os.Symlink(lab.Tool(t, name), tools+"/"+name))
	}
	lab.Must(t, os.Symlink(volume+"/bin/credd", tools+"/credd"))
	consumer := lab.NewUserWithoutCredd(t).Env("PATH=" + tools)
	consumer.MustRun(t, "git", "config", "--global", "credential.helper", "store")
	mend(t, consumer, edit{}, "git does not call", "not on PATH", "credentials_helper")
}
