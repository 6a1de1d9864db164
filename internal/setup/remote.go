package setup

import (
	"context"
	"errors"
	"os"
	"slices"

	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/tool/wiring"
	"credd/internal/wire"
)

// FollowsDaemon reports whether setup takes its hosts from the daemon at path, and not
// from a config. It does so for a socket that the user has named, if there is no
// config here, or if that daemon runs elsewhere and so does not read it.
func FollowsDaemon(path socket.Path, source config.Source) bool {
	if path.Personal || path.WiresItsCallers() || source.Flags.Config != "" {
		return false
	}
	_, err := source.Read()
	return errors.Is(err, config.ErrNone) || path.IsElsewhere()
}

// stepsFromDaemon returns those that wire the tools for the rules that the daemon shows
// to this caller. They write no config, so no helper can start a daemon here.
func (o Options) stepsFromDaemon() (wiring.Steps, error) {
	if flags := o.Source.Flags; len(flags.Rules) > 0 || flags.Remember > 0 || flags.UsesVault {
		return nil, failure.Fault.Failf("the daemon at %s runs elsewhere, and reads no config from here", o.Socket.File).
			WithHint("run this command where the daemon runs, and then `credd setup` here")
	}
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	daemon := control.Connect(o.Socket)
	status, err := daemon.FreshStatus()
	if err != nil {
		return nil, err
	}
	needs, consent := wiring.NeedsOfReport(status.Config), Consent{Force: o.Force}
	checked := daemonsProber(daemon, status.Config).check(takeovers(home, needs, consent), o.Force)
	return func(p *wiring.Plan) error {
		err := Wire(p, checked.narrow(needs), consent)
		p.Notes = append(p.Notes, checked.notes...)
		o.noteDaemon(&p.Notes, status.Config)
		return err
	}, nil
}

// daemonsProber leaves it to the daemon to say whose rule a pattern is, since through a
// forwarded socket it sees the uid of ssh, and not this process's.
func daemonsProber(daemon control.Client, report wire.ConfigReport) prober {
	return prober{
		vaultOf: func(t takeover) (string, bool) {
			for _, r := range report.Rules {
				if r.Pattern == t.Pattern.Text && slices.Contains(r.Clients, t.Client) {
					return r.Vault, true
				}
			}
			return "", false
		},
		probe: func(_ context.Context, t takeover) (string, error) {
			return daemon.Probe(t.Client, t.Pattern.Text)
		},
		rulesIn: "the daemon's config",
	}
}

// noteDaemon says what keeps the clients from the rules that the user may expect.
func (o Options) noteDaemon(notes *wiring.Notes, report wire.ConfigReport) {
	if report.ReloadError != "" {
		notes.Addf("correct it where the daemon runs, and run `credd setup` here again",
			"the daemon keeps its last good config: %s", report.ReloadError)
	}
	if len(report.Rules) == 0 && report.RememberSeconds == 0 {
		notes.Addf("add one where the daemon runs, and run `credd setup` here again",
			"the daemon at %s has no rule for you", o.Socket.File)
	}
	if os.Getenv("CREDD_SOCKET") == "" {
		notes.Addf("add to your shell's profile: export CREDD_SOCKET="+failure.ShellWord(o.Socket.File),
			"the helpers find this daemon only through CREDD_SOCKET")
	}
}
