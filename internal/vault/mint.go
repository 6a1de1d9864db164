package vault

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/failure"
)

func (c *Client) mint(ctx context.Context, m Mount, call Call) (credential.Reply, error) {
	release, err := c.leases.reserve()
	if err != nil {
		return credential.Reply{}, err
	}
	defer release()
	// A mint that is abandoned would leave a lease that nobody revokes.
	ctx, cancel := detach(ctx)
	defer cancel()
	r := Read("mint", call.Path, call.Query)
	if call.Params != "" {
		r = writeObject("mint", call.Path, call.Params)
	}
	r.mount, r.mint = m.Path, call

	// The mint counts against its token from before it is sent until its outcome is
	// known, so that Close can own up to it.
	var sender *token
	settle := func() {
		if sender != nil {
			sender.update(func(f *facts) { f.openMints-- })
			sender = nil
		}
	}
	resp, t, err := c.tokens.call(ctx, func(ctx context.Context) (*token, error) {
		settle() // a second try follows a refusal
		t, err := c.tokens.forMinting(ctx)
		if err != nil {
			return nil, err
		}
		sender = t
		t.update(func(f *facts) { f.openMints++ })
		if c.lifetime.Err() != nil {
			return nil, ErrClosed // Close may not have waited for the token
		}
		return t, nil
	}, r)
	if !mayHaveSucceeded(err) {
		defer settle()
	}
	if err != nil {
		return credential.Reply{}, explainMint(err, call)
	}
	return c.minted(ctx, m, t, resp), nil
}

// mayHaveSucceeded is true where the reply was lost, here or at a gateway.
func mayHaveSucceeded(err error) bool {
	if r, refused := errors.AsType[*Refusal](err); refused {
		return r.Status == http.StatusBadGateway || r.Status == http.StatusGatewayTimeout
	}
	return errors.As(err, new(lostReply))
}

// explainMint knows that engines answer a mistyped role or repository with a
// 500. It stays an outage, since a fault in Vault looks the same.
func explainMint(err error, call Call) error {
	r, refused := errors.AsType[*Refusal](err)
	if !refused || r.Status != http.StatusInternalServerError || r.Mentions(saysUnreachable...) {
		return explain(err, "minting at", call.Path)
	}
	command := "`vault read " + call.Path + "`"
	if call.Params != "" {
		command = "`vault write " + call.Path + "` with the rule's params"
	}
	return failure.Outage.Failf("the engine at %s refused the call (%s)", call.Path, r.Brief()).
		WithHint("check its role and parameters; %s shows the engine's reason", command)
}

// minted returns the secret that t was given, and keeps its lease.
func (c *Client) minted(ctx context.Context, m Mount, t *token, resp *Response) credential.Reply {
	reply := credential.Reply{Data: jsondoc.Split(credential.NewSecret(string(resp.raw.Data))), Minted: true, Lease: resp.LeaseID}
	if reply.Lease != "" {
		l := lease{
			id: resp.LeaseID, namespace: m.Namespace, token: t,
			ttl: fromSeconds(resp.LeaseDuration), renewable: resp.Renewable,
		}
		l.grant(resp.sent, c.api.Now(), l.ttl)
		c.leases.put(l)
		reply.Ends = c.sustain(ctx, l)
	}
	return reply
}

// Allowed reports whether policy lets credd make a minting call, without making it.
func (c *Client) Allowed(ctx context.Context, call Call) error {
	const path = "sys/capabilities-self"
	r := Write("capabilities", path, map[string]string{"path": call.Path})
	resp, t, err := c.tokens.call(ctx, c.tokens.get, r)
	if err != nil {
		return explain(err, "calling", path)
	}
	if t.known().limited {
		return errLimitedUses
	}
	data, err := Decode[struct {
		Capabilities []string `json:"capabilities"`
	}](c.api, resp)
	if err != nil {
		return err
	}
	needed := []string{"root", "read"}
	if call.Params != "" {
		needed = []string{"root", "update", "create"}
	}
	if !slices.ContainsFunc(needed, func(name string) bool { return slices.Contains(data.Capabilities, name) }) {
		return explain(&Refusal{Status: http.StatusForbidden}, "minting at", call.Path)
	}
	return nil
}

// Confirm returns the end of a minted reply that is alive and that policy would
// still let credd mint, having first tried to renew it if asked to.
func (c *Client) Confirm(ctx context.Context, call Call, reply credential.Reply, renew bool) (time.Time, error) {
	if err := c.Allowed(ctx, call); err != nil || reply.Lease == "" {
		return reply.Ends, err
	}
	return c.CheckLease(ctx, reply.Lease, renew)
}
