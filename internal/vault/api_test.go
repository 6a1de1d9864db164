package vault

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
)

const (
	address = "https://vault.test"
	success = `{"data": {"a": "b"}}`
)

var someToken = credential.NewSecret("the-vault-token")

// A fake answers each call in memory, and keeps the requests.
type fake struct {
	answer http.HandlerFunc
	calls  []*http.Request
}

func (f *fake) RoundTrip(req *http.Request) (*http.Response, error) {
	f.calls = append(f.calls, req)
	reply := httptest.NewRecorder()
	f.answer(reply, req)
	resp := reply.Result()
	resp.Request = req
	return resp, nil
}

func (f *fake) api(s Settings, o Options) *API {
	s.Address, o.Transport = address, func(Settings) http.RoundTripper { return f }
	return NewAPI(s, o)
}

func replying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestWhatEachReplyMeans(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		kind   failure.Kind
		says   string
	}{
		{200, ``, failure.Outage, "not Vault's"},
		{200, `{"status": "canary"}`, failure.Outage, "not Vault's"},
		{200, `<html>canary`, failure.Outage, "not Vault's"},
		{404, `<html>canary`, failure.Outage, "not Vault's"},
		{404, `{"errors": []}`, failure.Absent, "nothing at"},
		{403, `{"errors": ["permission denied: canary"]}`, failure.Denial, "denied"},
		{400, `{"errors": ["canary"]}`, failure.Denial, "status 400"},
		{503, `{"errors": ["Vault is sealed"]}`, failure.Outage, "sealed"},
		{400, `{"errors": ["path disabled in replication DR secondary mode"]}`, failure.Outage, "secondary"},
		{200, `{"data": null, "wrap_info": {"token": "canary", "ttl": 86400}}`, failure.Denial, "approval"},
		{200, `{"data": {"a": "` + strings.Repeat("canary", 200_000) + `"}}`, failure.Fault, "1 MiB"},
	} {
		server := &fake{answer: replying(c.status, c.body)}
		_, err := server.api(Settings{}, Options{}).Call(t.Context(), Read("read", "kv/a", ""))
		if err = explain(err, "reading", "kv/a"); !c.kind.Is(err) || len(server.calls) != 1 {
			t.Errorf("%d %.60s: got %v after %d calls, want the kind %v", c.status, c.body, err, len(server.calls), c.kind)
		} else if shown := failure.Describe(err); !strings.Contains(shown, c.says) || strings.Contains(shown, "canary") {
			t.Errorf("%d %.60s: %q lacks %q or quotes the reply", c.status, c.body, shown, c.says)
		}
	}
}

func TestOnlyA307TakesTheTokenToAnotherHost(t *testing.T) {
	for _, c := range []struct {
		status   int
		to       string
		followed bool
	}{
		{307, "https://leader.test/v1/moved", true},
		{302, "/v1/moved", true},
		{301, "https://sso.test/v1/moved", false},
		{302, "https://sso.test/v1/moved", false},
		{302, "https://vault.test:8443/v1/moved", false},
		{303, "https://sso.test/v1/moved", false},
		{308, "https://sso.test/v1/moved", false},
		{307, "http://leader.test/v1/moved", false},
	} {
		server := &fake{answer: func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path != "/v1/moved" {
				http.Redirect(w, req, c.to, c.status)
				return
			}
			body, _ := io.ReadAll(req.Body)
			if string(body) != `{"scope":["read"]}` || req.Host != "" || req.Header.Get("X-Vault-Token") != someToken.Reveal() {
				t.Errorf("%d: the request arrived with the body %s and the host %q, or with no token", c.status, body, req.Host)
			}
			replying(200, success)(w, req)
		}}
		_, err := server.api(Settings{}, Options{}).Call(t.Context(), writeObject("mint", "a", `{"scope": ["read"]}`).as(someToken))
		if (len(server.calls) == 2) != c.followed || (err == nil) != c.followed {
			t.Errorf("%d to %s: %d calls, and the error %v", c.status, c.to, len(server.calls), err)
		}
	}
}

func TestTheLibraryTakesNothingFromTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{
		"VAULT_CACERT": "/no/such/file", "VAULT_TOKEN": "t", "VAULT_NAMESPACE": "n", "VAULT_WRAP_TTL": "1m",
		"VAULT_HEADERS": `{"A": "b"}`, "VAULT_AGENT_ADDR": "https://agent.test", "VAULT_MAX_RETRIES": "many",
	} {
		t.Setenv(name, value)
	}
	original = newOriginal()
	if os.Getenv("VAULT_TOKEN") != "t" {
		t.Error("the variables were not put back")
	}
	server := &fake{answer: replying(200, success)}
	if _, err := server.api(Settings{}, Options{}).Call(t.Context(), Read("read", "kv/a b?", "v=1")); err != nil {
		t.Fatal(err)
	}
	if req := server.calls[0]; req.URL.String() != address+"/v1/kv/a%20b%3F?v=1" || len(req.Header) != 2 {
		t.Errorf("got %v with %v, want only User-Agent and X-Vault-Request", req.URL, req.Header)
	}
}

func TestAMissingAddressIsSaidPlainly(t *testing.T) {
	_, err := NewAPI(Settings{}, Options{}).Call(t.Context(), Write[string]("login", "auth/oidc/oidc/auth_url", nil))
	if err == nil || err.Error() != "no Vault address is set" {
		t.Errorf("got %v", err)
	}
}

func TestALoginsRefusalHasVaultsReasonAndNothingThatWasSent(t *testing.T) {
	const proof, header, password = "proof-of-the-login", "key-of-the-gateway", "password-of-the-proxy"
	server := &fake{answer: func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		echo := fmt.Sprint("no such luck for ", string(body), " ", req.Header, " ", password)
		replying(400, fmt.Sprintf(`{"errors": [%q]}`, echo))(w, req)
	}}
	api := server.api(Settings{
		Headers: map[string]credential.Secret{"X-Key": credential.NewSecret(header)},
		Proxy:   credential.NewSecret("http://me:" + password + "@proxy.test"),
	}, Options{})
	login := Write("login", "auth/jwt/login", map[string]string{"jwt": proof}).Proving(credential.NewSecret(proof))
	_, err := api.Call(t.Context(), login.as(someToken))
	if err == nil || !strings.Contains(err.Error(), "status 400, no such luck for [secret]") {
		t.Fatalf("got %v", err)
	}
	for _, secret := range []string{proof, header, password, someToken.Reveal()} {
		if strings.Contains(err.Error(), secret) {
			t.Errorf("%q repeats a secret", err)
		}
	}
}

func TestAStartingCommandRepeatsOnlyWhatIsSafe(t *testing.T) {
	mint := Read("mint", "engine/creds", "")
	mint.mint = Call{Path: "engine/creds"}
	login := Write[string]("login", "auth/jwt/login", nil).Proving()
	for name, c := range map[string]struct {
		request  Request
		status   int
		late     bool
		repeated bool
	}{
		"a read":                    {Read("read", "kv/a", ""), 502, false, true},
		"a look-up":                 {lookUpSelf, 429, false, true},
		"a login that was not read": {login, 429, false, true},
		"a login that may be made":  {login, 504, false, false},
		"a mint":                    {mint, 503, false, false},
		"a write":                   {Write[string]("write", "kv/a", nil), 503, false, false},
		"a denial":                  {lookUpSelf, 403, false, false},
		"after the start":           {lookUpSelf, 429, true, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &fake{answer: replying(c.status, `{"errors": []}`)}
			api := server.api(Settings{}, Options{PatientUntil: time.Now().Add(time.Minute)})
			if c.late {
				time.Sleep(time.Minute)
			}
			began := time.Now()
			_, _ = api.Call(t.Context(), c.request)
			if (len(server.calls) > 1) != c.repeated || time.Since(began) > 4*time.Second {
				t.Errorf("%s: %d calls in %v", name, len(server.calls), time.Since(began))
			}
		})
	}
}
