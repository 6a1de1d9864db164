//go:build e2e

package check

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"credd/internal/check"
	"credd/test/lab"
)

// A gitLab puts before a forge what GitLab has besides: a page to sign in on, a
// token service for images, and scopes.
type gitLab struct {
	*lab.Forge
	host      string
	allScopes atomic.Bool // else its one token has only read_repository
	pullToken string
}

func newGitLab(t *testing.T) *gitLab {
	t.Helper()
	g := &gitLab{Forge: lab.NewForge(t), pullToken: rand.Text()}
	addProject(t, g.Forge, "team/app")
	g.AddRepo(t, "team/infra/net", lab.Module())
	g.host = serve(t, g.CA, g)
	return g
}

func (g *gitLab) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	// GitLab gives any good login a token, and says 401 of a project that it does not cover.
	isPull := r.Header.Get("Authorization") == "Bearer "+g.pullToken &&
		(r.URL.Path == "/v2/" || strings.HasPrefix(r.URL.Path, "/v2/team/app/"))
	switch path := r.URL.Path; {
	case path == "/users/sign_in":
		reply("text/html", "<html><title>Sign in</title></html>")(w, r)
	case path == "/jwt/auth" && password == g.Password() && g.allScopes.Load():
		reply("application/json", fmt.Sprintf(`{"token": %q}`, g.pullToken))(w, r)
	case path == "/jwt/auth":
		w.WriteHeader(http.StatusUnauthorized)
	case strings.HasPrefix(path, "/v2/") && !isPull:
		w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/jwt/auth",service="container_registry"`)
		w.WriteHeader(http.StatusUnauthorized)
	case strings.HasPrefix(path, "/v2/"):
		r.SetBasicAuth("ci", g.Password())
		g.Forge.ServeHTTP(w, r)
	case strings.Contains(path, "/modules/v1/") && r.Header.Get("Authorization") != "" && !g.allScopes.Load():
		w.WriteHeader(http.StatusForbidden)
	case strings.HasPrefix(path, "/team/") && !strings.Contains(path, ".git/"):
		http.Redirect(w, r, "/users/sign_in", http.StatusFound)
	default:
		g.Forge.ServeHTTP(w, r)
	}
}

func TestGitLabURLsThatTofuDoesNotReadAsMeant(t *testing.T) {
	t.Parallel()
	l, g := newLaptop(t), newGitLab(t)
	g.allScopes.Store(true)
	l.setup(t, l.rule(t, g.host, g.Password()))
	for written, status := range map[string]check.Status{
		"https://HOST/team/app":                   check.Invalid, // the project's web URL
		"https://HOST/team/app/-/tree/main/sub":   check.Invalid, // a folder's
		"https://HOST/team/app.git//sub?ref=main": check.Invalid, // without git::
		"HOST/team/app.git":                       check.Invalid,
		"HOST/team/infra/net":                     check.NotFound, // which reads as a name in the registry
	} {
		t.Run(written, func(t *testing.T) {
			t.Parallel()
			mistaken := l.In(lab.RootModule(strings.Replace(written, "HOST", g.host, 1)).Write(t, lab.Dir(t)))
			mistaken.MustFail(t, "tofu", "init")
			results := run(t, mistaken)
			wantAll(t, results, 1, status, "write git::https://")

			_, meant, _ := strings.Cut(results[0].Fix, "write ")
			mended := l.In(lab.RootModule(meant).Write(t, lab.Dir(t)))
			wantAll(t, run(t, mended), 1, check.OK)
			mended.MustRun(t, "tofu", "init")
		})
	}
}

func TestAGitLabTokenThatServesGitAlone(t *testing.T) {
	t.Parallel()
	l, g := newLaptop(t), newGitLab(t)
	l.setup(t, l.rule(t, g.host, g.Password()))
	p := projectAt(g.host, "team/app")
	l.MustFail(t, "crane", "manifest", p.image)

	results := run(t, l.User, p.all()...)
	want(t, results[0], check.OK)
	want(t, results[1], check.Refused, "git works with it", "read_api")
	want(t, results[2], check.Refused, "git works with it", "read_registry")
	wantAll(t, run(t, l.User, p.module), 1, check.Refused, "read_api")

	g.allScopes.Store(true)
	wantAll(t, run(t, l.User, p.all()...), 4, check.OK)
	l.MustRun(t, "crane", "manifest", p.image)
	wantAll(t, run(t, l.User, g.host+"/team/typo"), 1, check.NotFound)

	g.Accept(func(a lab.Attempt) bool { return a.Repo != "team/infra/net" })
	results = run(t, l.User, p.repo, "https://"+g.host+"/team/infra/net.git")
	want(t, results[1], check.Refused, "works for other sources", "give the account access")
}

func TestAPrivateCAThatOnlyOneClientTrusts(t *testing.T) {
	t.Parallel()
	l, forge, ca := newLaptop(t), lab.NewForge(t), lab.NewCA(t)
	addProject(t, forge, "team/app")
	host := serve(t, ca, forge)
	p := projectAt(host, "team/app")
	l.setup(t, l.rule(t, host, forge.Password()))
	wantAll(t, run(t, l.User, p.all()...), 4, check.Unreachable, "does not trust the CA", "system's")

	gitTrusts := l.Project(t, lab.RootModule(p.module)).Env("GIT_SSL_CAINFO=" + ca.File)
	results := run(t, gitTrusts, p.all()...)
	want(t, results[0], check.OK)
	want(t, results[1], check.Unreachable, "though git does", "set SSL_CERT_FILE to "+ca.File)
	want(t, results[2], check.Unreachable, "though git does", "certs.d/"+host)
	gitTrusts.MustFail(t, "tofu", "init")
	gitTrusts.Env("SSL_CERT_FILE="+ca.File).MustRun(t, "sh", "-ec", "credd check; tofu init")

	l.WriteFile(t, ".docker/certs.d/"+host+"/ca.crt", lab.ReadFile(t, ca.File))
	wantAll(t, run(t, l.User, p.image), 1, check.OK)

	tofuTrusts := l.Unset("GIT_SSL_CAINFO").Env("SSL_CERT_FILE=" + ca.File)
	tofuTrusts.MustRun(t, "git", "config", "--global", "http.sslCAInfo", forge.CA.File)
	results = run(t, tofuTrusts, p.repo, p.module)
	want(t, results[0], check.Unreachable, "though tofu and docker do")
	want(t, results[1], check.OK)
	setInGit(t, tofuTrusts, results[0].Fix)
	tofuTrusts.MustRun(t, "sh", "-ec", "credd check $0; git ls-remote $0", p.repo)
}
