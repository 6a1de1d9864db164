package vault

import (
	"context"
	"errors"
	"time"

	"credd/internal/clock"
	"credd/internal/credential"
	"credd/internal/failure"
)

// A Client is one identity at one Vault. It is safe for concurrent use.
type Client struct {
	api    *API
	tokens *tokens
	leases *leases
	mounts mounts

	lifetime context.Context // of the work in the background
	end      context.CancelFunc
}

// New returns a client that keeps its tokens alive until it is closed. It logs
// in when it is first used.
func New(s Settings, o Options) *Client {
	api := NewAPI(s, o)
	c := &Client{api: api, tokens: newTokens(api, s.Auth), leases: newLeases(api.Now)}
	c.lifetime, c.end = context.WithCancel(context.Background())
	go c.tokens.keepAlive(c.lifetime)
	return c
}

// API returns the API that c calls.
func (c *Client) API() *API { return c.api }

// TakeOverFrom takes from the client that c replaces what cannot be had twice.
// Call it before c is used.
func (c *Client) TakeOverFrom(old *Client) {
	if heir, ok := c.tokens.auth.Login.(Heir); ok {
		heir.TakeOverFrom(old.tokens.auth)
	}
	if heir, ok := c.tokens.auth.Given.(Heir); ok {
		heir.TakeOverFrom(old.tokens.auth)
	}
}

// NoteCaller tells the client which Vault a caller's VAULT_ADDR names, so that it
// does not take up a token that the caller got from another.
func (c *Client) NoteCaller(address string) {
	if given, ok := c.tokens.auth.Given.(ShellBound); ok {
		given.NoteCaller(address)
	}
}

// LogInSoon logs in in the background, so that the first request need not wait.
func (c *Client) LogInSoon() {
	if c.tokens.auth.Login == nil {
		return
	}
	go func() {
		defer failure.LogPanic(c.api.Log)
		ctx, cancel := context.WithTimeout(c.lifetime, upkeepTimeout)
		defer cancel()
		_, _ = c.tokens.get(ctx) // a failure is logged, and shown by Status
	}()
}

// TokenChanged reports whether calls would now fail with [ErrTokenChanged].
func (c *Client) TokenChanged(ctx context.Context) bool {
	if t := c.tokens.latest(); t == nil || t.origin == loggedIn {
		return false
	}
	_, err := c.tokens.get(ctx)
	return errors.Is(err, ErrTokenChanged)
}

// ShareToken returns the token for another program to use, and keeps it renewed
// until the client is closed. Behind a proxy it is empty.
func (c *Client) ShareToken(ctx context.Context) (credential.Secret, error) {
	t, err := c.tokens.get(ctx)
	if err != nil {
		return credential.Secret{}, err
	}
	t.update(func(f *facts) { f.shared = true })
	c.tokens.nudge()
	return t.secret, nil
}

// A Status describes the login without calling Vault.
type Status struct {
	LoggedIn    bool
	Left        time.Duration // zero if there is no known end
	LimitedUses bool
	Leases      int
	Err         error // of the last attempt
}

// Status returns what is known of the login.
func (c *Client) Status() Status {
	live, _, _ := c.leases.state()
	s := Status{Leases: len(live)}
	if t := c.tokens.currentWith(0); t != nil {
		f := t.known()
		s.LoggedIn, s.LimitedUses = true, f.limited
		if !f.ends.IsZero() {
			s.Left = f.left(c.api.Now())
		}
	}
	c.tokens.mu.Lock()
	defer c.tokens.mu.Unlock()
	s.Err = c.tokens.loginErr
	return s
}

// A Call is what a rule asks of Vault.
type Call struct {
	Path   string // as for `vault kv get` or `vault read`
	Params string // a JSON object, which makes it a write
	Query  string // the encoded parameters of a read
}

const mountTrust = 5 * time.Second

// Fetch reads a stored secret, or mints one.
//
// A mount can be upgraded or replaced at any time. So what is remembered of one
// is not trusted with a write, which could overwrite a secret, nor with a
// refusal, which could send a rule on to its next path.
func (c *Client) Fetch(ctx context.Context, call Call) (credential.Reply, error) {
	remembered, known := c.mounts.find(call.Path)
	var refusal error
	if known && call.Params == "" {
		reply, err := c.fetchFrom(ctx, remembered.Mount, call)
		// A rule for many hosts meets many absences. Version 2 has no upgrade ahead
		// of it, so there they share a look-up.
		lately := clock.Age(c.api.Now(), remembered.lookedUp) < mountTrust
		absentFromKV2 := remembered.KV == 2 && lately && failure.Absent.Is(err)
		if absentFromKV2 || !isVerdictOnPath(err) && !errors.Is(err, errUpgraded) {
			return reply, err
		}
		refusal = err
	}
	m, err := c.lookUpMount(ctx, call.Path)
	switch {
	case err != nil && isVerdictOnPath(refusal), err == nil && refusal != nil && m == remembered.Mount:
		return credential.Reply{}, refusal
	case err != nil:
		return credential.Reply{}, err
	}
	return c.fetchFrom(ctx, m, call)
}

func (c *Client) fetchFrom(ctx context.Context, m Mount, call Call) (credential.Reply, error) {
	switch {
	case m.KV == 0:
		return c.mint(ctx, m, call)
	case call.Params != "":
		return credential.Reply{}, failure.Fault.Failf("%s is in a KV mount, where `params` would overwrite the secret", call.Path).
			WithHint("a stored secret takes `path` alone, with no `params` or `sign`")
	}
	return c.readKV(ctx, m, call)
}

// isVerdictOnPath reports whether Vault took the token and refused the path.
func isVerdictOnPath(err error) bool {
	return (failure.Denial.Is(err) || failure.Absent.Is(err)) && !failure.From(err).Login
}
