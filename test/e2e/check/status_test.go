//go:build e2e

package check

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"credd/internal/check"
	"credd/test/lab"
)

func TestOKPublicAndNotFound(t *testing.T) {
	t.Parallel()
	l, ruled, open := newLaptop(t), lab.NewForge(t), lab.NewForge(t)
	private, public := addProject(t, ruled, "team/app"), addProject(t, open, "team/app")
	open.MakePublic("team/app")
	open.MakePublic("team/app/aws")
	rule := l.rule(t, ruled.Host, ruled.Password())
	l.setup(t, rule)

	wantAll(t, run(t, l.User, private.all()...), 4, check.OK, pathOf(rule))
	wantAll(t, run(t, l.Old(t, "git"), private.repo), 1, check.OK)
	wantAll(t, run(t, l.User, public.repo, public.module), 2, check.Public)
	wantAll(t, run(t, l.User, projectAt(ruled.Host, "team/typo").all()...), 4, check.NotFound)

	results := run(t, l.Project(t, lab.Files{"main.tf": fmt.Sprintf(`
		module "ref" { source = "git::%s?ref=v9" }
		module "folder" { source = "./gone" }
		module "version" {
		  source  = %q
		  version = "~> 2.0"
		}`, private.repo, private.module)}))
	want(t, results[0], check.NotFound, `"v9"`)
	want(t, results[1], check.NotFound, "no such folder")
	want(t, results[2], check.NotFound, `"~> 2.0"`)
}

func TestNoRuleBeforeAnySetup(t *testing.T) {
	t.Parallel()
	u, forge := lab.NewUser(t), lab.NewForge(t)
	plain := httptest.NewServer(forge)
	t.Cleanup(plain.Close)
	wantAll(t, run(t, u, addProject(t, forge, "team/app").all()...), 4, check.NoRule, "credd setup --rule "+forge.Host+"=")
	wantAll(t, run(t, u, plain.URL+"/team/app.git"), 1, check.NoRule, "--rule "+plain.URL+"=")
}

func TestARuleForAnotherClientIsNamed(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	p := addProject(t, forge, "team/app")
	l.setupWith(t, lab.Rule(forge.Host, pathOf(l.rule(t, forge.Host, forge.Password())), `clients = ["git"]`))
	wantAll(t, run(t, l.User, p.module), 1, check.NoRule, "not for tofu", `add "tofu"`, "credd.hcl:")
}

func TestRefusedAndNoCredential(t *testing.T) {
	t.Parallel()
	l, stale, empty, denied := newLaptop(t), lab.NewForge(t), lab.NewForge(t), lab.NewForge(t)
	rule := l.rule(t, stale.Host, lab.Canary())
	l.setup(t, rule, empty.Host+"="+l.KV+"/nothing", denied.Host+"="+l.Vault.MountKV(t, 2)+"/login")
	wantAll(t, run(t, l.User, projectAt(stale.Host, "team/app").all()...), 4, check.Refused, pathOf(rule), "credd.hcl:")
	wantAll(t, run(t, l.User, projectAt(empty.Host, "team/app").all()...), 4, check.NoCredential, "nothing")
	wantAll(t, run(t, l.User, projectAt(denied.Host, "team/app").all()...), 4, check.NoCredential, "credd policy")
}

func TestOtherLoginsAreNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	u, forge := lab.NewUser(t), lab.NewForge(t)
	p := addProject(t, forge, "team/app")
	stored := fmt.Sprintf("https://me:%s@%s\n", forge.Password(), forge.Host)
	lab.Files{
		".gitconfig": "[credential]\nhelper = store\n", ".git-credentials": stored,
		".terraformrc":        fmt.Sprintf("credentials %q { token = %q }\n", forge.Host, forge.Password()),
		".docker/config.json": dockerLogin(forge.Host, forge.Password()),
	}.Write(t, u.Home)
	origins := []string{`the helper "store"`, ".terraformrc", "config.json", "config.json"}
	for i, r := range run(t, u, p.all()...) {
		want(t, r, check.Other, origins[i])
	}

	forge.Rotate()
	for i, r := range run(t, u, p.all()...) {
		want(t, r, check.Refused, origins[i])
	}
	if lab.ReadFile(t, u.Path(".git-credentials")) != stored {
		t.Error("git erased the user's login during a check")
	}
}

