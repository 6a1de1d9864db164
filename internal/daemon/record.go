package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"credd/internal/broker"
	"credd/internal/control"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/wire"
)

// An Event is one request, as far as it got.
type Event struct {
	broker.Trace
	Peer    socket.Peer
	Op      wire.Op // empty if no valid request was read
	Program string  // the helper's caller, if it is known
	Began   time.Time
	Missed  bool // there is no credential
	Err     error

	refused   bool
	command   *command // nil for a client's request
	hasSecret bool     // in the answer
}

// Refuse marks e as from a caller that the daemon at path does not admit.
func (e *Event) Refuse(path socket.Path) {
	e.refused, e.Err = true, path.Refusal(e.Peer.UID)
}

func (e *Event) outcome() string {
	switch {
	case e.refused:
		return "refused"
	case e.Err != nil:
		return failure.From(e.Err).Kind.String()
	case e.Missed:
		return "none"
	}
	return "ok"
}

func (e *Event) entry() wire.LogEntry {
	now := time.Now()
	entry := wire.LogEntry{
		Time: now, UID: e.Peer.UID, PID: e.Peer.PID, Program: e.Program,
		Client: e.Client, Op: e.Op, Host: e.Host, Path: e.Path, Version: e.Version,
		Outcome: e.outcome(), From: string(e.Origin), Duration: now.Sub(e.Began),
	}
	if e.Rule != nil {
		entry.Rule, entry.Vault = e.Rule.Source, e.Rule.Vault
	}
	if e.Err != nil {
		cause := failure.From(e.Err)
		entry.Error, entry.Hint = cause.Message, cause.Hint
	}
	return entry
}

// Record logs and counts a request, and keeps it for `credd log` and `credd status`.
// Whatever was asked, an answer that holds a secret is logged and kept.
func (d *Daemon) Record(e Event) {
	entry, level := e.entry(), slog.LevelInfo
	switch {
	case e.command != nil && e.command.access == control.AnyCaller && !e.hasSecret:
		level = slog.LevelDebug // probes come every few seconds
	case e.Err != nil && !d.Private:
		level = slog.LevelWarn
	}
	if e.command == nil {
		client, op := cmp.Or(string(e.Client), "unknown"), cmp.Or(string(e.Op), "unknown")
		d.metrics.Request(client, op, entry.Outcome, e.Origin)
	}
	if e.command == nil || e.hasSecret {
		d.trim.Reset(trimAfter)
		d.history.add(e, entry)
	}
	if ctx := context.Background(); d.Log.Enabled(ctx, level) {
		d.Log.LogAttrs(ctx, level, "request", appendAttributes(make([]slog.Attr, 0, 15), &entry)...)
	}
}

func appendAttributes(attrs []slog.Attr, e *wire.LogEntry) []slog.Attr {
	attrs = append(attrs,
		slog.Uint64("uid", uint64(e.UID)), slog.Int("pid", e.PID),
		slog.String("client", string(e.Client)), slog.String("op", string(e.Op)),
		slog.String("host", e.Host), slog.String("rule", e.Rule),
		slog.String("outcome", e.Outcome), slog.String("from", e.From),
		slog.Duration("duration", e.Duration))
	for _, known := range [...][2]string{{"program", e.Program}, {"vault", e.Vault}, {"path", e.Path}} {
		if known[1] != "" {
			attrs = append(attrs, slog.String(known[0], known[1]))
		}
	}
	if e.Version > 0 {
		attrs = append(attrs, slog.Int("version", e.Version))
	}
	if e.Error != "" {
		attrs = append(attrs, slog.String("error", e.Error), slog.String("hint", e.Hint))
	}
	return attrs
}
