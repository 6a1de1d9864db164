package migrate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/rule"
	"credd/internal/socket"
	"credd/internal/userfile"
	"credd/internal/wire"
)

// A daemon is the one that the clients' helpers reach, and the config that it
// has to be running on.
type daemon struct {
	socket socket.Path
	config *config.Config
}

// errDiffers says that the daemon answers, but not with the login on disk.
var errDiffers = errors.New("it gives another login, or none")

// catchUp starts the daemon or has it reload. A daemon on any other config may be
// gone tomorrow, so what that one serves proves nothing.
func (d *daemon) catchUp() error {
	client := control.Connect(d.socket)
	// Any question of this kind starts the daemon, and this one costs Vault nothing.
	if _, err := client.Explain("", wire.ParseAddress("credd.invalid")); err != nil {
		return err
	}
	status, err := client.Status()
	if err != nil {
		return err
	}
	if !userfile.SameFile(status.Config.File, d.config.File) {
		return failure.Fault.Failf("the daemon at %s does not run on %s", d.socket.File, d.config.File).
			WithHint("stop it with `credd stop`, or leave the `credd run` that this is in")
	}
	return client.Reload()
}

func (d *daemon) ruleFor(l *credfile.Login) *rule.Rule { return ruleFor(d.config.Rules, l) }

// readBack returns nil if the daemon answers with this very login, from Vault.
func (d *daemon) readBack(l *credfile.Login) error { return d.readBackAs(l, l.Credential.Username) }

// readBackAs is readBack for a request that names this user, or none.
func (d *daemon) readBackAs(l *credfile.Login, user string) error {
	r := d.ruleFor(l)
	if r == nil || r.Params != nil || r.Exchange != "" { // asking would mint a token, to no end
		return errDiffers
	}
	request := wire.Request{Op: wire.Get, Client: l.Client, Address: wire.ParseAddress(l.URL)}
	if l.Client.Traits().SendsUsername {
		request.Offered.Username = user
	}
	answer, err := helper.At(d.socket)(request)
	if err == nil && (!answer.Found || answer.Remembered || !l.Is(answer.Credential)) {
		return errDiffers
	}
	return err
}

// readBackFromVault is readBack, but it does not take the cache's word. The cache
// is emptied only while Vault answers, since in an outage it is all that clients have.
func (d *daemon) readBackFromVault(l *credfile.Login) error {
	if err := d.readBack(l); err != nil {
		return err
	}
	client := control.Connect(d.socket)
	if err := client.CheckLogin(d.ruleFor(l).Vault); err != nil {
		return err
	}
	if err := client.Flush(wire.ParseAddress(l.URL)); err != nil {
		return err
	}
	return d.readBack(l)
}

// readBackAll asks about every login that has a rule, and corrects the items'
// outcomes. It fails if wiring the clients would cost one of them its login, and
// otherwise returns the hosts whose guarded entries credd may take over.
func (d *daemon) readBackAll(items []*Item, others []*credfile.Login) (take []string, _ error) {
	if !slices.ContainsFunc(items, func(item *Item) bool { return d.ruleFor(item.Login) != nil }) {
		return nil, nil
	}
	if err := d.catchUp(); err != nil {
		return nil, err
	}
	all := slices.Clone(items)
	for _, l := range others {
		all = append(all, &Item{Login: l})
	}

	served := map[string]bool{}     // by host: whether each guarded entry in use is
	hasDefault := map[string]bool{} // by pattern: whether its first account has been met
	for _, item := range all {
		r := d.ruleFor(item.Login)
		if r == nil {
			continue
		}
		stored := item.inVault()
		if stored { // the daemon may remember that nothing was there
			_ = control.Connect(d.socket).Flush(wire.ParseAddress(item.URL))
		}
		err := d.readBack(item.Login)
		// A rule for every host leaves the client's own files ahead of credd.
		displaced := item.InUse() && item.Standing == credfile.Displaced && r.Pattern.Labels != nil
		if err == nil && displaced && !hasDefault[item.Pattern] {
			hasDefault[item.Pattern] = true
			err = d.readBackAs(item.Login, "")
		}
		switch {
		case err != nil && (stored || displaced):
			err = notReadBack(item, r, err)
			item.set(Failed, "it was not read back")
			return nil, err
		case err == nil && !stored:
			item.set(Present, "the rule at "+r.Source+" serves it")
		case err != nil && item.Detail == "":
			item.set(Skipped, fmt.Sprintf("the rule at %s is for this host, and %v", r.Source, err))
		}
		if item.InUse() && item.Standing == credfile.Guarded {
			earlier, seen := served[item.Host()]
			served[item.Host()] = err == nil && (earlier || !seen)
		}
	}
	maps.DeleteFunc(served, func(_ string, isServed bool) bool { return !isServed })
	return slices.Sorted(maps.Keys(served)), nil
}

func notReadBack(item *Item, r *rule.Rule, err error) error {
	const unchanged = "no client was wired, and nothing was removed"
	switch {
	case errors.Is(err, errDiffers) && item.inVault():
		return failure.Fault.Failf("the daemon does not give back the login at %s, under the rule at %s; %s",
			item.Where(), r.Source, unchanged).
			WithHint("if the daemon is of an older release, run `credd stop` and import again; "+
				"otherwise see `credd explain %s`", item.Pattern)
	case errors.Is(err, errDiffers):
		return failure.Fault.Failf("the rule at %s would hide the login at %s with another; %s",
			r.Source, item.Where(), unchanged).
			WithHint("correct the rule or, if it is the login that is out of date, " +
				"run `credd setup`; then import again")
	}
	return fmt.Errorf("the daemon cannot read the login for %s back; %s: %w", item.Host(), unchanged, err)
}

// markCompared is readBackAll for a dry run, which starts no daemon.
func (d *daemon) markCompared(items []*Item) (take []string) {
	for _, item := range items {
		if r := d.ruleFor(item.Login); r != nil && item.Outcome == Skipped {
			item.set(Compared, "with what the rule at "+r.Source+" serves")
		}
		if item.inVault() && item.Standing == credfile.Guarded {
			take = append(take, item.Host())
		}
	}
	return take
}
