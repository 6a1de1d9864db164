package vault

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"credd/internal/credential"
	"credd/internal/failure"
)

func TestAFailingProxyIsNamedWithoutItsPassword(t *testing.T) {
	refusing, gone := httptest.NewServer(replying(http.StatusProxyAuthRequired, "")), httptest.NewServer(nil)
	defer refusing.Close()
	gone.Close()
	for proxy, want := range map[string]string{refusing.URL: "did not connect credd to Vault (status 407)", gone.URL: "does not answer"} {
		host := strings.TrimPrefix(proxy, "http://")
		api := NewAPI(Settings{Address: address, Proxy: credential.NewSecret("http://me:canary@" + host)}, Options{})
		_, err := api.Call(t.Context(), lookUpSelf)
		if !failure.Outage.Is(err) || mayHaveSucceeded(err) {
			t.Fatalf("got %v, want an outage in which nothing was sent", err)
		}
		if shown := failure.Describe(err); !strings.Contains(shown, "the proxy "+host+" "+want) || strings.Contains(shown, "canary") {
			t.Errorf("got %q", shown)
		}
	}
}
