package check

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"credd/internal/check/source"
	"credd/internal/credential"
	"credd/internal/socket"
)

const password = "open-sesame"

// A host serves these bodies by path. Those under /private want the password, and
// those under /forbidden have no use for it.
type host struct {
	bodies  map[string]string
	refused atomic.Int32
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, given, _ := r.BasicAuth()
	body, exists := h.bodies[r.URL.Path]
	switch {
	case strings.Contains(r.URL.Path, "/sso/"):
		http.Redirect(w, r, "/sign_in?state="+password, http.StatusFound)
	case r.URL.Path == "/sign_in":
		fmt.Fprint(w, "<html></html>")
	case strings.Contains(r.URL.Path, "/forbidden/"):
		w.WriteHeader(http.StatusForbidden)
	case strings.Contains(r.URL.Path, "/private/") && given != password && r.Header.Get("Authorization") != "Bearer "+password:
		h.refused.Add(1)
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, body)
	}
}

// checkAt checks modules, or with docker images, at a new host, as a user who has no
// daemon. token is what that user's variables hold for the host, if anything.
func checkAt(t *testing.T, h *host, token string, client credential.Client, texts ...string) []Result {
	t.Helper()
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	name, home := server.Listener.Addr().String(), t.TempDir()
	for _, variable := range []string{"HOME", "PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "DOCKER_CONFIG"} {
		t.Setenv(variable, home)
	}
	for _, variable := range []string{"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "NETRC", "DOCKER_AUTH_CONFIG"} {
		t.Setenv(variable, "")
	}
	if token != "" {
		t.Setenv("TF_TOKEN_"+name, token)
	}
	var sources []source.Source
	for _, text := range texts {
		s, err := source.ParseArgument(strings.ReplaceAll(text, "HOST", name), client)
		if err != nil {
			t.Fatal(err)
		}
		sources = append(sources, s)
	}
	c := newChecker(Options{
		Socket: socket.Path{File: filepath.Join(home, "none.sock")}, Unconfigured: true,
		Timeout: time.Minute, Progress: func(int, int) {},
	})
	c.https.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	c.reachDaemon = func() error { return socket.ErrNoDaemon }
	report, err := c.run(context.Background(), sources)
	if err != nil || strings.Contains(fmt.Sprint(report), password) {
		t.Fatalf("want a report without the password: %v", err)
	}
	return report.Sources
}

func registryHost() *host {
	h := &host{bodies: map[string]string{
		"/.well-known/terraform.json": `{"modules.v1": "/m/", "providers.v1": "/p/"}`,
		"/a.zip":                      "PK", "/private/a.zip": "PK", "/a.tar": "",
		"/p/team/cloud/versions": `{"versions": [{"version": "1.0.0"}]}`,
		"/v2/":                   "{}",
		"/v2/app/manifests/1":    "{}",
		"/v2/net/manifests/1":    `{"artifactType": "` + moduleArtifact + `"}`,
	}}
	for name, location := range map[string]string{
		"team/net": "/a.zip", "private/net": "/a.zip", "team/lost": "/b.zip", "team/bucket": "gcs::https://a.test/b",
	} {
		h.bodies["/m/"+name+"/aws/versions"] = `{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "2.0.0-rc1"}]}]}`
		h.bodies["/m/"+name+"/aws/1.0.0/download"] = `{"location": "` + location + `"}`
	}
	return h
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		client      credential.Client
		text, token string
		status      Status
		words       string
	}{
		{credential.Tofu, "HOST/team/net/aws", "", Public, "needs no login"},
		{credential.Tofu, "HOST/team/typo/aws", "", NotFound, "git::https://"},
		{credential.Tofu, "HOST/team/lost/aws", "", NotFound, "no such archive"},
		{credential.Tofu, "HOST/team/bucket/aws", "", Skipped, "not checked"},
		{credential.Tofu, "HOST/private/net/aws", "", NoRule, "credd setup --rule"},
		{credential.Tofu, "HOST/private/net/aws", password, Other, "TF_TOKEN_"},
		{credential.Tofu, "HOST/private/net/aws", "old", Refused, "refused the login from TF_TOKEN_"},
		{credential.Tofu, "HOST/forbidden/net/aws", password, Refused, "scope or access"},
		{credential.Tofu, "HOST/sso/net/aws", "", Unreachable, "/sign_in"},
		{credential.Tofu, "HOST/team/cloud", "", NotFound, "has no package for"},
		{credential.Tofu, "https://HOST/a.zip", "", Public, ""},
		{credential.Tofu, "https://HOST/a.tar", "", Skipped, "no archive that check knows"},
		{credential.Tofu, "https://HOST/private/a.zip", "", NoRule, "asks no helper"},
		{credential.Tofu, "https://me:" + password + "@HOST/private/a.zip", "", Other, "have it revoked"},
		{credential.Tofu, "https://HOST/sso/a.zip", "", Unreachable, "/sign_in"},
		{credential.Tofu, "oci://HOST/net?tag=1", "", Public, ""},
		{credential.Tofu, "oci://HOST/app?tag=1", "", NotFound, "artifact type"},
		{credential.Docker, "HOST/app:1", "", Public, ""},
		{credential.Docker, "HOST/app:2", "", NotFound, "no such image or tag"},
		{credential.Docker, "HOST/private/app:1", "", NoRule, "wants a login"},
		{credential.Docker, "HOST/sso/app:1", "", Unreachable, "/sign_in"},
	} {
		t.Run(string(c.status), func(t *testing.T) {
			got := checkAt(t, registryHost(), c.token, c.client, c.text)[0]
			if got.Status != c.status || !strings.Contains(got.Detail+"\n"+got.Fix, c.words) {
				t.Errorf("%s: want %s and %q: %+v", c.text, c.status, c.words, got)
			}
		})
	}
}

func TestALoginThatNeverWorksIsHeldBack(t *testing.T) {
	var modules []string
	for i := range 20 {
		modules = append(modules, fmt.Sprintf("HOST/private/net%d/aws", i))
	}
	h := registryHost()
	for _, r := range checkAt(t, h, "old", credential.Tofu, modules...) {
		if r.Status != Refused {
			t.Errorf("want it refused: %+v", r)
		}
	}
	if h.refused.Load() != maxRefusals {
		t.Errorf("it was sent %d times", h.refused.Load())
	}
}

func TestALoginThatWorksElsewhereIsNotToBeReplaced(t *testing.T) {
	const replace = "credd set"
	of := func(status Status, client credential.Client, host string) verdict {
		return verdict{status: status, fix: replace, overwrites: true, vaultPath: "secret/a",
			request: request{client: client, url: "https://" + host}}
	}
	refused, other := source.Address{URL: "refused"}, source.Address{URL: "other"}
	for want, v := range map[string]verdict{
		"give the account access": of(OK, credential.Docker, "registry.git.test"),
		"give the token":          of(OK, credential.Git, "git.test"),
		"a secret of their own":   of(OK, credential.Git, "other.test"),
		replace:                   of(Refused, credential.Git, "git.test"),
	} {
		verdicts := map[source.Address]verdict{refused: of(Refused, credential.Docker, "registry.git.test"), other: v}
		compareRefusals(verdicts)
		if !strings.Contains(verdicts[refused].fix, want) {
			t.Errorf("want %q in %q", want, verdicts[refused].fix)
		}
	}
}
