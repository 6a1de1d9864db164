package daemon

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"credd/internal/broker"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/wire"
)

// How long a caller has to send its request, and again to take the response.
const callerTimeout = 5 * time.Second

var (
	errSlowCaller = failure.Fault.Failf("no request arrived within %v", callerTimeout)
	// The end of this message is how package control knows a daemon of another release.
	errUnknown = failure.Fault.Failf("the daemon (%s) does not know this request", wire.Release).
			WithHint("restart it from the same release as this program")
	errWrongSocket = failure.Denial.Failf("the clients' socket gives only credentials and reports").
			WithHint(socket.HintElsewhere)
)

// A request is one exchange with a caller, while it is being answered.
type request struct {
	ask            broker.Ask
	onOwnersSocket bool
	event          Event // filled in as the answer goes, with nothing that it has not recognised
	response       wire.Response
}

func (d *Daemon) serveClient(conn *net.UnixConn, peer socket.Peer) {
	d.serve(conn, &request{event: Event{Peer: peer}})
}

func (d *Daemon) serveOwner(conn *net.UnixConn, peer socket.Peer) {
	d.serve(conn, &request{event: Event{Peer: peer}, onOwnersSocket: true})
}

func (d *Daemon) serve(conn *net.UnixConn, r *request) {
	e := &r.event
	e.Began, r.ask.UID = time.Now(), e.Peer.UID
	metered := &meter{conn: conn, budget: d.budget}
	defer metered.release()
	if d.Admits(e.Peer) {
		_ = conn.SetReadDeadline(e.Began.Add(callerTimeout))
		r.ask.Request, e.Err = wire.ReadRequest(metered)
	} else {
		e.Refuse(d.Socket)
	}
	switch {
	case errors.Is(e.Err, io.EOF):
		return // a check that the socket is there
	case errors.Is(e.Err, os.ErrDeadlineExceeded):
		e.Err = errSlowCaller
	case e.Err == nil:
		if !r.onOwnersSocket {
			d.answering.RLock()
			defer d.answering.RUnlock()
		}
		e.Err = d.answer(context.Background(), r)
	}
	if e.Err == nil {
		e.Err = metered.reserve(r.response)
	}
	resp := d.conclude(r)
	_ = conn.SetWriteDeadline(time.Now().Add(callerTimeout))
	_ = wire.WriteResponse(conn, resp) // a caller that has gone needs no answer
}

// conclude records a request, and returns the response to send. Every answer passes
// through here, and its Credential is the only place where it can hold a secret.
func (d *Daemon) conclude(r *request) wire.Response {
	if r.event.Err != nil {
		r.response = wire.Response{Failure: failure.From(r.event.Err), Declined: r.response.Declined}
	}
	r.event.hasSecret = r.response.Credential.Size() > 0
	d.Record(r.event)
	return r.response
}

func (d *Daemon) answer(ctx context.Context, r *request) (err error) {
	ask, e := r.ask, &r.event
	if forProfile := ask.Client == credential.AWS && ask.Op == wire.Get; !forProfile && !hasRules(ask.Client) {
		return errUnknown
	}
	e.Program = programName(ask.Program)
	if e.Peer.UID == socket.Self().UID {
		d.Broker.NoteCaller(ask.VaultAddr)
	}
	switch ask.Op {
	case wire.Control:
		return d.command(ctx, r)
	case wire.Get:
		err = d.get(ctx, r)
	case wire.Store:
		e.Trace, err = d.Broker.Store(ctx, ask)
		r.response.Declined = e.Declined
	case wire.Erase:
		// `credd run` names a refusal itself, when its command has failed.
		if e.Trace = d.Broker.Erase(ask); e.Refused != nil && !d.Private {
			r.response.Notice = failure.Describe(e.Refused.Err())
		}
	case wire.List:
		e.Client, r.response.Logins = credential.Docker, d.Broker.List(ask.UID)
	default:
		return errUnknown
	}
	e.Op = ask.Op
	return err
}

func (d *Daemon) get(ctx context.Context, r *request) error {
	a, err := d.Broker.Get(ctx, r.ask)
	r.event.Trace, r.event.Missed = a.Trace, !a.Found
	if a.Found && r.ask.PID != 0 {
		d.Broker.HoldFor(a, clientPID(r.ask.Request, r.event.Peer))
	}
	r.response = wire.Response{
		Found: a.Found, Credential: a.Credential, Remembered: a.Origin == broker.Remembered,
		ValueID: a.ValueID, KeepFor: a.KeepFor,
		ForAnyHost: a.Rule != nil && a.Rule.Name == "" && a.Rule.Pattern.Labels == nil,
	}
	if r.response.ForAnyHost && a.Rule.FitsFlag() {
		r.response.FlagPath = a.Path
	}
	return err
}

// hasRules reports whether rules are for this client. The empty one stands for any of those.
func hasRules(client credential.Client) bool {
	return client == "" || slices.Contains(credential.Clients, client)
}

// clientPID returns the process that started a helper, or 0 if the helper counts
// processes differently, as in another container or behind a forwarded socket.
func clientPID(req wire.Request, helper socket.Peer) int {
	if req.PID != int64(helper.PID) {
		return 0
	}
	return int(req.ParentPID)
}

// programName returns the name that a helper sent for its caller, if it looks
// like the name of a program and nothing more.
func programName(sent string) string {
	if len(sent) > 32 || !credential.IsWord(strings.ToLower(sent)) {
		return ""
	}
	return sent
}
