//go:build e2e

package check

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"credd/internal/check"
	"credd/test/lab"
)

// A harbor puts a token service before a forge's registry. Like Harbor's, it looks at
// a login's password only to choose the token, unless no scope is asked for.
type harbor struct {
	*lab.Forge
	token               string
	wrong, confirmation atomic.Int32 // requests with a wrong password, and those of them with no scope
}

func (h *harbor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, password, hasLogin := r.BasicAuth()
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	isPublic := r.URL.Path == "/v2/" || strings.HasPrefix(r.URL.Path, "/v2/team/public/")
	switch {
	case r.URL.Path == "/service/token" && password == h.Password():
		reply("application/json", fmt.Sprintf(`{"token": %q}`, h.token))(w, r)
	case r.URL.Path == "/service/token" && r.FormValue("scope") == "":
		h.confirmation.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/service/token":
		if hasLogin {
			h.wrong.Add(1)
		}
		reply("application/json", `{"token": "anonymous"}`)(w, r)
	case bearer == h.token, bearer == "anonymous" && isPublic:
		r.SetBasicAuth("ci", h.Password())
		h.Forge.ServeHTTP(w, r)
	default:
		w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/service/token",service="harbor-registry"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func TestARegistryThatGivesAWrongPasswordAnAnonymousToken(t *testing.T) {
	t.Parallel()
	l, h := newLaptop(t), &harbor{Forge: lab.NewForge(t), token: rand.Text()}
	h.AddImage(t, "team/app")
	h.AddImage(t, "team/public")
	host := serve(t, h.CA, h)
	rule := l.rule(t, host, h.Password())
	l.setup(t, rule)
	wantAll(t, run(t, l.User, host+"/team/app"), 1, check.OK)
	wantAll(t, run(t, l.User, host+"/team/typo"), 1, check.NotFound)

	h.Rotate()
	images := []string{host + "/team/public"}
	for i := range 16 {
		images = append(images, fmt.Sprint(host, "/team/app:", i))
	}
	results := run(t, l.User, images...)
	want(t, results[0], check.Public)
	wantAll(t, results[1:], 16, check.Refused, "refused the login from "+pathOf(rule), "credd set "+host)
	// Two sources are tried at once, and the library asks for a second token after a 401.
	if h.wrong.Load() > 4 || h.confirmation.Load() != 1 {
		t.Errorf("the password was sent %d times with a scope, and %d without", h.wrong.Load(), h.confirmation.Load())
	}
	l.MustRun(t, "crane", "manifest", images[0])
	l.MustFail(t, "crane", "manifest", host+"/team/app")
}

func TestA403NamesScopeOrAccess(t *testing.T) {
	t.Parallel()
	l, forge := newLaptop(t), lab.NewForge(t)
	host := serve(t, forge.CA, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" && r.URL.Path != "/v2/" && !strings.HasPrefix(r.URL.Path, "/.well-known/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		forge.ServeHTTP(w, r)
	}))
	p := projectAt(host, "team/app")
	l.setup(t, l.rule(t, host, forge.Password()))
	results := run(t, l.User, p.all()...)
	wantAll(t, results, 4, check.Refused, "403", "scope or access")
	for _, r := range results {
		if strings.Contains(r.Detail, "refused") || strings.Contains(r.Fix, "credd set") {
			t.Errorf("want no word of a wrong password: %+v", r)
		}
	}
	withStored := lab.NewUser(t).Env("DOCKER_AUTH_CONFIG=" + dockerLogin(host, forge.Password()))
	wantAll(t, run(t, withStored, p.image), 1, check.Refused, "scope or access", "DOCKER_AUTH_CONFIG")
}

