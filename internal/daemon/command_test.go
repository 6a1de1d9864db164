package daemon

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/wire"
	"credd/test/model"
)

// serveVault starts a model Vault, at which every login in the browser succeeds.
func (s *site) serveVault() (v *model.Vault, address string) {
	v = model.New("a")
	mux := http.NewServeMux()
	mux.Handle("/", v)
	mux.HandleFunc("/v1/auth/oidc/oidc/callback", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"auth": {"client_token": %q}}`, v.NewToken(model.Grant{TTL: time.Hour}))
	})
	server := httptest.NewServer(mux)
	s.Cleanup(server.Close)
	return v, server.URL
}

func (s *site) client() control.Client { return control.Connect(s.daemon.Socket) }

// hand gives the daemon a new token for the Vault of this name.
func (s *site) hand(v *model.Vault, name string) credential.Secret {
	s.Helper()
	token := credential.NewSecret(v.NewToken(model.Grant{TTL: time.Hour}))
	s.must(s.client().GiveToken(name, token))
	return token
}

func TestATokenIsLentToItsOwnUserForItsOwnVault(t *testing.T) {
	s := newSite(t)
	v, address := s.serveVault()
	s.write("etc/credd.hcl", fmt.Sprintf("vault { address = %q }\n", address)+ruleFor("a.test"))
	s.start()
	token, self := s.hand(v, ""), socket.Self().UID

	for _, c := range []struct {
		name               string
		uid                uint32
		address, namespace string
		lent               bool
	}{
		{"its own user", self, address, "", true},
		{"another spelling", self, address + "/v1/", "/", true},
		{"another user", alice, address, "", false},
		{"root", 0, address, "", self == 0},
		{"another address", self, "https://other.test", "", false},
		{"another namespace", self, address, "team", false},
	} {
		resp, err := s.call(c.uid, true, control.LendToken.Name, fmt.Sprintf(`{"Address": %q, "Namespace": %q}`, c.address, c.namespace))
		if lent := resp.Credential.Password; lent.IsSet() != c.lent || lent.Equal(token) != c.lent {
			t.Errorf("%s: lent is %v, with the error %v", c.name, lent.IsSet(), err)
		}
	}
	if !strings.Contains(s.log.String(), "op=lend-token") {
		t.Errorf("the log does not show that a token was asked for:\n%s", s.log.String())
	}
}

func TestATokenFromAFileIsNotLent(t *testing.T) {
	s := newSite(t)
	v, address := s.serveVault()
	s.write("etc/token", v.NewToken(model.Grant{TTL: time.Hour}))
	s.write("etc/credd.hcl", fmt.Sprintf("vault { address = %q }\nauth \"token\" { file = \"token\" }\n", address))
	s.start()
	s.must(s.client().CheckLogin(""))
	if _, lent := s.client().LendToken("", address, ""); lent {
		t.Error("it was lent")
	}
}

func TestTwoLoginsToOneVaultAreNotLentForEachOther(t *testing.T) {
	s := newSite(t)
	v, address := s.serveVault()
	s.write("etc/credd.hcl", fmt.Sprintf(`
		vault { address = %[1]q }
		vault "admin" { address = %[1]q }
		rule "a.test" { path = "secret/a" }
		rule "b.test" {
			vault = "admin"
			path  = "secret/b"
		}`, address))
	s.start()
	admin := s.hand(v, "admin")
	if _, lent := s.client().LendToken("", address, ""); lent {
		t.Error("the named Vault's token was lent for the default")
	}
	if got, _ := s.client().LendToken("as-another-config-calls-it", address, ""); !got.Equal(admin) {
		t.Error("the only token was not lent under a name that the daemon does not know")
	}
	usual := s.hand(v, "")
	for name, want := range map[string]credential.Secret{"": usual, "admin": admin} {
		if got, _ := s.client().LendToken(name, address, ""); !got.Equal(want) {
			t.Errorf("the Vault %q was not lent its own token", name)
		}
	}
}

// startWithBrowser starts a daemon, and returns a function that logs it in.
func (s *site) startWithBrowser(address string) (logIn func()) {
	s.write("etc/credd.hcl", fmt.Sprintf("vault { address = %q }\nauth \"oidc\" {}\n", address)+ruleFor("a.test"))
	s.start()
	return func() { s.must(s.client().FinishLogin("", credential.NewSecret("code=any"))) }
}

// As when someone logs in again during a long `credd run`.
func TestALentTokenOutlivesANewLoginButNotALogout(t *testing.T) {
	s := newSite(t)
	v, address := s.serveVault()
	logIn := s.startWithBrowser(address)
	logIn()
	lent, _ := s.client().LendToken("", address, "")
	logIn()
	logIn()
	s.eventually("the revocation of the token that was not lent", func() bool { return len(v.LiveTokens()) <= 2 })
	if !slices.Contains(v.LiveTokens(), lent.Reveal()) {
		t.Error("the lent token was revoked")
	}

	left, err := s.client().Logout("")
	if err != nil || left != (wire.Leftovers{}) || len(v.LiveTokens()) > 0 {
		t.Errorf("logout left %d tokens, and reported %v, %v", len(v.LiveTokens()), left, err)
	}
}

func TestLogoutOwnsUpToATokenThatItCouldNotRevoke(t *testing.T) {
	s := newSite(t)
	v, address := s.serveVault()
	s.startWithBrowser(address)()
	v.Break("auth/token/revoke-self", model.Fault{Status: http.StatusServiceUnavailable})
	left, err := s.client().Logout("")
	if err != nil || left.Tokens != 1 {
		t.Errorf("got %v, %v", left, err)
	}
}

func TestOnlyTheOwnerChangesTheDaemon(t *testing.T) {
	s := newSite(t)
	s.write("etc/credd.hcl", ruleFor("a.test"))
	s.start()
	for _, name := range []wire.Op{
		control.Stop.Name, control.Logout.Name, control.LendToken.Name,
		control.GiveToken.Name, control.BeginLogin.Name, control.FinishLogin.Name,
	} {
		if _, err := s.call(alice, true, name, "{}"); !failure.Denial.Is(err) || !strings.Contains(err.Error(), "only uid") {
			t.Errorf("%s from another user: got %v", name, err)
		}
		if _, err := s.call(socket.Self().UID, false, name, "{}"); !errors.Is(err, errWrongSocket) {
			t.Errorf("%s on the clients' socket: got %v", name, err)
		}
	}
	if _, err := s.call(alice, false, control.Flush.Name, "{}"); !failure.Denial.Is(err) {
		t.Errorf("flush from another user: got %v", err)
	}
}

func TestASlowStopIsNotBlamedOnTheSocket(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	v, address := s.serveVault()
	v.SetJWTRole("ci", model.Grant{TTL: time.Hour})
	v.Break("auth/token/revoke-self", model.Fault{Delay: 5 * settleTime})
	s.write("etc/jwt", v.NewJWT("ci", time.Hour))
	s.write("etc/credd.hcl", fmt.Sprintf(`
		vault { address = %q }
		auth "jwt" {
			role     = "ci"
			jwt_file = "jwt"
		}
		`, address)+ruleFor("a.test"))
	s.start()
	s.must(s.client().CheckLogin(""))

	_, err := s.call(socket.Self().UID, true, control.Stop.Name, "{}")
	s.must(err)
	if log := s.log.String(); strings.Contains(log, "level=WARN") {
		t.Errorf("stop was met with a warning:\n%s", log)
	}
}
