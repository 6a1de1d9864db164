//go:build e2e

package laptop

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"credd/test/lab"
)

func dockerLogin(t *testing.T, u lab.User, host, password string) lab.Result {
	t.Helper()
	return u.Stdin(password).Run(t, "docker", "login", "--username", "me", "--password-stdin", host)
}

func tofuStore(t *testing.T, u lab.User, host, token string) lab.Result {
	t.Helper()
	return u.Stdin(fmt.Sprintf(`{"token": %q}`, token)).Run(t, "terraform-credentials-vault", "store", host)
}

func TestRememberWithNoVault(t *testing.T) {
	t.Parallel()
	forge, u := lab.NewForge(t), lab.NewUser(t)
	repo, image, module := forge.AddRepo(t, "team/app", nil), forge.AddImage(t, "team/app"), forge.AddModule(t, "team/net/aws")
	u.MustRun(t, "credd", "setup", "--remember", "1h")
	u.MustRun(t, "credd", "doctor")

	u.MustFail(t, "git", "clone", repo)
	askpass := lab.TempFile(t, "askpass", "#!/bin/sh\necho \"$TYPED\"\n")
	u.MustRun(t, "chmod", "+x", askpass)
	u.Env("GIT_ASKPASS="+askpass, "TYPED="+forge.Password()).MustRun(t, "git", "ls-remote", strings.Replace(repo, "://", "://me@", 1))
	u.MustRun(t, "git", "clone", repo)

	dockerLogin(t, u, forge.Host, forge.Password()).Must(t)
	u.MustRun(t, "crane", "manifest", image)
	lab.MustContain(t, u.MustRun(t, "docker-credential-vault", "list").Stdout, `"`+forge.Host+`":"me"`)
	u.MustRun(t, "docker", "logout", forge.Host)
	u.MustFail(t, "crane", "manifest", image)
	u.Stdin(forge.Password()).MustRun(t, "crane", "auth", "login", "--username", "me", "--password-stdin", forge.Host)
	u.MustRun(t, "docker", "manifest", "inspect", image)

	u.Project(t, lab.RootModule(module)).MustFail(t, "tofu", "init") // docker's login is not tofu's
	tofuStore(t, u, forge.Host, forge.Password()).Must(t)
	u.Project(t, lab.RootModule(module)).MustRun(t, "tofu", "init")
	u.MustRun(t, "tofu", "logout", forge.Host)
	u.Project(t, lab.RootModule(module)).MustFail(t, "tofu", "init")

	u.MustRun(t, "credd", "flush", forge.Host)
	u.MustFail(t, "git", "ls-remote", repo)
	u.MustNotLeak(t, forge.Password())
}

// tofuLogin runs `PROGRAM login`, and returns the host and the token that it issued.
// The host is a stand-in for an OAuth service, and the test plays the browser.
func tofuLogin(t *testing.T, u lab.User, program ...string) (host, token string) {
	t.Helper()
	token = lab.Canary()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json") // one reply serves for discovery and for the token
		fmt.Fprintf(w, `{"login.v1": {"client": "tofu", "authz": "/authz", "token": "/token"}, "access_token": %q}`, token)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{lab.NewForge(t).CA.Issue(t, "login").TLS}}
	server.StartTLS()
	defer server.Close()
	host = server.Listener.Addr().String()
	lab.Must(t, os.Chmod(u.WriteFile(t, "bin/xdg-open", "#!/bin/sh\necho \"$1\" >url.new && mv url.new url\n"), 0o755))

	login := u.OnPath(u.Path("bin")).Stdin("yes\n").Start(t, program[0], append(program[1:], "login", host)...)
	var opened []byte
	login.Await(t, func() bool {
		opened, _ = os.ReadFile(u.Path("url"))
		return opened != nil
	})
	authz, err := url.Parse(strings.TrimSpace(string(opened)))
	lab.Must(t, err)
	if resp, err := http.Get(authz.Query().Get("redirect_uri") + "?code=c&state=" + authz.Query().Get("state")); err == nil {
		resp.Body.Close() // tofu may hang up first
	}
	login.Wait(t).Must(t)
	lab.Must(t, os.Remove(u.Path("url")))
	return host, token
}

func TestTofuLoginIsRemembered(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	u.MustRun(t, "credd", "setup", "--remember", "1h")
	host, token := tofuLogin(t, u, "tofu")
	lab.MustContain(t, u.MustRun(t, "credd", "get", "--client", "tofu", host).Stdout, token)
	u.MustNotLeak(t, token)
}

func TestRememberedLoginsEnd(t *testing.T) {
	t.Parallel()
	u, token := lab.NewUser(t), lab.Canary()
	u.Serve(t, "--remember", "5s")
	tofuStore(t, u, "h.test", token).Must(t)
	get := func() string { return u.MustRun(t, "terraform-credentials-vault", "get", "H.test").Line() }
	lab.MustContain(t, get(), token)
	lab.Eventually(t, "the login to be forgotten", func() bool { return get() == "{}" })
}

