// Package vault logs in to Vault, reads and mints secrets, and keeps tokens
// and leases alive. It never retries a call, since a call may mint, and never
// passes on the text of a reply in an error, since that may hold a secret.
package vault

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"credd/internal/clock"
)

// An Observer is told of each call. Neither string comes from a request.
type Observer func(operation, outcome string, took time.Duration)

// A Client is one identity at one Vault. It is safe for concurrent use.
type Client struct {
	settings  Settings
	api       *api.Client // nil without an address
	transport *transport
	log       *slog.Logger
	observe   Observer

	wake chan struct{} // tells keepAlive that a token or lease has changed
	stop chan struct{}

	// turn is held across each login and renewal, and guards the next group.
	turn        chan struct{}
	lastRead    reading // of a given token
	loginRetry  clock.Backoff
	lastProof   proof
	lastRefusal error // what loginRetry is waiting out

	unwrapped atomic.Pointer[unwrapped]

	mu       sync.Mutex // guards what follows, and every token and lease
	current  *token
	tokens   []*token // all that may be alive
	leases   map[string]*lease
	minting  int // calls that may yet add a lease
	mounts   map[string]Mount
	loginErr error
	retired  bool
}

// New returns a client, which calls nobody until it is used or started.
func New(s Settings, log *slog.Logger, observe Observer) (*Client, error) {
	c := &Client{
		settings:  s,
		transport: &transport{files: s.TLS},
		log:       log,
		observe:   observe,
		wake:      make(chan struct{}, 1),
		stop:      make(chan struct{}),
		turn:      make(chan struct{}, 1),
		leases:    map[string]*lease{},
		mounts:    map[string]Mount{},
	}
	if s.Address == "" {
		return c, nil
	}
	hideEnvironment()
	var err error
	c.api, err = api.NewClient(&api.Config{Address: s.Address, HttpClient: &http.Client{
		Transport: c.transport,
		// vault/api follows a standby's one redirect itself, and never to plain http.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, err
	}
	c.api.SetNamespace(s.Namespace)
	return c, nil
}

// hideEnvironment unsets what vault/api reads whatever Config it is given: it
// would wrap replies, or fail on a stale CA path. Other VAULT_* variables stay,
// for jwt_env and the token helper.
func hideEnvironment() {
	for _, name := range []string{
		api.EnvVaultAddress, api.EnvVaultAgentAddr, api.EnvVaultProxyAddr, api.EnvHTTPProxy, api.EnvVaultSRVLookup,
		api.EnvVaultCACert, api.EnvVaultCACertBytes, api.EnvVaultCAPath, api.EnvVaultClientCert, api.EnvVaultClientKey,
		api.EnvVaultSkipVerify, api.EnvVaultTLSServerName, api.EnvVaultToken, api.EnvVaultNamespace, api.EnvVaultMFA,
		api.EnvVaultHeaders, api.EnvVaultWrapTTL, api.EnvVaultClientTimeout, api.EnvVaultMaxRetries, api.EnvRateLimit,
		api.EnvVaultDisableRedirects,
	} {
		_ = os.Unsetenv(name)
	}
}

// Succeed takes over from the client that c replaces what cannot be had twice:
// an unwrapped secret ID. Call it before Start.
func (c *Client) Succeed(old *Client) {
	if now, then := c.settings.Auth, old.settings.Auth; now.Wrapped && now.SecretIDFile == then.SecretIDFile {
		c.unwrapped.Store(old.unwrapped.Load())
	}
}

// Start logs in, and keeps tokens alive, in the background until Close.
func (c *Client) Start() { go c.keepAlive() }

// Retire stops the client from logging in again. Its leases live on until they
// lapse or it is closed, since someone may still be using them.
func (c *Client) Retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
}

// Idle reports whether Close would cut no lease short.
func (c *Client) Idle() bool { return c.Status().Leases == 0 }

// A Status describes the login without calling Vault.
type Status struct {
	LoggedIn bool
	Left     time.Duration // zero if there is no known end
	Leases   int
	Err      error // of the last attempt
}

// Status returns what is known of the login.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prune()
	s := Status{Leases: len(c.leases), Err: c.loginErr}
	if t := c.current; t != nil && t.left() > 0 {
		s.LoggedIn = true
		if !t.ends.IsZero() {
			s.Left = t.left()
		}
	}
	return s
}

// takeTurn waits for any other login or renewal. The caller must call done.
func (c *Client) takeTurn(ctx context.Context) (done func(), err error) {
	select {
	case c.turn <- struct{}{}:
		return func() { <-c.turn }, nil
	case <-ctx.Done():
		return nil, atLogin(c.unreachable(ctx.Err()))
	}
}
