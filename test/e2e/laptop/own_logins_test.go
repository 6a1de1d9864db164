//go:build e2e

package laptop

import (
	"os"
	"strings"
	"testing"

	"credd/test/lab"
)

// A wildcard makes credd docker's credsStore. It does not cover the forges, which are on 127.0.0.1.
const wildcardRule = "*.example.test=secret/registries"

func mustBePrivate(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	lab.Must(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("%s has the mode %v", path, info.Mode())
	}
}

func TestTofuLoginToAHostWithNoRuleIsKeptAsTofuWould(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	file := l.Path(".terraform.d/credentials.tfrc.json")
	tokenOf := func(host string) string {
		type saved struct {
			Credentials map[string]struct{ Token string }
		}
		return lab.Decode[saved](t, lab.ReadFile(t, file)).Credentials[host].Token
	}
	tokens := map[string]string{}
	logIn := func(program ...string) string {
		t.Helper()
		host, token := tofuLogin(t, l.User, program...)
		tokens[host] = token
		return host
	}

	logIn("credd", "run", "--rule", l.rule, "tofu")
	mustBePrivate(t, file)
	logIn("tofu")
	running := l.Start(t, "credd", "run", "--rule", l.rule, "sh", "-c", "echo waiting; exec sleep 600")
	running.Await(t, func() bool { return strings.Contains(running.Log(), "waiting") })
	logIn("tofu") // The run's block calls the helper, which finds no daemon.
	running.Stop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	logIn("terraform")
	last := logIn("tofu")
	for host, token := range tokens {
		if tokenOf(host) != token {
			t.Errorf("the token of %s is not in the file", host)
		}
	}
	l.MustRun(t, "tofu", "logout", last)
	if tokenOf(last) != "" {
		t.Error("tofu logout left the token")
	}

	other := lab.NewForge(t)
	tofuStore(t, l.User, other.Host, other.Password()).Must(t)
	l.Project(t, lab.RootModule(other.AddModule(t, "own/net/aws"))).MustRun(t, "tofu", "init")
}

func TestATokenThatCreddCannotTakeIsNotLost(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		spoil func(t *testing.T, l laptop)
		cause string
	}{
		"the rule is not writable": {func(*testing.T, laptop) {}, "writable"},
		"Vault is down":            {func(_ *testing.T, l laptop) { l.Proxy.Refuse() }, "not stored"},
		"the config is broken": {func(t *testing.T, l laptop) {
			l.MustRun(t, "credd", "stop")
			l.WriteConfig(t, "rule {")
		}, "credd.hcl"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLaptop(t)
			module := l.forge.AddModule(t, "own/net/aws")
			l.MustRun(t, "credd", "setup", "--rule", l.rule)
			tt.spoil(t, l)
			stored := tofuStore(t, l.User, l.forge.Host, l.forge.Rotate())
			stored.Must(t)
			lab.MustContain(t, stored.Stderr, tt.cause, "is kept in "+l.Path(".terraform.d/credentials.tfrc.json"))
			l.Project(t, lab.RootModule(module)).MustRun(t, "tofu", "init")
		})
	}
}