func TestRememberAgreesWithGitCredentialCache(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	u.Serve(t, "--remember", "1h")
	cacheSocket := "--socket=" + u.RuntimeDir + "/git.sock"
	t.Cleanup(func() { u.Run(t, "git", "credential-cache", cacheSocket, "exit") })

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	// The cache announces authtype even to a caller that did not.
	answer := func(r lab.Result) []string {
		lines := slices.DeleteFunc(strings.Split(r.Line(), "\n"), func(line string) bool { return line == "" || strings.HasPrefix(line, "capability[]") })
		slices.Sort(lines)
		return lines
	}
	hits := 0
	for step := range 600 {
		op := pick("store", "store", "get", "get", "get", "erase")
		modern := pick("", "capability[]=authtype\n")
		input := modern + pick("protocol=https\n", "protocol=https\n", "protocol=smtp\n") + pick("host=a.test\n", "host=a.test\n", "host=A.test:443\n") +
			pick("", "path=x.git\n", "path=y\n") + pick("", "username=\n", "username=ann\n", "username=bob\n")
		if op != "get" {
			input += pick("", "password=one\n", "password=two\n", "password=two\n", "password=\n")
			if modern != "" {
				input += pick("", "", "authtype=Bearer\ncredential=three\n", "authtype=Bearer\ncredential=four\nephemeral=1\n")
			}
		}
		if op == "store" {
			input += pick("", "password_expiry_utc=4102444800\n", "password_expiry_utc=1\n") + pick("", "oauth_refresh_token=five\n")
		}
		want := answer(u.Stdin(input).MustRun(t, "git", "credential-cache", cacheSocket, op))
		if got := answer(u.Stdin(input).MustRun(t, "git-credential-vault", op)); !slices.Equal(got, want) {
			t.Fatalf("step %d, %s of\n%scredd says %q, git says %q", step, op, input, got, want)
		}
		hits += min(len(want), 1)
	}
	if hits < 50 {
		t.Fatalf("only %d gets had an answer, too few to compare", hits)
	}
}

func TestWritableRule(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		l := newLaptop(t)
		kv, proxy := l.Vault.MountKV(t, version), l.Vault.Proxy(t)
		path := kv + "/forge"
		l.WriteConfig(t, proxy.HCL(), fmt.Sprintf("rule %q {\n path = %q\n writable = true\n}", l.forge.Host, path))
		l.User = l.Unset("VAULT_ADDR")
		policy := l.Vault.Policy(t, fmt.Sprintf(`path "%s/*" { capabilities = ["create", "read", "update"] }`, kv))
		l.WriteFile(t, ".vault-token", l.Vault.Token(t, lab.Grant{Policies: []string{policy}}))
		l.MustRun(t, "credd", "setup")
		l.MustRun(t, "credd", "doctor")
		image := l.forge.AddImage(t, "team/app")

		dockerLogin(t, l.User, l.forge.Host, l.forge.Password()).Must(t) // makes the secret
		l.MustRun(t, "crane", "manifest", image)

		l.Vault.Remove(t, path) // while it is cached
		dockerLogin(t, l.User, l.forge.Host, l.forge.Password()).Must(t)
		if l.Vault.Get(t, path)["password"] != l.forge.Password() {
			t.Fatalf("KV v%d: a login after a delete was not written", version)
		}

		want := lab.Data{"User": "old", "PASSWORD": "old", "port": 22, "nested": lab.Data{"a": []int{1}}}
		l.Vault.Put(t, path, want)
		if version == 2 {
			// Someone else writes between credd's read and its write.
			var raced atomic.Bool
			proxy.Handle(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPut && !raced.Swap(true) {
					l.Vault.Put(t, path, lab.Data{"User": "old", "PASSWORD": "old", "port": 22, "nested": want["nested"], "note": "theirs"})
				}
				proxy.Forward(w, r)
			})
			want["note"] = "theirs"
		}
		dockerLogin(t, l.User, l.forge.Host, l.forge.Rotate()).Must(t)
		want["User"], want["PASSWORD"] = "me", l.forge.Password()
		l.MustRun(t, "crane", "manifest", image)

		want["token"] = l.forge.Rotate()
		tofuStore(t, l.User, l.forge.Host, l.forge.Password()).Must(t)
		l.Stdin("protocol=https\nhost="+l.forge.Host+"\nusername=x\npassword=y\n").MustRun(t, "git-credential-vault", "store")
		l.MustRun(t, "docker", "logout", l.forge.Host)
		l.MustRun(t, "tofu", "logout", l.forge.Host)
		if got := l.Vault.Get(t, path); fmt.Sprint(got) != fmt.Sprint(want) {
			lab.Fatalf(t, "KV v%d holds %v, want %v", version, got, want)
		}
		l.MustNotLeak(t, l.forge.Password())
	}
}

func TestLoginOnARuleThatIsNotWritable(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.Stdin(l.forge.Password()).MustRun(t, "docker", "login", "--username", "ci", "--password-stdin", l.forge.Host)
	refused := dockerLogin(t, l.User, l.forge.Host, l.forge.Rotate())
	if lab.MustContain(t, refused.Stderr, "writable = true"); refused.Code == 0 {
		t.Fatalf("the login was not refused: %s", refused)
	}
	l.MustNotLeak(t, l.forge.Password())
}