func dockerLogin(host, password string) string {
	auth := lab.Hide(lab.BasicAuth("me", password))
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, auth)
}

func TestNotWiredAndItsFix(t *testing.T) {
	t.Parallel()
	forge := lab.NewForge(t)
	p := addProject(t, forge, "team/app")
	for name, c := range map[string]struct {
		script, env, source, cause string
		// byHand follows a fix that is no command. That is in $FIX, and names place.
		place, byHand string
	}{
		"no git config":    {script: "rm .gitconfig", source: p.repo, cause: "git does not call credd"},
		"no docker config": {script: "rm .docker/config.json", source: p.image, cause: "does not name credd"},
		"no plugin":        {script: "rm .terraform.d/plugins/*", source: p.module, cause: "terraform-credentials-vault"},
		"another CLI config": {
			script: "touch ci.tfrc", env: "TF_CLI_CONFIG_FILE=HOME/ci.tfrc", source: p.module, cause: "TF_CLI_CONFIG_FILE",
			place: "add to ", byHand: `echo "${FIX#*ci.tfrc: }" >>ci.tfrc`,
		},
		"no OCI block": {
			script: "touch ci.tfrc; rm .docker/config.json", env: "TF_CLI_CONFIG_FILE=HOME/ci.tfrc", source: p.oci, cause: "oci://",
			place: "add to ", byHand: `echo "${FIX#*ci.tfrc: }" >>ci.tfrc`,
		},
		"an old token": {
			script: `printf 'credentials "%s" {\n token = "old"\n}\n' "$HOST" >.terraformrc`, source: p.module, cause: ".terraformrc",
			place: ".terraformrc:1", byHand: "rm .terraformrc",
		},
		"an old docker login": {
			env: "DOCKER_AUTH_CONFIG=" + dockerLogin(forge.Host, "old"), source: p.image, cause: "DOCKER_AUTH_CONFIG",
			place: "DOCKER_AUTH_CONFIG", byHand: "unset DOCKER_AUTH_CONFIG",
		},
		"an old header": {
			script: `git config --global http.extraHeader "Authorization: Basic b2xkOm9sZA=="`, source: p.repo, cause: "extraHeader",
			place: ".gitconfig", byHand: "git config --global --unset http.extraHeader",
		},
		"an old insteadOf": {
			script: `git config --global "url.https://me:$OLD@$HOST/.insteadOf" "https://$HOST/"`,
			source: p.repo, cause: "insteadOf",
			place: ".gitconfig", byHand: "sed -i /insteadOf/d .gitconfig",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLaptop(t)
			l.setup(t, l.rule(t, forge.Host, forge.Password()))
			l.Env("HOST="+forge.Host, "OLD="+lab.Canary()).MustRun(t, "sh", "-ec", c.script)
			u := l.Old(t, "git")
			if c.env != "" {
				u = u.Env(strings.Replace(c.env, "=HOME", "="+l.Home, 1))
			}
			wantAll(t, run(t, u, "--offline", c.source), 1, check.NotWired, c.cause)
			results := run(t, u, c.source)
			wantAll(t, results, 1, check.NotWired, c.cause)
			fix := results[0].Fix
			lab.MustContain(t, fix, c.place)
			u.Env("FIX="+fix).MustRun(t, "sh", "-ec", cmp.Or(c.byHand, fix)+"\ncredd check \"$0\"", c.source)
		})
	}
}

func TestARulesPathInAnotherLetterCase(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	repo := forge.AddRepo(t, "MyOrg/app", nil)
	l.setup(t, l.rule(t, forge.Host+"/myorg", forge.Password()))
	l.MustFail(t, "git", "ls-remote", repo)
	wantAll(t, run(t, l.User, repo), 1, check.NotWired, "by case", `"MyOrg"`)

	config := l.Path(".config/credd/credd.hcl")
	lab.ReplaceFile(t, config, strings.Replace(lab.ReadFile(t, config), "/myorg", "/MyOrg", 1))
	l.MustRun(t, "credd", "setup")
	wantAll(t, run(t, l.User, repo), 1, check.OK)
}

