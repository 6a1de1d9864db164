//go:build e2e

package check

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"credd/internal/check"
	"credd/test/lab"
)

// at returns the result for a place.
func at(t *testing.T, results []check.Result, where string) check.Result {
	t.Helper()
	for _, r := range results {
		if r.Where == where {
			return r
		}
	}
	t.Fatalf("nothing is reported at %s: %+v", where, results)
	return check.Result{}
}

func TestAHostileRepositoryRunsNothing(t *testing.T) {
	t.Parallel()
	l, forge, outside := newLaptop(t), lab.NewForge(t), lab.Dir(t)
	good := forge.AddRepo(t, "team/app", nil)
	l.setup(t, l.rule(t, forge.Host, forge.Password()))
	l.MustRun(t, "git", "config", "--global", "protocol.ext.allow", "always")
	mark := filepath.Join(outside, "ran")
	script := lab.WriteFile(t, outside+"/mark.sh", "#!/bin/sh\ntouch "+mark+"\n")
	lab.Must(t, os.Chmod(script, 0o755))
	lab.RootModule("git::"+forge.URL+"/team/outside.git").Write(t, outside)

	dir := lab.Files{
		".gitmodules": submodules(
			"ext::"+script, "--upload-pack="+script, forge.URL+"/a%0ahost=x/b.git", `"`+forge.URL+`/a\nb.git"`, "../app.git",
		) + "[include]\n\tpath = " + lab.WriteFile(t, outside+"/included", submodules(forge.URL+"/team/outside.git")) + "\n",
		"main.tf": fmt.Sprintf(`module "dash" { source = "git::-u%s" }
			module "ext" { source = "git::ext::%[1]s" }
			module "escape" { source = "git::%s/\u001b]0;title\u0007.git" }
			module "cycle" { source = "./a" }
			module "link" { source = "./linked" }
			module "up" { source = "../%s" }
			module "loop" { source = "./self" }
			module "good" { source = "git::%s" }`, script, forge.URL, filepath.Base(outside), good),
		"a/main.tf":           `module "b" { source = "../b" }`,
		"b/main.tf":           `module "a" { source = "../a" }`,
		"broken/main.tf":      "# fine\nmodule \"x\" {{ " + lab.Canary(),
		"broken/main.tf.json": "{\n\"module\": nope}",
		"broken/.gitmodules":  "\n\n= nothing\n",
		"broken/Dockerfile":   "FROM scratch\nRUN <<EOF\n",
		"deep/main.tf":        "x = " + strings.Repeat("(", 500_000),
		"deep/main.tf.json":   strings.Repeat("[", 500_000),
		"large/Dockerfile":    "ARG A=aaaaaaaa\n" + strings.Repeat("ARG A=$A$A$A$A\n", 100) + "FROM $A\n",
		"\x1b[2Jname/main.tf": `module "v" { source = var.v }`,
	}.Write(t, lab.Dir(t))
	for link, target := range map[string]string{"linked": outside, "link.tf": outside + "/main.tf", "self": "."} {
		lab.Must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	lab.Must(t, syscall.Mkfifo(dir+"/pipe.tf", 0o600))
	repo := l.In(dir)
	repo.MustRun(t, "git", "init")
	for key, value := range map[string]string{
		"remote.origin.url": good, "remote.origin.uploadpack": script, "credential.helper": "!" + script,
		"core.fsmonitor": script, "core.askPass": script, "core.sshCommand": script,
		"url.ext::" + script + " .insteadOf": forge.URL + "/team/app.git/never",
	} {
		repo.MustRun(t, "git", "config", key, value)
	}

	// As in a hook, where git has told its children where the repository is.
	results := run(t, repo.Env("GIT_DIR="+dir+"/.git"))
	for where, expected := range map[string]struct {
		status check.Status
		cause  string
	}{
		".gitmodules:3": {check.Invalid, "run a program"}, ".gitmodules:6": {check.Invalid, "dash"},
		".gitmodules:9": {check.Invalid, "control"}, ".gitmodules:12": {check.Invalid, "control"},
		".gitmodules:15": {check.OK, ""},
		"main.tf:1":      {check.Invalid, "dash"}, "main.tf:2": {check.Skipped, ""}, "main.tf:3": {check.Invalid, "control"},
		"b/main.tf:1": {check.Invalid, "calls itself"}, "main.tf:7": {check.Invalid, "calls itself"},
		"main.tf:5": {check.Skipped, "out of"}, "main.tf:6": {check.Skipped, "out of"}, "link.tf": {check.Skipped, "out of"},
		"main.tf:8": {check.OK, ""}, "pipe.tf": {check.Skipped, "regular"},
		"broken/main.tf:2": {check.Invalid, "HCL"}, "broken/main.tf.json:2": {check.Invalid, "JSON"},
		"broken/.gitmodules:3": {check.Invalid, "git config"}, "broken/Dockerfile:2": {check.Invalid, "Dockerfile"},
		"deep/main.tf:1": {check.Skipped, "too deeply"}, "deep/main.tf.json:1": {check.Invalid, "JSON"},
		"large/Dockerfile:102": {check.Skipped, "variable"}, `\x1b[2Jname/main.tf:1`: {check.Skipped, "variable"},
	} {
		want(t, at(t, results, where), expected.status, expected.cause)
	}
	if text := repo.MustFail(t, "credd", "check").Stdout; strings.ContainsAny(text, "\x1b\a") {
		t.Errorf("a control character was printed: %q", text)
	}
	for _, attempt := range forge.Attempts() {
		if attempt.Repo != "team/app" {
			t.Errorf("a login was sent for %s", attempt.Path)
		}
	}
	if _, err := os.Stat(mark); err == nil {
		t.Fatal("the repository's script ran")
	}
	repo.MustRun(t, "git", "ls-remote", good)
	if _, err := os.Stat(mark); err != nil {
		t.Fatal("git itself does not run the script in that repository, so the test shows nothing")
	}
}

func TestARedirectTakesNoLoginToAnotherHost(t *testing.T) {
	t.Parallel()
	l, ca := newLaptop(t), lab.NewForge(t).CA
	var asked, logins atomic.Int32
	stranger := serve(t, ca, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if r.Header.Get("Authorization") != "" {
			logins.Add(1)
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="stranger"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	ruled := serve(t, ca, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://"+stranger+r.URL.RequestURI(), http.StatusFound)
	}))
	l.setup(t, l.rule(t, ruled, lab.Canary()))
	l.WriteFile(t, ".netrc", "machine "+ruled+" login me password "+lab.Canary())
	p := projectAt(ruled, "team/app")

	inURL := "https://me:" + lab.Canary() + "@" + ruled + "/team/other.git"
	for _, source := range append(p.all(), "https://"+ruled+"/module.zip", inURL) {
		asked.Store(0)
		project := l.Project(t, lab.RootModule(strings.Replace(source, "https://", "git::https://", strings.Count(source, ".git"))))
		if source == p.image {
			project = l.Project(t, lab.Files{"Dockerfile": "FROM " + source})
		}
		r := run(t, project)[0]
		if !r.Status.Fails() || asked.Load() == 0 || logins.Load() > 0 {
			t.Errorf("the other host got %d requests and %d logins: %+v", asked.Load(), logins.Load(), r)
		}
	}
	wantAll(t, run(t, l.User, p.repo), 1, check.NoRule, "redirects", stranger+" wants a login")
}

// terragrunt looks up a token for the host of each request, where tofu has one for
// the whole registry.
func TestTerragruntsTokenStaysWithItsHost(t *testing.T) {
	t.Parallel()
	ca := lab.NewForge(t).CA
	var asked, logins atomic.Int32
	stranger := serve(t, ca, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if r.Header.Get("Authorization") != "" {
			logins.Add(1)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	stranger = strings.Replace(stranger, "127.0.0.1", "localhost", 1)
	host := serve(t, ca, reply("application/json", `{"modules.v1": "https://`+stranger+`/m/"}`))
	project := lab.NewUser(t).Env("TF_TOKEN_127_0_0_1="+lab.Canary(), "TF_TOKEN_"+host+"="+lab.Canary()).
		Project(t, lab.Files{"terragrunt.hcl": `terraform { source = "tfr://` + host + `/team/net/aws?version=1.0.0" }`})
	if r := run(t, project)[0]; asked.Load() == 0 || logins.Load() > 0 {
		t.Errorf("the other host got %d requests and %d logins: %+v", asked.Load(), logins.Load(), r)
	}
}

func TestALoginInAURLIsFlaggedAndNeverPrintedOrStored(t *testing.T) {
	t.Parallel()
	u, forge := lab.NewUser(t), lab.NewForge(t)
	forge.AddRepo(t, "team/app", nil)
	u.MustRun(t, "git", "config", "--global", "credential.helper", "store")
	with := func(login string) string { return "https://" + login + "@" + forge.Host + "/team/app.git" }
	project := u.In(lab.Files{
		".gitmodules": submodules(with("me:"+forge.Password()), with("me:"+lab.Canary()), with(lab.Canary()), with("me:a/b"+lab.Canary())),
		"main.tf":     lab.RootModule(with("me:"+forge.Password()), forge.URL+"/a.zip?private_token="+lab.Canary())["main.tf"],
	}.Write(t, lab.Dir(t)))

	results := run(t, project)
	for i, status := range []check.Status{check.Other, check.Refused, check.Refused, check.Invalid, check.Invalid, check.Refused} {
		want(t, results[i], status, "the URL itself")
	}
	lab.MustContain(t, project.MustFail(t, "credd", "check").Stdout, "have it revoked")
	u.MustNotLeak(t, forge.Password())
}
