package vault

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"credd/internal/credential"
)

// A Request is one call to Vault's API.
type Request struct {
	Operation string // for metrics
	Token     credential.Secret

	do        func(context.Context, *api.Client) (*api.Secret, error)
	mount     string // empty for auth/ and sys/
	mint      Call   // set if it may mint, and so must not be sent twice
	mayBeBare bool   // success has no body
	onlyReads bool   // so it may be sent twice, unless it mints

	isLogin bool                // so Vault's reason for a refusal is shown
	proofs  []credential.Secret // to blank out of that reason
}

// Read returns the request that reads a path. The query is encoded, and may be empty.
func Read(operation, path, query string) Request {
	values, _ := url.ParseQuery(query) // credd encoded it
	return Request{Operation: operation, onlyReads: true, do: func(ctx context.Context, c *api.Client) (*api.Secret, error) {
		return c.Logical().ReadWithDataWithContext(ctx, path, values)
	}}
}

// Write returns the request that sends a JSON object to a path.
func Write[V string | json.RawMessage](operation, path string, members map[string]V) Request {
	body := make(map[string]any, len(members))
	for name, value := range members {
		body[name] = value
	}
	return Request{Operation: operation, do: func(ctx context.Context, c *api.Client) (*api.Secret, error) {
		// The library's writes of raw bytes lose them at a standby's redirect.
		return c.Logical().WriteWithContext(ctx, path, body)
	}}
}

// writeObject is Write for an object that credd has encoded already.
func writeObject(operation, path, object string) Request {
	var members map[string]json.RawMessage
	_ = json.Unmarshal([]byte(object), &members)
	return Write(operation, path, members)
}

var lookUpSelf = Request{Operation: "lookup_token", onlyReads: true, do: func(ctx context.Context, c *api.Client) (*api.Secret, error) {
	return c.Auth().Token().LookupSelfWithContext(ctx)
}}

func renewSelf(increment time.Duration) Request {
	return Request{Operation: "renew_token", do: func(ctx context.Context, c *api.Client) (*api.Secret, error) {
		return c.Auth().Token().RenewSelfWithContext(ctx, ceilSeconds(increment))
	}}
}

var revokeSelf = Request{Operation: "revoke", mayBeBare: true, do: func(ctx context.Context, c *api.Client) (*api.Secret, error) {
	return nil, c.Auth().Token().RevokeSelfWithContext(ctx, "")
}}

// revokeLease has the id in the path, so that a policy can allow just some
// leases. The library's own call has it in the body.
func revokeLease(namespace, id string) Request {
	r := Write[string]("revoke", namespace+"sys/leases/revoke/"+id, nil)
	r.mayBeBare = true
	return r
}

// Proving returns r as a step of a login that sends these proofs.
func (r Request) Proving(proofs ...credential.Secret) Request {
	r.isLogin, r.proofs = true, proofs
	return r
}

// as returns r with a token.
func (r Request) as(token credential.Secret) Request {
	r.Token = token
	return r
}

// A Response is Vault's reply.
type Response struct {
	api.Secret
	raw  envelope
	sent time.Time // lifetimes count from here, to be safe
}

// An envelope has the parts of a reply that the library drops or leaves untyped.
type envelope struct {
	Data     json.RawMessage `json:"data"`
	Errors   []string        `json:"errors"`
	Warnings []string        `json:"warnings"`
	Auth     struct {
		NumUses int `json:"num_uses"`
	} `json:"auth"`
}

// reason joins the errors, less the heading that Vault gives a list of one.
func (e envelope) reason() string {
	return strings.ReplaceAll(strings.Join(e.Errors, "; "), "1 error occurred:\n\t* ", "")
}

func (e envelope) hasData() bool { return len(e.Data) > 0 && e.Data[0] == '{' }

// Decode reads the data of a response into a T.
func Decode[T any](a *API, r *Response) (T, error) {
	var data T
	if !r.raw.hasData() || json.Unmarshal(r.raw.Data, &data) != nil {
		return data, a.notVault()
	}
	return data, nil
}

func fromSeconds(seconds int) time.Duration {
	const century = 100 * 365 * 24 * 3600 // far from overflowing
	return time.Duration(min(max(int64(seconds), 0), century)) * time.Second
}

func ceilSeconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