func TestADockerRuleWithAPath(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	image := forge.AddImage(t, "team/app")
	l.setupWith(t, lab.Rule(forge.Host+"/team", pathOf(l.rule(t, forge.Host, forge.Password())), `clients = ["docker"]`))
	l.MustFail(t, "docker", "manifest", "inspect", image)
	wantAll(t, run(t, l.User, image), 1, check.NotWired, "only the host")

	craneAlone := lab.Dir(t)
	lab.Must(t, os.Symlink(lab.Tool(t, "crane"), craneAlone+"/crane"))
	u := l.Env("PATH=" + craneAlone + ":" + lab.Bin(t))
	u.MustRun(t, "crane", "manifest", image)
	wantAll(t, run(t, u, image), 1, check.OK)
}

func TestAHostWithTwoAccounts(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	repo := strings.Replace(forge.AddRepo(t, "team/app", nil), "://", "://bob@", 1)
	l.Vault.Put(t, l.KV+"/accounts", lab.Data{
		".git-credentials": fmt.Sprintf("https://alice:%s@%s\nhttps://bob:%s@%[2]s\n", lab.Canary(), forge.Host, forge.Password()),
	})
	l.setupWith(t, lab.Rule(forge.Host, l.KV+"/accounts", `clients = ["git"]`))
	results := run(t, l.User, repo)
	lab.MustContain(t, results[0].Detail, "more than one account")
	setInGit(t, l.User, results[0].Fix)
	wantAll(t, run(t, l.User, repo), 1, check.OK)
	l.MustRun(t, "git", "ls-remote", repo)

	withoutUser := forge.AddRepo(t, "team/other", nil)
	wantAll(t, run(t, l.User, withoutUser), 1, check.Refused, "more than one account", "credential."+forge.URL+".username")
	l.MustRun(t, "git", "config", "--global", "credential."+forge.URL+".username", "bob")
	if r := run(t, l.User, withoutUser)[0]; r.Status != check.OK || r.Fix != "" {
		t.Errorf("want no more said once an account is picked: %+v", r)
	}
}

func TestASecretWithoutAUserIsOneAccount(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	repo := strings.Replace(forge.AddRepo(t, "team/app", nil), "://", "://bob@", 1)
	l.Vault.Put(t, l.KV+"/token", lab.Data{"token": forge.Password()})
	l.setup(t, forge.Host+"="+l.KV+"/token")
	if r := run(t, l.User, repo)[0]; r.Status != check.OK || r.Fix != "" {
		t.Errorf("want ok, with nothing to mend: %+v", r)
	}
}

func TestAWrongPasswordIsNotTriedForEachSource(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	public, elsewhere := forge.AddRepo(t, "team/public", nil), forge.AddRepo(t, "other/app", nil)
	forge.MakePublic("team/public")
	l.setup(t, l.rule(t, forge.Host, lab.Canary()), l.rule(t, forge.Host+"/other", forge.Password()))
	var sources []string
	for i := range 8 {
		sources = append(sources, projectAt(forge.Host, fmt.Sprint("team/app", i)).all()...)
	}

	results := run(t, l.User, append(sources, public, elsewhere)...)
	wantAll(t, results[:len(sources)], len(sources), check.Refused, "refused the login from")
	want(t, results[len(sources)-1], check.Refused, "not sent again")
	want(t, results[len(sources)], check.Public)
	want(t, results[len(sources)+1], check.OK)
	refused := map[string]map[string]bool{"git": {}, "docker": {}, "tofu": {}}
	for _, attempt := range forge.Attempts() {
		if !attempt.Accepted {
			refused[attempt.Client][attempt.Path] = true
		}
	}
	for client, paths := range refused {
		if len(paths) != 2 {
			t.Errorf("want the password refused for 2 of %s's sources: %v", client, paths)
		}
	}
}

func TestALoginThatWorksIsTriedForEachSource(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	l.setup(t, l.rule(t, forge.Host, forge.Password()))
	forge.Accept(func(a lab.Attempt) bool { return a.Repo != "team/app0" })
	var repos []string
	for i := range 5 {
		repos = append(repos, forge.AddRepo(t, fmt.Sprint("team/app", i), nil))
	}
	results := run(t, l.User, repos...)
	want(t, results[0], check.Refused, "works for other sources")
	wantAll(t, results[1:], 4, check.OK)
}

