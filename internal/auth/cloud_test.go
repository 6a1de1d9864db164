package auth

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

const canary = "canary-in-the-reply"

// emptyMachine leaves the SDKs no identity and no address of their own to try.
func emptyMachine(t *testing.T, endpoint string) {
	t.Helper()
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		t.Setenv(name, "") // This restores it afterwards.
		os.Unsetenv(name)
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", endpoint)
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(endpoint, "http://"))
	t.Setenv("IDENTITY_ENDPOINT", endpoint)
	t.Setenv("IDENTITY_HEADER", "header")
}

func cloudSettings(method string, pairs ...string) Settings {
	s := Settings{Method: method}.With("role", "ci")
	for pair := range slices.Chunk(pairs, 2) {
		s = s.With(pair[0], pair[1])
	}
	return s.WithDefaults()
}

func TestOnlyARefusalByTheIdentityServiceIsADenial(t *testing.T) {
	for status, want := range map[int]failure.Kind{
		http.StatusOK:              failure.Outage, // with a body that is no proof
		http.StatusForbidden:       failure.Denial,
		http.StatusNotFound:        failure.Denial,
		http.StatusTooManyRequests: failure.Outage,
		http.StatusBadGateway:      failure.Outage,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, canary)
		}))
		defer server.Close()
		emptyMachine(t, server.URL)
		place := Place{Env: Env{
			actionsURLVariable:   credential.NewSecret(server.URL),
			actionsTokenVariable: credential.NewSecret("bearer"),
		}}

		var logins sync.WaitGroup // The SDKs pause between their tries.
		for _, method := range []string{"aws", "gcp", "azure", "github-actions"} {
			logins.Go(func() {
				want := want
				if method == "azure" && status == http.StatusNotFound {
					want = failure.Outage // as during an update
				}
				_, err := cloudSettings(method).Open(place).Login.Prove(t.Context(), nil)
				if !want.Is(err) {
					t.Errorf("%s, status %d: got %v, want the kind %v", method, status, err, want)
					return
				}
				shown := failure.Describe(err)
				if !strings.Contains(shown, "hint: ") || status == http.StatusOK && strings.Contains(shown, canary) {
					t.Errorf("%s, status %d: %q lacks a hint or quotes a reply that is no refusal", method, status, shown)
				}
			})
		}
		logins.Wait()
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// No variable moves a VM's metadata address, so this transport dials nothing.
func TestAzureVM(t *testing.T) {
	emptyMachine(t, "http://127.0.0.1:1")
	os.Unsetenv("IDENTITY_ENDPOINT")
	os.Unsetenv("IDENTITY_HEADER")
	settings := cloudSettings("azure", "resource", "api://vault/", "client_id", "chosen", "vm_name", "runner", "resource_id", "/app")
	login := settings.Open(Place{}).Login.(azureLogin)
	login.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
		if r.URL.Path != "/metadata/identity/oauth2/token" || r.Header.Get("Metadata") != "true" {
			return nil, errors.New("not a call to the metadata service")
		}
		reply := httptest.NewRecorder()
		fmt.Fprintf(reply, `{"access_token": "%s for %s", "expires_in": "60"}`,
			r.FormValue("client_id"), r.FormValue("resource"))
		return reply.Result(), nil
	})

	body, err := login.Prove(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for name, value := range body.Body {
		got[name] = value.Reveal()
	}
	want := map[string]string{"role": "ci", "jwt": "chosen for api://vault/", "vm_name": "runner", "resource_id": "/app"}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMetadataServiceIsNeverAskedThroughAProxy(t *testing.T) {
	proxy, _ := url.Parse("http://proxy.test")
	choose := exceptLinkLocal(http.ProxyURL(proxy))
	for address, want := range map[string]*url.URL{
		"http://169.254.0.1/": nil, "https://login.test/": proxy, "http://192.0.2.1/": proxy,
	} {
		got, err := choose(httptest.NewRequest(http.MethodGet, address, nil))
		if got != want || err != nil {
			t.Errorf("%s goes through %v (%v), want %v", address, got, err, want)
		}
	}
}

// Left to itself, the SDK would fetch a machine's keys through HTTP_PROXY, in plain text.
func TestAWSLeavesTheChoiceOfAProxyToCredd(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for source, endpoint := range map[string]string{"instance": "", "container": server.URL} {
		emptyMachine(t, server.URL)
		t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", endpoint)
		var asked atomic.Bool
		login := cloudSettings("aws").Open(Place{}).Login.(awsLogin)
		login.proxy = func(*http.Request) (*url.URL, error) {
			asked.Store(true)
			return nil, nil
		}
		_, err := login.Prove(t.Context(), nil)
		if !asked.Load() {
			t.Errorf("the SDK chose for the %s's keys (%v)", source, err)
		}
	}
}

func TestCloudKeysAreChecked(t *testing.T) {
	for _, c := range []struct {
		settings Settings
		needs    string
	}{
		{cloudSettings("aws"), ""},
		{cloudSettings("aws", "region", "us-gov-west-1"), ""},
		{cloudSettings("aws", "region", "evil.test/"), "a region"},
		{cloudSettings("aws", "role", ""), "a role"},
		{cloudSettings("gcp", "type", "GCE"), ""},
		{cloudSettings("gcp", "type", "gke"), `"iam" or "gce"`},
		{cloudSettings("gcp", "type", "gce", "service_account", "a@b"), `the type "iam"`},
		{cloudSettings("gcp", "service_account", "ci"), "email"},
		{cloudSettings("gcp", "role", ""), "a role"},
		{cloudSettings("azure", "role", ""), "a role"},
		{cloudSettings("github-actions", "role", ""), "a role"},
	} {
		got := c.settings.Needs(vault.TLS{})
		if !strings.Contains(got, c.needs) || (got == "") != (c.needs == "") {
			t.Errorf("%s %v needs %q, want %q", c.settings.Method, c.settings.Values, got, c.needs)
		}
	}
}
