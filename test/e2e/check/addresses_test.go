//go:build e2e

package check

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"credd/internal/check"
	"credd/test/lab"
)

var addresses = flag.Int("check.addresses", 30, "how many addresses the differential test draws")

// The forms in the clients' manuals, which check must never skip. COMMIT is that of team/app.
var ordinaryForms = map[string][]string{
	"git": {
		"https://git.example.test/team/app.git",
		"https://git.example.test/team/app",
		"https://git.example.test/team/missing.git",
	},
	"tofu": {
		"team/app/sub",
		"git.example.test/team/app/sub//sub",
		"git.example.test/team/missing/sub",
		"git::https://git.example.test/team/group/net.git//sub?ref=v1&depth=1",
		"git::https://git.example.test/team/app.git?ref=COMMIT",
		"git::https://git.example.test/team/app.git?ref=COMMIT&depth=1",
		"git::https://git.example.test/team/app.git?ref=v9",
		"github.com/team/app//sub?ref=dev",
		"github.com/team/app/sub",
		"bitbucket.org/team/public",
		"bitbucket.org/team/app",
		"gitlab.com/team/app",
		"https://github.com/team/app.git",
		"https://git.example.test/files/app.zip//sub",
		"oci://git.example.test/team/app?tag=module",
		"oci://git.example.test/team/app", // an image, and no module
	},
	"terragrunt": {
		"git::https://git.example.test/team/group/net.git//sub?ref=v1",
		"https://github.com/team/app.git//sub",
		"github.com/team/app//sub?ref=v1",
		"gitlab.com/team/app/sub",
		"gitlab.com/team/group/net.git//sub",
		"https://bitbucket.org/team/app",
		"https://git.example.test/team/app.git",
		"https://git.example.test/files/app.zip",
		"tfr://git.example.test/team/app/sub?version=1.0.0",
		"tfr://git.example.test/team/app/sub?version=2.0.0",
		"tfr:///team/app/sub//sub?version=1.0.0",
	},
}

// drawAddress joins parts that need not belong together. Each folder after // exists,
// since check downloads nothing and does not look for one.
func drawAddress(random *rand.Rand) (client, address string) {
	client = pick(random, "git", "tofu", "tofu", "terragrunt", "terragrunt")
	start := pick(random, "git::https://", "git::https://", "git::https://", "git::HTTPS://", "", "", "", "https://",
		"https://", "git::", "oci://", "tfr://", "https::https://", "ssh://git@", "git::ssh://git@", "svn::https://")
	if client == "git" && random.IntN(4) > 0 {
		start = "https://"
	}
	path := pick(random, "/team/app/sub", "/team/group/net.git", "/team/missing", "/team", "/team/app/-/tree/main/sub",
		"/files/app.zip", "/files/app")
	if random.IntN(3) > 0 {
		path = pick(random, "/team/app", "/team/app.git", "/team/public", "/team/public.git")
	}
	return client, start +
		pick(random, "git.example.test", "git.example.test", "Git.Example.Test", "git.example.test:443",
			"github.com", "github.com", "gitlab.com", "bitbucket.org") +
		path +
		pick(random, "", "", "", "", "//sub", "//sub", "//sub/", "//") +
		pick(random, "", "", "", "", "", "?ref=v1", "?ref=dev", "?ref=v9", "?ref=COMMIT", "?ref=HEAD", "?ref=refs/tags/v1",
			"?ref=refs/heads/dev", "?ref=origin/dev", "?ref=", "?depth=1", "?ref=dev&depth=1", "?ref=tags/v1&depth=1",
			"?tag=module", "?version=1.0.0", "?archive=zip")
}