func TestNoFixReplacesASecretThatWorksAtAnotherHost(t *testing.T) {
	t.Parallel()
	l, good, other := newLaptop(t), lab.NewForge(t), lab.NewForge(t)
	rule := l.rule(t, good.Host, good.Password())
	l.setup(t, rule, other.Host+"="+pathOf(rule))
	results := run(t, l.User, good.AddRepo(t, "team/app", nil), other.AddRepo(t, "team/app", nil))
	want(t, results[1], check.Refused, "a secret of their own")
}

func TestUnreachable(t *testing.T) {
	t.Parallel()
	u, slow := lab.NewUser(t), lab.NewForge(t)
	wantAll(t, run(t, u, projectAt(lab.FreeAddr(t), "team/app").all()...), 4, check.Unreachable, "cannot connect")

	failing := serve(t, slow.CA, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	wantAll(t, run(t, u, projectAt(failing, "team/app").all()...), 4, check.Unreachable, "502")

	slow.Delay(time.Hour)
	wantAll(t, run(t, u, append(projectAt(slow.Host, "team/app").all(), "--timeout=300ms")...), 4, check.Unreachable, "within 300ms")
}

func TestAHostThatNeverAnswersIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	host := serve(t, lab.NewForge(t).CA, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		<-r.Context().Done()
	}))
	args := []string{"--timeout=500ms"}
	for i := range 40 {
		args = append(args, fmt.Sprintf("%s/team/app:%d", host, i))
	}
	wantAll(t, run(t, lab.NewUser(t), args...), 40, check.Unreachable)
	if asked.Load() > 6 {
		t.Errorf("the host was asked %d times", asked.Load())
	}
}

func TestSkippedAndInvalid(t *testing.T) {
	t.Parallel()
	host := lab.FreeAddr(t)
	u := lab.NewUser(t)
	wantAll(t, run(t, u.Project(t, lab.Files{
		"main.tf":     `module "a" { source = "git::https://${var.host}/team/app.git" }`,
		".gitmodules": submodules("ssh://git@" + host + "/team/app.git"),
		"Dockerfile":  "ARG BASE\nFROM $BASE\n",
	})), 3, check.Skipped)

	for _, source := range []string{"modules/vpc", host + "/team/app", "git::" + host + "/team/app.git", "ssh://git@" + host + "/app.git"} {
		project := u.Project(t, lab.RootModule(source))
		wantAll(t, run(t, project), 1, check.Invalid)
		project.MustFail(t, "tofu", "init")
	}
}

func TestInsteadOfDecidesWhetherAHelperIsAsked(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	repo := forge.AddRepo(t, "team/app", nil)
	l.setup(t, l.rule(t, forge.Host, forge.Password()))
	l.MustRun(t, "git", "config", "--global", "url."+forge.URL+"/.insteadOf", "git@127.0.0.1:")
	wantAll(t, run(t, l.User, "git@127.0.0.1:team/app.git"), 1, check.OK)
	l.MustRun(t, "git", "config", "--global", "url.ssh://git@"+lab.FreeAddr(t)+"/.insteadOf", forge.URL+"/")
	wantAll(t, run(t, l.User, repo), 1, check.Skipped, "insteadOf", "ssh")
}

func TestOfflineContactsNoHost(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	var asked atomic.Int32
	count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) })
	ca := lab.NewForge(t).CA
	ruled, unruled := serve(t, ca, count), serve(t, ca, count)
	l.setup(t, l.rule(t, ruled, lab.Canary()))
	l.Proxy.Reset()
	wantAll(t, run(t, l.Env("DOCKER_AUTH_CONFIG="+dockerLogin(ruled, "old")), "--offline", ruled+"/app"), 1, check.NotWired)
	wantAll(t, run(t, l.User, append(projectAt(ruled, "team/app").all(), "--offline")...), 4, check.OK, "not asked")
	wantAll(t, run(t, l.User, append(projectAt(unruled, "team/app").all(), "--offline")...), 4, check.Skipped, "no rule")
	if asked.Load() > 0 || l.Reads() > 0 {
		t.Errorf("%d requests reached a host, and %d Vault", asked.Load(), l.Reads())
	}
	run(t, l.User, projectAt(unruled, "team/app").image)
	if asked.Load() == 0 {
		t.Error("the test cannot see a request")
	}
}