func TestARedirectToAPageToSignInOnIsNamed(t *testing.T) {
	t.Parallel()
	u, ca, state := lab.NewUser(t), lab.NewForge(t).CA, lab.Canary()
	page := serve(t, ca, reply("text/html; charset=utf-8", "<html><title>Sign in</title></html>\n"))
	for name, query := range map[string]func(*http.Request) string{
		"git stops": func(r *http.Request) string { return "next=" + url.QueryEscape(r.RequestURI) },
		// The URL ends as git's own did, so git reads the page as a list of no refs.
		"git goes on": func(r *http.Request) string { return "next=" + r.RequestURI },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := serve(t, ca, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, "https://"+page+"/sign_in?state="+state+"&"+query(r), http.StatusFound)
			}))
			p := projectAt(host, "team/app")
			results := append(run(t, u, p.all()...), run(t, u, "--client=tofu", "https://"+host+"/app.zip")...)
			wantAll(t, results, 5, check.Unreachable, host+" redirects", "https://"+page+"/sign_in")
			u.Project(t, lab.RootModule("git::"+p.repo+"?ref=main")).MustFail(t, "tofu", "get")
		})
	}
}

// Each registry is a stand-in, whose discovery document or last answer is unusual.
func TestRegistriesThatAnswerInOtherWays(t *testing.T) {
	t.Parallel()
	const asJSON, services = "application/json", `{"modules.v1": "/m/"}`
	ca, archive := lab.NewForge(t).CA, moduleZip(t)
	for name, c := range map[string]struct {
		documentType, document, download string
		status                           check.Status
		cause                            string
	}{
		"a long signed URL":     {asJSON, services, `{"location": "/a.zip?s=%0A` + strings.Repeat("a", 2100) + `"}`, check.Public, ""},
		"a type with a charset": {asJSON + "; charset=utf-8", services, `{"location": "/a.zip"}`, check.Public, ""},
		"a document as text":    {"text/plain", services, `{"location": "/a.zip"}`, check.Unreachable, "application/json"},
		"a later protocol":      {asJSON, `{"modules.v2": "/m/"}`, "", check.Unreachable, "modules.v1"},
		"only providers":        {asJSON, `{"providers.v1": "/m/"}`, "", check.NotFound, "no module registry"},
		"a package in a bucket": {asJSON, services, `{"location": "s3::https://s3.example.test/a.zip"}`, check.Skipped, "not checked"},
		"a package of its own":  {asJSON, services, `{"location": "/a", "use_registry_credentials": true}`, check.Skipped, "1.12"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry := http.NewServeMux()
			registry.Handle("/.well-known/terraform.json", reply(c.documentType, c.document))
			registry.Handle("/m/team/net/aws/versions", reply(asJSON, `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`))
			registry.Handle("/m/team/net/aws/1.0.0/download", reply(asJSON, c.download))
			registry.Handle("/a.zip", reply("application/zip", string(archive)))
			project := lab.NewUser(t).Project(t, lab.RootModule(serve(t, ca, registry)+"/team/net/aws"))
			wantAll(t, run(t, project), 1, c.status, c.cause)
			if c.status == check.Skipped {
				return
			}
			if got := project.Run(t, "tofu", "get"); (got.Code != 0) != c.status.Fails() {
				t.Errorf("tofu disagrees: %v", got)
			}
		})
	}
}

func TestGiteaTellsADeadTokenFromOneWithoutTheScope(t *testing.T) {
	t.Parallel()
	l, gitea := newLaptop(t), lab.SharedGitea(t)
	account := gitea.NewAccount(t)
	repo, token := account.AddRepo(t, "app", lab.Module()), account.NewToken(t)
	rule := l.rule(t, gitea.Host, token)
	use := func(token string) {
		l.Vault.Put(t, pathOf(rule), lab.Data{"username": account.Name, "password": token})
		l.MustRun(t, "credd", "flush")
	}
	l.setup(t, rule)
	wantAll(t, run(t, l.User, repo), 1, check.OK)
	wantAll(t, run(t, l.User, strings.Replace(repo, "/app", "/typo", 1), account.Image("typo:1")), 2, check.NotFound)
	account.Revoke(t, token)
	wantAll(t, run(t, l.User, repo, account.Image("app:1")), 2, check.Refused, "refused the login", "credd set")
	use(account.NewToken(t, "read:package"))
	wantAll(t, run(t, l.User, repo), 1, check.Refused, "scope or access")
}
