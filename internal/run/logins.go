package run

import (
	"context"
	"fmt"
	"os"
	"slices"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/control/borrow"
	"credd/internal/credential"
	"credd/internal/daemon"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
)

// logins finds the login for each URL of --env and --netrc. The private daemon is
// asked first, so that the command acts as the login that it names, and what is
// minted for it is revoked. Where that has none to give, the outer daemon may.
type logins struct {
	private *daemon.Daemon // nil if there is no config
	outer   control.Client // the one that `credd get` asks
	warn    func(...error)
	// known has each URL asked about once, since a user and a password must be of one mint.
	known map[credential.Address]login
}

// A login is a credential, and the daemon that gave it.
type login struct {
	credential.Credential
	from control.Client
}

// get returns the login for an address, whose lease is renewed until ctx is done.
// flag names it in a warning.
func (l *logins) get(ctx context.Context, address credential.Address, flag string) (login, error) {
	if known, ok := l.known[address]; ok {
		return known, nil
	}
	found, err := l.find(ctx, address, flag)
	if err == nil {
		l.known[address] = found
	}
	return found, err
}

func (l *logins) find(ctx context.Context, address credential.Address, flag string) (login, error) {
	if l.private == nil {
		return l.fromOuter(address)
	}
	private := control.Connect(l.private.Socket)
	ask := broker.Ask{Request: wire.Request{Address: address}, UID: socket.Self().UID}
	answer, err := l.private.Broker.Get(ctx, ask)
	if !answer.Found && l.outerStandsIn(ask, err) {
		return l.fromOuter(address)
	}
	if err != nil && failure.From(err).NeedsLogin {
		// A helper's way of asking opens the browser. The answer is then in the cache.
		if _, _, err = private.Get("", address); err == nil {
			answer, err = l.private.Broker.Get(ctx, ask)
		}
	}
	switch {
	case err != nil:
		return login{}, err
	case !answer.Found:
		return login{}, private.NoCredential("", address)
	}
	go hold(ctx, l.private.Broker, answer, flag, l.warn)
	return login{answer.Credential, private}, nil
}

// fromOuter asks as `credd get` does, and has a lease renewed while this process lives.
func (l *logins) fromOuter(address credential.Address) (login, error) {
	self := int64(os.Getpid())
	resp, err := helper.At(l.outer.Socket)(wire.Request{Op: wire.Get, Address: address, PID: self, ParentPID: self})
	if err == nil && !resp.Found {
		err = l.outer.NoCredential("", address)
	}
	return login{resp.Credential, l.outer}, err
}

// outerStandsIn reports whether to turn to the outer daemon, after the private one has
// found nothing or failed with cause. Vault's refusal of a login that the command or
// its config names is final.
func (l *logins) outerStandsIn(ask broker.Ask, cause error) bool {
	c := l.private.Broker.Config()
	own, err := l.private.Broker.Explain(ask)
	if err != nil || l.outer.Ping() != nil { // The ping starts no daemon.
		return false
	}
	outer, err := l.outer.Explain("", ask.Address)
	switch {
	case err != nil:
		return false
	case own.Rule == nil:
		// Flags alone are not the whole config, and a remembered login needs no rule.
		return c.File == "" || outer.Rule == nil
	case cause == nil || outer.Rule == nil:
		return false
	}
	vault, err := c.FindVault(own.Rule.Vault)
	if err != nil {
		return false
	}
	loggedOut := failure.From(cause).Login && borrow.Allowed(vault)
	return (loggedOut || failure.Outage.Is(cause)) && isSameRule(own, outer) && l.outerReads(vault, outer.Rule.Vault)
}

// isSameRule reports whether two daemons answer from one line of one config, and the same paths.
func isSameRule(a, b wire.Explanation) bool {
	isSamePath := func(a, b wire.PathReport) bool { return a.Path == b.Path }
	return a.Rule.Source == b.Rule.Source && slices.EqualFunc(a.Paths, b.Paths, isSamePath)
}

// outerReads reports whether the outer daemon's Vault of this name is v. Under one
// config they differ if a shell's variables say where it is.
func (l *logins) outerReads(v config.Vault, name string) bool {
	status, err := l.outer.Status()
	return err == nil && slices.ContainsFunc(status.LoginsInUse(), func(r wire.LoginReport) bool {
		return r.Name == name && v.IsAt(r.Address, r.Namespace)
	})
}

func hold(ctx context.Context, b *broker.Broker, answer broker.Answer, flag string, warn func(...error)) {
	if err := b.Hold(ctx, answer); err != nil {
		warn(fmt.Errorf("%s: %w", flag, err))
	}
}
