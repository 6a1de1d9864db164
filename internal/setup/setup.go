// Package setup changes the user's files so that the tools call credd, and
// changes them back. It also installs a sidecar's volume.
//
// A change to a home is described by wiring.Steps, such as Options.Steps,
// Wire and Options.Undo. Preview runs the steps for a plan to show, and Apply runs them
// and makes the changes. If the steps fail, nothing is changed.
package setup

import (
	"os"
	"path/filepath"

	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

func homeDir() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", failure.Fault.Failf("HOME is not set").WithHint("set it, or use `credd serve --install`")
	}
	return home, nil
}

// Preview returns the plan that the steps make. It changes nothing, and waits for nobody.
func Preview(steps wiring.Steps) (*wiring.Plan, error) {
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	p := &wiring.Plan{Home: home, OwnDir: filepath.Dir(socket.UserConfig())}
	p.Ledger, err = readLedger(filepath.Join(p.OwnDir, socket.LedgerName))
	if err != nil {
		return nil, err
	}
	p.Bin, err = lastingBin(p.Ledger.Bin)
	if err != nil {
		return nil, err
	}
	if err := steps(p); err != nil {
		return nil, err
	}
	return p, nil
}

// Wire plans what makes every tool call credd for n, and for no more. It leaves out what
// would displace a source without consent.
func Wire(p *wiring.Plan, n wiring.Needs, consent Consent) error {
	for _, name := range wiring.Programs {
		if !userfile.Exists(filepath.Join(p.Bin, name)) {
			return failure.Fault.Failf("%s is not beside credd in %s", name, p.Bin).
				WithHint("install all four programs in one folder")
		}
	}
	n = consent.holdBack(readMachine(p.Home), n, &p.Notes)
	p.Ledger.Socket = socket.PersonalPaths()[0].File
	for _, program := range tool.All {
		if err := program.WireHome(p, n); err != nil {
			return err
		}
	}
	return nil
}

// Undo plans the reverse of all that the ledger records. What the user has changed
// since is kept.
func (o Options) Undo(p *wiring.Plan) error {
	p.Ledger.Undone = true
	for _, program := range tool.All {
		if err := program.UnwireHome(p); err != nil {
			return err
		}
	}
	p.RemoveIfMade(socket.LaunchFile())
	config, err := userfile.Load(socket.UserConfig())
	switch {
	case err != nil || !config.Exists:
	case digest(config.Text) == p.Ledger.ConfigDigest:
		p.RemoveIfMade(config.Path)
	case o.Socket.Personal && p.Ledger.Socket != "": // after an import, the logins may be nowhere else
		p.Notes.Addf("`credd setup` wires them again; to keep a login without credd, see docs/install.md#uninstall",
			"git, docker and tofu no longer get the logins that are in Vault")
	}
	return nil
}

// Behind returns a file that setup would change to suit n, if setup has wired
// this home before. It changes nothing.
func Behind(n wiring.Needs) (path string, behind bool) {
	p, err := Preview(func(p *wiring.Plan) error {
		// `credd run` records neither of these, and the first release no socket.
		if p.Ledger.Socket != "" || len(p.Ledger.Edits) > 0 {
			_ = Wire(p, n, Consent{}) // a file that cannot be parsed is not thereby out of date
		}
		return nil
	})
	if err != nil {
		return "", false
	}
	for _, c := range p.Changes {
		if c.ListsHosts {
			return c.Path, true
		}
	}
	return "", false
}