// forgesOnline puts one forge at the names that the clients treat specially, behind
// a proxy that forwards nothing, and returns a user who has a rule for each.
func forgesOnline(t *testing.T) (_ lab.User, commit string) {
	t.Helper()
	l, forge, internet, archive := newLaptop(t), lab.NewForge(t), lab.NewInternet(t), moduleZip(t)
	for _, name := range []string{"team/app", "team/public", "team/group/net"} {
		addProject(t, forge, name)
	}
	forge.MakePublic("team/public")
	forge.AddModule(t, "team/app/sub")
	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/files/app.zip", path == "/files/app":
			_, _ = w.Write(archive)
		case strings.HasSuffix(path, "/app/sub/1.0.0/download") && r.Header.Get("Authorization") == "Bearer "+forge.Password():
			w.Header().Set("X-Terraform-Get", "/files/app.zip?signature="+strings.Repeat("0a", 1050))
			w.WriteHeader(http.StatusNoContent)
		default:
			forge.ServeHTTP(w, r)
		}
	})
	var rules []string
	for _, host := range []string{"git.example.test", "github.com", "gitlab.com", "bitbucket.org", "registry.opentofu.org"} {
		internet.Handle(t, host, site)
		rules = append(rules, l.rule(t, host, forge.Password()))
	}
	internet.Handle(t, "Git.Example.Test", site)
	internet.Handle(t, "api.bitbucket.org", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/2.0/repositories/team/public" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		reply("application/json", `{"scm": "git"}`)(w, r)
	}))
	l.setup(t, rules...)

	u := l.Env(internet.Env()...).Env("GIT_SSH_COMMAND=false", "TG_TF_REGISTRY_TOKEN="+forge.Password())
	for _, name := range []string{"team/app", "team/public", "team/group/net"} {
		u.MustRun(t, "sh", "-ec", `git clone "$0" "$1"; git -C "$1" push origin main:refs/tags/v1 main:refs/heads/dev`,
			"https://git.example.test/"+name+".git", lab.Dir(t))
	}
	return u, forge.Head(t, "team/app")
}

func trialOf(t *testing.T, client, address string) trial {
	switch client {
	case "git":
		return trial{lab.Files{".gitmodules": submodules(address)}, []string{"git", "clone", "--", address, "clone"}}
	case "tofu":
		return trial{lab.RootModule(address), []string{"tofu", "get"}}
	}
	return trial{
		lab.Files{"terragrunt.hcl": fmt.Sprintf("terraform { source = %q }", address)},
		[]string{lab.Tool(t, "terragrunt"), "run", "--no-color", "--no-auto-init", "--", "get"},
	}
}

func TestEachAddressAgreesWithItsClientOrIsSkipped(t *testing.T) {
	t.Parallel()
	u, commit := forgesOnline(t)
	var (
		trials         []trial
		names, folders []string
	)
	add := func(client, address string) {
		if !strings.Contains(address, "/team/app") {
			address = strings.Replace(address, "COMMIT", "v1", 1) // check looks for no commit either
		}
		drawn := trialOf(t, client, strings.Replace(address, "COMMIT", commit, 1))
		trials, folders = append(trials, drawn), append(folders, drawn.files.Write(t, lab.Dir(t)))
		names = append(names, client+" "+address)
	}
	for client, forms := range ordinaryForms {
		for _, form := range forms {
			add(client, form)
		}
	}
	ordinary, random := len(trials), rand.New(rand.NewPCG(*seed, 0))
	for range *addresses {
		add(drawAddress(random))
	}

	results := run(t, u, append(folders, "--timeout=1m")...)
	if len(results) != len(trials) {
		t.Fatalf("want %d sources: %+v", len(trials), results)
	}
	var passes, faults int
	for i, r := range results {
		switch {
		case r.Status == check.Skipped && i < ordinary:
			t.Errorf("%s was skipped: %s", names[i], r.Detail)
		case r.Status == check.Skipped:
			continue
		case r.Status.Fails():
			faults++
		default:
			passes++
		}
		t.Run(names[i], func(t *testing.T) {
			t.Parallel()
			fetch := u.In(folders[i]).Run(t, trials[i].command[0], trials[i].command[1:]...)
			if r.Status.Fails() != (fetch.Code != 0) {
				t.Errorf("check says %s: %s\nbut %v", r.Status, r.Detail, fetch)
			}
		})
	}
	t.Logf("of %d addresses, %d pass and %d fail", len(results), passes, faults)
	if min(passes, faults) < len(results)/10 {
		t.Error("that leaves one side untested")
	}
}
