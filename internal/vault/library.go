package vault

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/hashicorp/vault/api"

	"credd/internal/credential"
	"credd/internal/wire"
)

// Each call has a copy of one api.Client. The copies share a configuration that
// they change without a lock, so they are made one at a time.
var (
	copying  sync.Mutex
	original = newOriginal()
)

// newOriginal hides the VAULT_* variables from api.NewClient, which reads them
// whatever it is given, and fails on a stale one. The config decides which of
// them count. This runs before main, so nothing else sees them hidden.
func newOriginal() *api.Client {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "VAULT_") {
			_ = os.Setenv(name, "") // the name is valid, since it is set
			defer func() { _ = os.Setenv(name, value) }()
		}
	}
	client, err := api.NewClient(&api.Config{
		HttpClient: &http.Client{
			Transport: recorder{},
			// The library follows a standby's redirect itself, with the same method and body.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		// A second try could mint twice.
		CheckRetry: func(context.Context, *http.Response, error) (bool, error) { return false, nil },
	})
	if err != nil {
		panic(err) // only a variable or an address can be at fault, and it has neither
	}
	client.AddHeader("User-Agent", "credd/"+wire.Release)
	client.SetWrappingLookupFunc(func(string, string) string { return "" }) // or VAULT_WRAP_TTL would count
	return client
}

// client returns the library's client for one call.
func (a *API) client(token credential.Secret) (*api.Client, error) {
	address := a.address
	if strings.HasPrefix(address, "unix://") {
		address = "http://localhost" // the transport dials the socket
	}
	copying.Lock()
	defer copying.Unlock()
	client := original.WithNamespace(a.namespace)
	client.SetToken(token.Reveal())
	headers := client.Headers()
	for name, value := range a.headers {
		headers.Set(name, value.Reveal())
	}
	client.SetHeaders(headers)
	return client, client.SetAddress(address)
}

// An exchange is what passed on the network for one call. The library's errors
// quote the reply, and it gives the same result for a 404 as for an empty 200,
// so a call is judged by this.
type exchange struct {
	via     http.RoundTripper
	mayMint bool

	// Of the last request, if there was a redirect.
	status int
	body   []byte
	err    error
}

type exchangeKey struct{}

// A recorder is the library's transport. It fills in the exchange that is in
// the context of each request.
type recorder struct{}

func (recorder) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	resp, x.err = x.roundTrip(req.Clone(req.Context()))
	return resp, x.err
}

func (x *exchange) roundTrip(req *http.Request) (*http.Response, error) {
	req.Host = "" // after a redirect, the library still names the standby
	if x.mayMint && req.Method == http.MethodGet {
		// net/http repeats a GET on a connection that closes early, unless it has
		// a body that it cannot rewind. An empty one is not sent.
		req.Body, req.GetBody = io.NopCloser(io.MultiReader()), nil
	}
	resp, err := x.via.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	x.status = resp.StatusCode
	if x.body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReplyBytes)); err != nil {
		return nil, err
	}
	if !mayFollow(req, resp) {
		resp.Header.Del("Location")
	}
	resp.Body = io.NopCloser(bytes.NewReader(x.body))
	return resp, nil
}

// mayFollow lets only a 307, which a standby sends, take the token to another
// host. A gateway sends a 302 to its sign-in page, and the library would follow.
func mayFollow(req *http.Request, resp *http.Response) bool {
	to, err := req.URL.Parse(resp.Header.Get("Location"))
	return err == nil && (resp.StatusCode == http.StatusTemporaryRedirect || to.Host == req.URL.Host)
}
