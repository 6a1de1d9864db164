//go:build e2e

package logins

import (
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

// A laptop is a rig that `credd setup` has wired for a login in the browser.
type laptop struct {
	*rig
	oidc    lab.OIDCAuth
	browser *lab.Browser
}

func newLaptop(t *testing.T, ttl time.Duration) laptop {
	t.Helper()
	r := newRig(t)
	l := laptop{r, r.Vault.OIDCAuth(t, r.Grant(ttl, time.Hour)), lab.NewBrowser(t)}
	r.User = r.Env("BROWSER=" + l.browser.Path)
	r.configure(t, l.oidc.HCL())
	r.MustRun(t, "credd", "setup")
	return l
}

// signIn plays the person at the browser that p opens, and waits for p.
func (l laptop) signIn(t *testing.T, p *lab.Process) lab.Result {
	t.Helper()
	l.oidc.SignIn(t, l.browser.Next(t, p))
	return p.Wait(t)
}

func (l laptop) mustHaveOpened(t *testing.T, want int) {
	t.Helper()
	got := len(l.browser.Opened(t))
	if got != want {
		t.Fatalf("the browser opened %d times, want %d", got, want)
	}
}

func (l laptop) setRole(t *testing.T, change lab.Data) {
	t.Helper()
	l.Vault.Write(t, "auth/"+l.oidc.Mount+"/role/"+l.oidc.Role, change)
}

func TestTheBrowsersTokenIsRenewedKeptOffDiskAndRevoked(t *testing.T) {
	const ttl = 6 * time.Second
	l := newLaptop(t, ttl)
	login := l.Start(t, "credd", "login")
	page := l.browser.Next(t, login)
	status, text := l.oidc.SignIn(t, page)
	if status != http.StatusOK {
		t.Fatalf("the browser got %d: %s", status, text)
	}
	lab.MustContain(t, login.Wait(t).Must(t).Stderr, page, "logged in")
	l.clone(t).Must(t)
	token := l.lastToken(t)

	// Renewals come at half the life, so by the third the first life is over.
	lab.Eventually(t, "three renewals", func() bool { return l.Proxy.Count("auth/token/renew-self") >= 3 })
	l.MustRun(t, "credd", "flush")
	l.clone(t).Must(t)
	l.MustNotLeak(t, token, l.forge.Password())

	l.MustRun(t, "credd", "logout")
	if l.Vault.TokenLive(t, token) {
		t.Error("logout left the token alive")
	}
	mustFailWith(t, l.clone(t), "credd login")
	l.mustHaveOpened(t, 1)
}

func TestTheCommandsKnowTheBrowserLogin(t *testing.T) {
	l := newLaptop(t, time.Hour)
	mustFailWith(t, l.clone(t), "credd login")
	for _, command := range []string{"status", "doctor"} {
		printed := l.Run(t, "credd", command).Stdout
		lab.MustContain(t, printed, "credd login")
		if strings.Contains(printed, "vault login") {
			t.Errorf("%s advises a command that cannot help:\n%s", command, printed)
		}
	}

	l.signIn(t, l.Start(t, "credd", "login")).Must(t)
	lab.MustContain(t, l.MustRun(t, "credd", "status").Stdout, "oidc")
	lab.MustContain(t, l.MustRun(t, "credd", "doctor").Stdout, "oidc at "+l.Proxy.Addr)
	lab.MustContain(t, l.MustRun(t, "credd", "policy").Stdout, l.KV+"/data/forge")
	l.MustRun(t, "credd", "setup")
	l.mustHaveOpened(t, 1)
}

func TestSetupWritesAnOIDCBlockFromFlags(t *testing.T) {
	r := newRig(t)
	oidc := r.Vault.OIDCAuth(t, r.Grant(time.Hour, 0))
	result := r.MustRun(t, "credd", "setup", "--auth=oidc", "--mount", oidc.Mount, "--role", oidc.Role, r.ruleFlag())
	if strings.Contains(result.Stdout+result.Stderr, "vault login") {
		lab.Fatalf(t, "setup advises a command that cannot help: %v", result)
	}
	lab.MustContain(t, lab.ReadFile(t, r.Path(".config/credd/credd.hcl")), `auth "oidc"`, oidc.Mount)
	mustFailWith(t, r.clone(t), "credd login")
}

func TestLoginWithNoBrowserPrintsTheURL(t *testing.T) {
	l := newLaptop(t, time.Hour)
	for _, login := range []func() *lab.Process{
		func() *lab.Process { return l.Start(t, "credd", "login", "--no-browser") },
		func() *lab.Process { return l.Env("BROWSER=not-installed").Start(t, "credd", "login") },
	} {
		p := login()
		p.Await(t, func() bool { return strings.Contains(p.Log(), "state=") })
		_, rest, _ := strings.Cut(p.Log(), "https://")
		l.oidc.SignIn(t, "https://"+strings.Fields(rest)[0])
		p.Wait(t).Must(t)
		l.clone(t).Must(t)
	}
	l.mustHaveOpened(t, 0)
}

func TestAClosedBrowser(t *testing.T) {
	l := newLaptop(t, time.Hour)
	mustFailWith(t, l.Run(t, "credd", "login", "--wait=1s"), "nobody finished signing in", "credd login")
}

func TestABusyPort(t *testing.T) {
	l := newLaptop(t, time.Hour)
	other, err := net.Listen("tcp", "127.0.0.1:"+l.oidc.Port)
	lab.Must(t, err)
	defer other.Close()
	mustFailWith(t, l.Run(t, "credd", "login"), "port "+l.oidc.Port+" is in use", "`port`")
	l.mustHaveOpened(t, 0)
}

func TestAForgedCallbackIsRefusedAndTheLoginGoesOn(t *testing.T) {
	l := newLaptop(t, time.Hour)
	login := l.Start(t, "credd", "login")
	genuine := l.oidc.Authorize(t, l.browser.Next(t, login))

	for _, query := range []url.Values{
		{"code": {genuine.Query().Get("code")}, "state": {"st_forged"}}, {"error": {"access_denied"}}, nil,
	} {
		forged := *genuine
		forged.RawQuery = query.Encode()
		status, text := lab.Visit(t, &forged)
		if status != http.StatusBadRequest {
			t.Errorf("a forged callback got %d: %s", status, text)
		}
	}
	calls := l.Proxy.Count("auth/" + l.oidc.Mount + "/oidc/callback")
	if calls > 0 {
		t.Errorf("%d forged callbacks reached Vault", calls)
	}

	lab.Visit(t, genuine)
	lab.MustContain(t, login.Wait(t).Must(t).Stderr, "does not belong to this login")
}

func TestASignInThatFailsSaysWhy(t *testing.T) {
	l := newLaptop(t, time.Hour)
	for name, c := range map[string]struct {
		role  lab.Data
		reply url.Values // replaces parts of the provider's
		want  string
	}{
		"a wrong code":     {reply: url.Values{"code": {"forged"}}, want: "authorization grant is invalid"},
		"the provider's":   {reply: url.Values{"error": {"access_denied"}}, want: "access_denied"},
		"a refused claim":  {role: lab.Data{"bound_claims": lab.Data{"sub": "other"}}, want: `role "ci"`},
		"a refused person": {role: lab.Data{"bound_subject": "other"}, want: `role "ci"`},
		"a wrong audience": {role: lab.Data{"bound_audiences": "other"}, want: "bound_audiences"},
	} {
		t.Run(name, func(t *testing.T) {
			role := lab.Data{"bound_claims": lab.Data{}, "bound_subject": "", "bound_audiences": ""}
			maps.Copy(role, c.role)
			l.setRole(t, role)
			login := l.Start(t, "credd", "login")
			callback := l.oidc.Authorize(t, l.browser.Next(t, login))
			query := callback.Query()
			code := query.Get("code")
			maps.Copy(query, c.reply)
			callback.RawQuery = query.Encode()

			_, page := lab.Visit(t, callback)
			lab.MustContain(t, page, c.want)
			mustFailWith(t, login.Wait(t), c.want)
			l.MustNotLeak(t, code)
			if l.daemon().CheckLogin("") == nil {
				t.Error("the daemon is logged in")
			}
		})
	}
	mustFailWith(t, l.clone(t), "credd login")
}

func TestARoleThatCannotBeginALoginSaysWhy(t *testing.T) {
	l := newLaptop(t, time.Hour)
	l.setRole(t, lab.Data{"allowed_redirect_uris": "https://vault.test/ui/vault/auth/oidc/oidc/callback"})
	mustFailWith(t, l.Run(t, "credd", "login"),
		"allowed_redirect_uris", "http://localhost:"+l.oidc.Port+"/oidc/callback")

	l.Vault.Delete(t, "auth/"+l.oidc.Mount+"/role/"+l.oidc.Role)
	mustFailWith(t, l.Run(t, "credd", "login"), "Vault refused", `role "ci"`)
	l.mustHaveOpened(t, 0)
}

// In this mode the provider has the browser POST an ID token, and gives no code.
func TestAProviderThatPostsAnIDToken(t *testing.T) {
	l := newLaptop(t, time.Hour)
	host := lab.Unique("sso") + ".test"
	issue := l.Cloud.Issuer(t, host)
	l.Vault.Write(t, "auth/"+l.oidc.Mount+"/config", lab.Data{
		"oidc_discovery_url": "https://" + host, "oidc_discovery_ca_pem": "",
		"oidc_client_id": "vault", "oidc_client_secret": "unused",
		"oidc_response_mode": "form_post", "oidc_response_types": "id_token",
	})

	login := l.Start(t, "credd", "login")
	page, err := url.Parse(l.browser.Next(t, login))
	lab.Must(t, err)
	asked := page.Query()
	response, err := http.PostForm(asked.Get("redirect_uri"), url.Values{
		"state":    {asked.Get("state")},
		"id_token": {issue(lab.Data{"sub": "dev", "aud": "vault", "nonce": asked.Get("nonce")})},
	})
	lab.Must(t, err)
	response.Body.Close()
	login.Wait(t).Must(t)
	l.clone(t).Must(t)
}

func TestANamedVaultLogsInByItsName(t *testing.T) {
	l := newLaptop(t, time.Hour)
	named := strings.Replace(l.Proxy.HCL(), "vault {", `vault "client" {`+"\n"+l.oidc.HCL(), 1)
	l.WriteConfig(t, named, lab.Rule(l.forge.Host, l.KV+"/forge", `vault = "client"`))
	l.MustRun(t, "credd", "stop")

	mustFailWith(t, l.clone(t), "credd login --vault client")
	mustFailWith(t, l.Run(t, "credd", "login", "--vault=typo"), "typo")
	l.signIn(t, l.Start(t, "credd", "login", "--vault=client")).Must(t)
	l.clone(t).Must(t)
	l.MustRun(t, "credd", "logout", "--vault=client")
	l.MustFail(t, "credd", "get", l.forge.Host)
}
