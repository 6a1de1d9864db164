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
	errUnknown    = failure.Fault.Failf("the daemon (%s) does not know this request", wire.Release).
			WithHint("restart it from the same release as this program")
)

func (d *Daemon) serve(conn *net.UnixConn, peer socket.Peer) {
	e := Event{Peer: peer, Began: time.Now()}
	metered := &meter{conn: conn, budget: d.budget}
	defer metered.release()
	var resp wire.Response
	if d.Admits(peer) {
		_ = conn.SetReadDeadline(e.Began.Add(callerTimeout))
		req, err := wire.ReadRequest(metered)
		if req.Op == wire.Stop && err == nil && peer.IsOwner() {
			d.replying.RLock()
			defer d.replying.RUnlock()
		}
		switch {
		case errors.Is(err, io.EOF):
			return // a check that the socket is there
		case errors.Is(err, os.ErrDeadlineExceeded):
			e.Err = errSlowCaller
		case err != nil:
			e.Err = err
		default:
			resp, e.Err = d.answer(context.Background(), broker.Ask{Request: req, UID: peer.UID}, &e)
		}
	} else {
		e.Refuse()
	}
	if e.Err == nil {
		e.Err = metered.reserve(resp)
	}
	d.Record(e)
	if e.Err != nil {
		resp = wire.Response{Failure: failure.From(e.Err)}
	}
	_ = conn.SetWriteDeadline(time.Now().Add(callerTimeout))
	_ = wire.WriteResponse(conn, resp) // a caller that has gone needs no answer
}

// answer fills in e as it goes, with nothing that it has not recognised.
func (d *Daemon) answer(ctx context.Context, ask broker.Ask, e *Event) (resp wire.Response, err error) {
	forProfile := ask.Client == credential.AWS && (ask.Op == wire.Get || ask.Op == wire.Probe)
	if ask.Client != "" && !forProfile && !slices.Contains(credential.Clients, ask.Client) {
		return resp, errUnknown
	}
	e.Op, e.Program = ask.Op, programName(ask.Program)
	switch ask.Op {
	case wire.Get:
		var a broker.Answer
		a, err = d.Broker.Get(ctx, ask)
		e.Trace, e.Missed = a.Trace, !a.Found
		resp = wire.Response{
			Found: a.Found, Credential: a.Credential, Remembered: a.Origin == broker.Remembered,
			ValueID: a.ValueID, KeepFor: a.KeepFor,
		}
	case wire.Store:
		e.Trace, err = d.Broker.Store(ctx, ask)
		resp.Declined = e.Trace.Declined
	case wire.Erase:
		e.Trace = d.Broker.Erase(ask)
	case wire.List:
		e.Client, resp.Logins = credential.Docker, d.Broker.List(ask.UID)
	default:
		resp, err = d.command(ctx, ask, e.Peer)
		if errors.Is(err, errUnknown) {
			e.Op = ""
		}
	}
	return resp, err
}

// programName returns the name that a helper sent for its caller, if it looks
// like the name of a program and nothing more.
func programName(sent string) string {
	if len(sent) > 32 || !credential.IsWord(strings.ToLower(sent)) {
		return ""
	}
	return sent
}
