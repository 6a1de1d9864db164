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
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
)

// A login is a credential, and the daemon that gave it.
type login struct {
	credential.Credential
	from control.Client
}

// loginFor returns the login for an address of --env or --netrc, whose lease is renewed
// until ctx is done. flag names it in a warning.
func (r *resolver) loginFor(ctx context.Context, address credential.Address, flag string) (login, error) {
	if known, ok := r.logins[address]; ok {
		return known, nil
	}
	found, err := r.find(ctx, address, flag)
	if err == nil {
		r.logins[address] = found
	}
	return found, err
}

// find asks the private daemon first, so that the command acts as the login that it names,
// and what is minted for it is revoked. Where that has none to give, the outer daemon may.
func (r *resolver) find(ctx context.Context, address credential.Address, flag string) (login, error) {
	if r.private == nil {
		return r.fromOuter(address)
	}
	private := control.Connect(r.private.Socket)
	ask := broker.Ask{Request: wire.Request{Address: address}, UID: socket.Self().UID}
	answer, err := r.private.Broker.Get(ctx, ask)
	if !answer.Found && r.outerStandsIn(ask, err) {
		return r.fromOuter(address)
	}
	if err != nil && failure.From(err).NeedsLogin {
		// A helper's way of asking opens the browser. The answer is then in the cache.
		if _, _, err = private.Get("", address); err == nil {
			answer, err = r.private.Broker.Get(ctx, ask)
		}
	}
	switch {
	case err != nil:
		return login{}, err
	case !answer.Found:
		return login{}, private.NoCredential("", address)
	}
	go r.hold(ctx, answer, flag)
	return login{answer.Credential, private}, nil
}

// fromOuter asks as `credd get` does, and has a lease renewed while this process lives.
func (r *resolver) fromOuter(address credential.Address) (login, error) {
	self := int64(os.Getpid())
	resp, err := helper.At(r.outer.Socket)(wire.Request{Op: wire.Get, Address: address, PID: self, ParentPID: self})
	if err == nil && !resp.Found {
		err = r.outer.NoCredential("", address)
	}
	return login{resp.Credential, r.outer}, err
}

// outerStandsIn reports whether to turn to the outer daemon, after the private one has
// found nothing or failed with cause. It never stands in for a login that the command
// names, nor for one that Vault has refused.
func (r *resolver) outerStandsIn(ask broker.Ask, cause error) bool {
	c := r.private.Broker.Config()
	own, err := r.private.Broker.Explain(ask)
	if err != nil || r.outer.Ping() != nil { // The ping starts no daemon.
		return false
	}
	outer, err := r.outer.Explain("", ask.Address)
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
	if err != nil || vault.Auth.Token.IsSet() || r.private.Source.Flags.NamesLogin() {
		return false
	}
	loggedOut := failure.From(cause).Login && borrow.Allowed(vault)
	return (loggedOut || failure.Outage.Is(cause)) && isSameRule(own, outer) && r.outerReads(vault, outer.Rule.Vault)
}

// isSameRule reports whether two daemons answer from one line of one config, and the same paths.
func isSameRule(a, b wire.Explanation) bool {
	isSamePath := func(a, b wire.PathReport) bool { return a.Path == b.Path }
	return a.Rule.Source == b.Rule.Source && slices.EqualFunc(a.Paths, b.Paths, isSamePath)
}

// outerReads reports whether the outer daemon's Vault of this name is v. Under one
// config they differ if a shell's variables say where it is.
func (r *resolver) outerReads(v config.Vault, name string) bool {
	status, err := r.outer.Status()
	return err == nil && slices.ContainsFunc(status.LoginsInUse(), func(at wire.LoginReport) bool {
		return at.Name == name && v.IsAt(at.Address, at.Namespace)
	})
}

func (r *resolver) hold(ctx context.Context, answer broker.Answer, flag string) {
	if err := r.private.Broker.Hold(ctx, answer); err != nil {
		r.warn(fmt.Errorf("%s: %w", flag, err))
	}
}