// The provider registry is a stand-in: tofu would install only a signed package.
func TestProvidersAndModulesThatARegistryKeepsInGit(t *testing.T) {
	t.Parallel()
	l, forge, token := newLaptop(t), lab.NewForge(t), lab.Canary()
	repo := forge.AddRepo(t, "team/net", lab.Module())
	private := http.NewServeMux()
	private.Handle("/p/team/cloud/versions", reply("application/json", `{"versions": [{"version": "1.0.0"}, {"version": "2.0.0"}]}`))
	private.Handle("/p/team/cloud/1.0.0/download/"+runtime.GOOS+"/"+runtime.GOARCH, reply("application/json", `{}`))
	private.Handle("/m/team/net/aws/versions", reply("application/json", `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`))
	private.Handle("/m/team/net/aws/1.0.0/download", reply("application/json", `{"location": "git::`+repo+`?ref=main"}`))
	host := serve(t, forge.CA, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/.well-known/terraform.json":
			reply("application/json", `{"modules.v1": "/m/", "providers.v1": "/p/", "login.v1": {"client": "cli"}}`)(w, r)
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			private.ServeHTTP(w, r)
		}
	}))
	providers := func(constraint string) lab.User {
		return l.Project(t, lab.Files{"versions.tf": fmt.Sprintf(
			"terraform {\n required_providers {\n cloud = { source = %q, version = %q }\n }\n}\n", host+"/team/cloud", constraint)})
	}
	wantAll(t, run(t, providers("~> 1.0")), 1, check.NoRule)
	l.setup(t, l.rule(t, host, token))
	wantAll(t, run(t, providers("~> 1.0")), 1, check.OK)
	wantAll(t, run(t, providers(">= 1.0")), 1, check.NotFound, "2.0.0", runtime.GOARCH)

	module := l.Project(t, lab.RootModule(host+"/team/net/aws"))
	wantAll(t, run(t, module), 1, check.NoRule, forge.Host)
	module.MustFail(t, "tofu", "init")
	l.setup(t, l.rule(t, forge.Host, forge.Password()))
	wantAll(t, run(t, module), 1, check.OK)
	module.MustRun(t, "tofu", "init")

	terragrunt := l.Project(t, lab.Files{"terragrunt.hcl": `terraform { source = "tfr://` + host + `/team/net/aws?version=1.0.0" }`})
	results := run(t, terragrunt)
	wantAll(t, results, 1, check.NotWired, "tfr://", "TF_TOKEN_127_0_0_1=")
	terragrunt.MustRun(t, "sh", "-ec", strings.Replace(results[0].Fix, "terragrunt init", "credd check", 1))

	l.WriteFile(t, ".tofurc", "provider_installation {\n filesystem_mirror { path = \"/nowhere\" }\n}\n")
	wantAll(t, run(t, providers("~> 1.0")), 1, check.Skipped, ".tofurc")
}

func TestArchivesGetNoLoginFromCredd(t *testing.T) {
	t.Parallel()
	l, password, archive := newLaptop(t), lab.Canary(), moduleZip(t)
	host := serve(t, lab.NewForge(t).CA, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/pointer":
			reply("text/html", `<head><meta name="terraform-get" content="https://`+r.Host+`/public.zip" /></head>`)(w, r)
		case r.URL.Path == "/public.zip", given == password:
			_, _ = w.Write(archive)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	public := l.Project(t, lab.RootModule("https://"+host+"/public.zip", "https://"+host+"/pointer"))
	wantAll(t, run(t, public), 2, check.Public)
	public.MustRun(t, "tofu", "init")

	private := l.Project(t, lab.RootModule("https://"+host+"/private.zip"))
	wantAll(t, run(t, private), 1, check.NoRule, "asks no helper", "--rule "+host+"=", "credd run --netrc "+host)
	l.setup(t, l.rule(t, host, password))
	wantAll(t, run(t, private), 1, check.NotWired, "asks no helper")
	private.MustFail(t, "tofu", "init")
	l.WriteFile(t, ".netrc", "machine "+host+" login me password "+password+"\n")
	wantAll(t, run(t, private), 1, check.Other, ".netrc")
	private.MustRun(t, "tofu", "init")
}