func TestDockerLoginBesideAWildcardLasts(t *testing.T) {
	t.Parallel()
	l, other := newLaptop(t), lab.NewForge(t)
	image, file := other.AddImage(t, "own/app"), l.Path(".docker/credd-logins.json")
	l.MustRun(t, "credd", "setup", "--rule", wildcardRule)

	dockerLogin(t, l.User, other.Host, other.Password()).Must(t)
	l.MustRun(t, "docker", "logout", other.Host)
	l.MustFail(t, "crane", "manifest", image)
	l.MustNotLeak(t, other.Password())

	dockerLogin(t, l.User, other.Host, other.Password()).Must(t)
	mustBePrivate(t, file)
	l.MustRun(t, "credd", "stop")
	l.MustRun(t, "crane", "manifest", image)
	l.MustRun(t, "docker", "manifest", "inspect", image)
	l.MustRun(t, "skopeo", "inspect", "--raw", "docker://"+image)
	l.MustRun(t, "credd", "run", "crane", "manifest", image)
	lab.MustContain(t, l.MustRun(t, "docker-credential-vault", "list").Stdout, `"`+other.Host+`":"me"`)

	if diff := l.MustRun(t, "credd", "setup", "--undo", "--dry-run").Stdout; lab.Reveals(diff, other.Password()) {
		t.Error("the dry run shows the login")
	}
	l.MustRun(t, "credd", "setup", "--undo")
	l.MustRun(t, "docker", "manifest", "inspect", image)
	mustBePrivate(t, l.Path(".docker/config.json"))
	if _, err := os.Stat(file); err == nil {
		t.Error("undo left credd's file of logins")
	}
}

func TestDockerLoginOutlastsTheWildcard(t *testing.T) {
	t.Parallel()
	l, other := newLaptop(t), lab.NewForge(t)
	exact := lab.Rule(l.forge.Host, l.KV+"/forge")
	l.WriteConfig(t, l.Proxy.HCL(), exact, lab.Rule("*.example.test", "secret/registries"))
	l.MustRun(t, "credd", "setup")
	dockerLogin(t, l.User, other.Host, other.Password()).Must(t)

	l.WriteConfig(t, l.Proxy.HCL(), exact)
	l.MustRun(t, "credd", "setup")
	l.MustRun(t, "docker", "manifest", "inspect", other.AddImage(t, "own/app"))
}

// withKeyring installs a helper that keeps one login, outside the user's folders.
func withKeyring(t *testing.T, u lab.User, name string) lab.User {
	t.Helper()
	dir := lab.Dir(t)
	lab.Must(t, os.Chmod(lab.WriteFile(t, dir+"/docker-credential-"+name, `#!/bin/sh
cd "${0%/*}"
case $1 in
store) cat >login ;;
erase) rm login ;;
list) echo '{}' ;;
get) grep -sF "\"$(cat)\"" login || { echo credentials not found in native keychain; exit 1; } ;;
esac
`), 0o755))
	return u.OnPath(dir)
}

func TestDockerLoginGoesToTheStoreThatCreddDisplaced(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"ring": `{"credsStore": "ring"}`, "secretservice": "{}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, other := newLaptop(t), lab.NewForge(t)
			l.User = withKeyring(t, l.User, name)
			image := other.AddImage(t, "own/app")
			l.WriteFile(t, ".docker/config.json", config)

			l.Stdin(other.Password()).MustRun(t, "credd", "run", "--rule", wildcardRule,
				"docker", "login", "--username=me", "--password-stdin", other.Host)
			l.MustRun(t, "docker", "manifest", "inspect", image)

			l.MustRun(t, "credd", "setup", "--force", "--rule", wildcardRule)
			l.MustRun(t, "docker", "logout", other.Host)
			l.MustFail(t, "crane", "manifest", image)
			dockerLogin(t, l.User, other.Host, other.Password()).Must(t)
			l.MustRun(t, "crane", "manifest", image)

			l.MustRun(t, "credd", "setup", "--undo")
			l.MustRun(t, "crane", "manifest", image)
			l.MustNotLeak(t, other.Password())
		})
	}
}

func TestDockerLoginOutlastsItsRun(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"exact", "wildcard", "any host", "wired home"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l, other := newLaptop(t), lab.NewForge(t)
			rule := map[string]string{
				"exact": l.rule, "wildcard": wildcardRule, "any host": "*=" + l.KV + "/hosts/${host}", "wired home": l.rule,
			}[kind]
			if kind == "wired home" {
				l.MustRun(t, "credd", "setup", "--rule", wildcardRule)
			}
			image := other.AddImage(t, "own/app")
			for range 2 { // The second login replaces one that the run starts with.
				l.Stdin(other.Rotate()).MustRun(t, "credd", "run", "--rule", rule, "sh", "-ec",
					`docker login --username=me --password-stdin "$0"; crane manifest "$1"`, other.Host, image)
				l.MustRun(t, "docker", "manifest", "inspect", image)
			}
			l.MustRun(t, "credd", "run", "--rule", rule, "docker", "logout", other.Host)
			l.MustFail(t, "crane", "manifest", image)
			l.MustNotLeak(t, other.Password())
		})
	}
}

