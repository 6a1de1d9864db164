package daemon

import (
	"context"
	"encoding/json"
	"os"

	"credd/internal/broker"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/wire"
)

// A command is the daemon's side of a control.Call.
type command struct {
	access control.Access
	run    func(context.Context, *request) error
}

// handle makes answer the command for a call.
func handle[Request, Reply any](
	d *Daemon, call control.Call[Request, Reply], answer func(context.Context, *request, Request) (Reply, error),
) {
	d.commands[call.Name] = command{call.Access, func(ctx context.Context, r *request) error {
		var decoded Request
		if json.Unmarshal([]byte(r.ask.Body), &decoded) != nil {
			return errUnknown // the decoder's own error may quote a secret
		}
		reply, err := answer(ctx, r, decoded)
		if err != nil {
			return err
		}
		body, err := json.Marshal(reply)
		r.response.Body = string(body)
		return err
	}}
}

// command answers one of credd's own commands, if this caller may give it.
func (d *Daemon) command(ctx context.Context, r *request) error {
	c, known := d.commands[r.ask.Call]
	if !known {
		return errUnknown
	}
	r.event.Op, r.event.command = r.ask.Call, &c
	switch {
	case c.access != control.AnyCaller && !r.event.Peer.IsOwner():
		return socket.NotOwner(socket.Self().UID)
	case c.access == control.OwnersSocket && !r.onOwnersSocket:
		return errWrongSocket
	}
	return c.run(ctx, r)
}

type none = control.None

func (d *Daemon) handleCommands() {
	d.commands = map[wire.Op]command{}
	handle(d, control.Ping, func(context.Context, *request, none) (none, error) { return none{}, nil })
	handle(d, control.Reload, func(context.Context, *request, none) (none, error) {
		d.reload(false)
		return none{}, nil
	})
	handle(d, control.Flush, func(_ context.Context, _ *request, address credential.Address) (none, error) {
		return none{}, d.Broker.Flush(address)
	})
	handle(d, control.Stop, d.stopAndRevoke)

	handle(d, control.Status, d.status)
	handle(d, control.Explain, d.explain)
	handle(d, control.Peek, d.peek)
	handle(d, control.Log, func(_ context.Context, r *request, log control.LogRequest) ([]wire.LogEntry, error) {
		return d.history.requestsAfter(log.After, r.event.Peer), nil
	})
	handle(d, control.Probe, func(ctx context.Context, r *request, probe control.ProbeRequest) (string, error) {
		ask := r.ask
		ask.Client, ask.Name = probe.Client, probe.Name
		return d.Broker.Probe(ctx, ask)
	})

	handle(d, control.CheckLogin, func(ctx context.Context, _ *request, v control.VaultRequest) (none, error) {
		return none{}, d.Broker.CheckLogin(ctx, v.Vault)
	})
	handle(d, control.GiveToken, func(ctx context.Context, r *request, v control.VaultRequest) (none, error) {
		return none{}, d.Broker.GiveToken(ctx, v.Vault, r.ask.Offered.Password)
	})
	handle(d, control.BeginLogin, func(ctx context.Context, r *request, v control.VaultRequest) (wire.BrowserStart, error) {
		return d.Broker.BeginLogin(ctx, v.Vault, r.ask.Offered.Password)
	})
	handle(d, control.FinishLogin, func(ctx context.Context, r *request, v control.VaultRequest) (none, error) {
		return none{}, d.Broker.FinishLogin(ctx, v.Vault, r.ask.Offered.Password)
	})
	handle(d, control.Logout, func(_ context.Context, _ *request, v control.VaultRequest) (wire.Leftovers, error) {
		return d.Broker.Logout(v.Vault)
	})
	handle(d, control.LendToken, d.lendToken)
	handle(d, control.Set, d.set)
}

// asking returns r as the request of a helper that asks about an address.
func (r *request) asking(about control.AddressRequest) (broker.Ask, error) {
	ask := r.ask
	ask.Client, ask.Address = about.Client, about.Address
	if !hasRules(ask.Client) {
		return ask, errUnknown
	}
	return ask, nil
}

func (d *Daemon) peek(ctx context.Context, r *request, about control.AddressRequest) (control.PeekReply, error) {
	ask, err := r.asking(about)
	if err != nil {
		return control.PeekReply{}, err
	}
	answer, err := d.Broker.Peek(ctx, ask)
	r.event.Trace, r.response.Credential = answer.Trace, answer.Credential
	return control.PeekReply{Found: answer.Found, Mints: answer.Mints}, err
}

func (d *Daemon) set(ctx context.Context, r *request, set control.SetRequest) (wire.SetReport, error) {
	if d.Private { // its command is given credentials, and not the use of the token
		return wire.SetReport{}, failure.Fault.Failf("the daemon of `credd run` takes no `credd set`").
			WithHint("run it outside `credd run`")
	}
	ask, err := r.asking(set.AddressRequest)
	if err != nil {
		return wire.SetReport{}, err
	}
	ask.Offered.Username = set.Username
	if explained, err := d.Broker.Explain(ask); err == nil {
		r.event.Client, r.event.Host = explained.Client, explained.Host
	}
	if set.Path != "" {
		return d.Broker.SetAt(ctx, ask, set.Path)
	}
	return d.Broker.Set(ctx, ask)
}

// lendToken lends to the daemon's own uid alone. The daemon of a `credd run`
// passes the question on to its lender, so its command gains nothing by asking.
func (d *Daemon) lendToken(ctx context.Context, r *request, v control.LendRequest) (none, error) {
	var (
		token credential.Secret
		lent  bool
	)
	switch {
	case r.ask.UID != socket.Self().UID:
	case d.Private:
		token, lent = control.Connect(d.Lender).LendToken(v.Vault, v.Address, v.Namespace)
	default:
		token, lent = d.Broker.LendToken(ctx, v.Vault, v.Address, v.Namespace)
	}
	r.response.Credential.Password, r.event.Missed = token, !lent
	return none{}, nil
}

func (d *Daemon) explain(_ context.Context, r *request, about control.AddressRequest) (wire.Explanation, error) {
	ask, err := r.asking(about)
	if err != nil {
		return wire.Explanation{}, err
	}
	explanation, err := d.Broker.Explain(ask)
	for _, f := range d.history.failuresFor(r.event.Peer) {
		if f.Client == explanation.Client && f.Host == explanation.Host {
			explanation.LastError = &f
		}
	}
	return explanation, err
}

func (d *Daemon) status(ctx context.Context, r *request, _ none) (wire.StatusReport, error) {
	report, peer := d.Broker.Status(ctx, r.ask.UID), r.event.Peer
	report.Version, report.PID, report.Socket = wire.Release, os.Getpid(), d.Socket.File
	report.Failures = d.history.failuresFor(peer)
	report.Unmatched = d.history.unmatchedFor(peer, d.Broker.Config().Rules)
	d.mu.Lock()
	defer d.mu.Unlock()
	report.Config.LoadedAt = d.loadedAt
	if d.reloadErr != nil {
		report.Config.ReloadError = d.reloadErr.Error()
	}
	return report, nil
}
