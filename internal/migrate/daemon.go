package migrate

import (
	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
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

// catchUp starts the daemon or has it reload. A daemon on any other config may be
// gone tomorrow, so what that one serves proves nothing.
func (d *daemon) catchUp() error {
	status, err := control.Connect(d.socket).FreshStatus()
	if err != nil {
		return err
	}
	if !userfile.SameFile(status.Config.File, d.config.File) {
		return failure.Fault.Failf("the daemon at %s does not run on %s", d.socket.File, d.config.File).
			WithHint("stop it with `credd stop`, or leave the `credd run` that this is in")
	}
	return nil
}

func (d *daemon) ruleFor(l *credfile.Login) *rule.Rule { return matchOf(d.config.Rules, l).Rule }

// checkServes returns nil if the daemon answers a request for this user with l, from
// Vault and not from its cache. Call it only when Vault has just answered, since in
// an outage that cache is all that clients have.
func (d *daemon) checkServes(l *credfile.Login, user string) error {
	address := credential.ParseAddress(l.URL)
	if err := control.Connect(d.socket).Flush(address); err != nil {
		return err
	}
	request := wire.Request{Op: wire.Get, Client: l.Client, Address: address}
	if l.Client.Traits().SendsUsername {
		request.Offered.Username = user
	}
	answer, err := helper.At(d.socket)(request)
	if err == nil && (!answer.Found || answer.Remembered || !l.Is(answer.Credential)) {
		return errDiffers
	}
	return err
}