func TestALoginWithASecretFromVaultEndsWithItsRun(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"exact", "wildcard", "killed"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l, other, own := newLaptop(t), lab.NewForge(t), lab.NewForge(t)
			l.Vault.Put(t, l.KV+"/other", lab.Data{"token": other.Password()})
			rule, end := l.rule, "true"
			switch kind {
			case "wildcard":
				rule = wildcardRule
			case "killed":
				end = "kill -KILL $PPID"
			}
			result := l.Stdin(own.Password()).Run(t, "credd", "run", "--rule", rule, "--secret", "TOKEN="+l.KV+"/other#token",
				"sh", "-ec", `docker login --username=me --password-stdin "$2"
					echo "$TOKEN" | docker login --username=me --password-stdin "$0"
					printf '{"token": "%s"}' "$TOKEN" | terraform-credentials-vault store "$0"
					crane manifest "$1"; echo pulled; `+end, other.Host, other.AddImage(t, "team/app"), own.Host)
			lab.MustContain(t, result.Stdout, "pulled")
			if kind == "killed" {
				l.MustRun(t, "credd", "run", "--rule", rule, "true")
			} else {
				l.MustRun(t, "docker", "manifest", "inspect", own.AddImage(t, "own/app"))
			}
			l.MustNotLeak(t, other.Password())
		})
	}
}

func TestAPublicImageNeedsNoVault(t *testing.T) {
	t.Parallel()
	l, vault := newLaptop(t), lab.NewVault(t)
	public, private := l.forge.AddImage(t, "open/app"), l.forge.AddImage(t, "team/app")
	l.forge.MakePublic("open/app")
	kv := vault.MountKV(t, 2)
	l.User = l.Env(vault.Env("")...)
	l.WriteFile(t, ".vault-token", vault.Reader(t, kv))
	l.MustRun(t, "credd", "setup", "--rule", "*="+kv+"/${host}")
	vault.Seal(t)

	lab.MustContain(t, l.MustRun(t, "crane", "manifest", public).Stderr, "sealed")
	lab.MustContain(t, l.MustFail(t, "crane", "manifest", private).Stderr, "sealed")
}

func TestSetupTakesAWildcardRuleToSkopeo(t *testing.T) {
	t.Parallel()
	l, other := newLaptop(t), lab.NewForge(t)
	l.User = withKeyring(t, l.User, "ring")
	l.WriteFile(t, ".config/containers/registries.conf.d/mine.conf", "credential-helpers = [\r\n  'ring', # mine\r\n]\r\n")
	l.Stdin(other.Password()).MustRun(t, "skopeo", "login", "--username=me", "--password-stdin", other.Host)
	served, own := "docker://"+l.forge.AddImage(t, "team/app"), "docker://"+other.AddImage(t, "own/app")
	l.Vault.Put(t, l.KV+"/all", lab.Data{".dockerconfigjson": `{"auths": {"` + l.forge.Host + `": {"auth": "` +
		lab.BasicAuth("ci", l.forge.Password()) + `"}}}`})
	before := snapshot(t, l.Home)

	l.MustRun(t, "credd", "setup", "--rule", "*="+l.KV+"/all")
	l.MustRun(t, "skopeo", "inspect", "--raw", served)
	l.MustRun(t, "skopeo", "inspect", "--raw", own)

	l.MustRun(t, "credd", "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
}
