package vault

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
)

const (
	// A secret of 1 MiB, and Vault's envelope around it.
	maxReplyBytes = 1<<20 + 4<<10
	// Calls under way at one mount. Each has its own limit, so that an engine
	// which hangs delays no other.
	maxCallsPerMount = 32
)

// An API makes single calls to one Vault. It is safe for concurrent use.
type API struct {
	Options
	address, namespace string
	headers            map[string]credential.Secret
	proxy              credential.Secret
	http               http.RoundTripper
	outage             *outage

	mu    sync.Mutex
	slots map[string]chan struct{} // by mount
}

// NewAPI returns the API of the Vault in s. It takes no token from s.
func NewAPI(s Settings, o Options) *API {
	o = o.WithDefaults()
	return &API{
		Options: o, address: s.Address, namespace: s.Namespace, headers: s.Headers, proxy: s.Proxy,
		http: o.Transport(s), outage: newOutage(o.Now), slots: map[string]chan struct{}{},
	}
}

// Call returns Vault's reply. Its error is a [*Refusal] if Vault answered with
// an error, and a [*failure.Error] if there was no answer to be had.
func (a *API) Call(ctx context.Context, r Request) (reply *Response, err error) {
	err = a.outage.try(ctx, callKind{r.Operation, r.mount, r.mint}, func() error {
		reply, err = a.callNow(ctx, r)
		return err
	})
	return reply, err
}

// callNow is Call even in an outage, for what cannot be tried later.
func (a *API) callNow(ctx context.Context, r Request) (*Response, error) {
	if a.address == "" {
		return nil, errNoAddress
	}
	try := func() (*Response, error) { return a.observed(ctx, r) }
	return repeat(ctx, try, func(err error) time.Duration { return a.lastPause(r, err) })
}

func (a *API) observed(ctx context.Context, r Request) (*Response, error) {
	sent := a.Now()
	reply, err := a.send(ctx, r)
	outcome := "ok"
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		outcome = refusal.Kind().String()
	} else if err != nil {
		outcome = failure.From(err).Kind.String()
	}
	took := a.Now().Sub(sent)
	a.Observe(r.Operation, outcome, took)
	a.Log.Debug("called Vault", "operation", r.Operation, "outcome", outcome, "duration", took)
	if err != nil {
		return nil, err
	}
	reply.sent = sent
	return reply, nil
}

func (a *API) send(ctx context.Context, r Request) (*Response, error) {
	slots := a.slotsOf(r.mount)
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return nil, a.unreachable(ctx.Err())
	}
	client, err := a.client(r.Token)
	if err != nil {
		return nil, a.notVault()
	}
	x := &exchange{via: a.http, mayMint: r.mint != Call{}}
	secret, err := r.do(context.WithValue(ctx, exchangeKey{}, x), client)
	if x.err != nil {
		return nil, a.noReply(x.err)
	}

	var reply Response
	if secret != nil && err == nil {
		reply.Secret = *secret
	}
	parsed := json.Unmarshal(x.body, &reply.raw) == nil
	switch raw := reply.raw; {
	case x.status == http.StatusNoContent && r.mayBeBare:
		return &reply, nil
	case x.status == http.StatusOK && parsed && err == nil && (raw.hasData() || reply.Auth != nil || reply.LeaseID != ""):
		return &reply, nil
	case x.status == http.StatusOK && reply.WrapInfo != nil:
		return nil, errNeedsApproval
	case x.status/100 == 3:
		return nil, lostReply{a.redirected(x.status)}
	case isOutage(x.status), x.status >= 400 && parsed && (raw.Errors != nil || raw.Warnings != nil || raw.hasData()):
		return nil, a.newRefusal(r, x.status, &reply)
	}
	return nil, lostReply{a.notVault()}
}

func (a *API) slotsOf(mount string) chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.slots[mount] == nil {
		a.slots[mount] = make(chan struct{}, maxCallsPerMount)
	}
	return a.slots[mount]
}
