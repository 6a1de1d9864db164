// Package run runs one command with a private daemon, and with the tools wired
// to that daemon through the command's environment.
package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/daemon"
	"credd/internal/helper/docker"
	"credd/internal/setup"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
	"credd/internal/wire"
)

// Options say what to run, and with what.
type Options struct {
	Argv      []string
	Daemon    daemon.Options // its Socket, Private and Lender are set here
	Outer     socket.Path    // of the daemon that `credd get` would ask
	Variables Variables
	// Warn prints what does not stop the command.
	Warn func(...error)
}

// Command runs the command, and returns the exit code that a shell would give it.
// By then the daemon has revoked what it logged in for and minted.
func Command(o Options) (exitCode int, err error) {
	child := newChild(o.Argv, o.Warn) // from here on, no signal skips the clean-up
	inherited := os.Environ()         // before the daemon's libraries change it
	if o.needsOnlyOuter() {
		return o.start(child, inherited, nil, new(wiring.Command))
	}
	dir, lock, err := privateDir()
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	wired := &wiring.Command{Dir: dir, ChangeHome: setup.Apply}
	defer cleanUp(wired, o.Warn)
	o.Daemon.Socket = socket.Path{File: filepath.Join(dir, socket.Name)}
	o.Daemon.Private, o.Daemon.Lender = true, o.Outer
	d, err := daemon.Start(o.Daemon)
	if err != nil {
		return 0, err
	}
	defer d.Close()

	if err := wireTools(wired, d); err != nil {
		return 0, err
	}
	o.Warn(wired.Notes...)
	return o.start(child, inherited, d, wired)
}

// needsOnlyOuter reports whether there is no config for a private daemon, and another
// has the logins that are asked for: a sidecar, or one behind a forwarded socket.
func (o Options) needsOnlyOuter() bool {
	source := o.Daemon.Source
	if len(o.Variables.FromURLs)+len(o.Variables.Netrc) == 0 || source.File != "" || source.Flags.Auth != "" {
		return false
	}
	if _, err := source.Read(); !errors.Is(err, config.ErrNone) {
		return false
	}
	return !o.Outer.Personal || control.Connect(o.Outer).Ping() == nil
}

// start runs the command with its variables. Without a private daemon, its clients
// stay wired as they are.
func (o Options) start(
	child *child, inherited []string, private *daemon.Daemon, wired *wiring.Command,
) (exitCode int, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r := &resolver{
		private: private, outer: control.Connect(o.Outer), warn: o.Warn,
		logins: map[credential.Address]login{}, secrets: map[string]credential.Fields{}, stopHolder: func() {},
	}
	if err := r.resolve(ctx, o.Variables); err != nil {
		return 0, err
	}
	defer r.stopHolder()
	var vaults []config.Vault
	if private != nil {
		vaults = private.Broker.Config().Vaults()
	}
	takeBack, err := keepOffDisk(r.env, private, wired)
	if err != nil {
		return 0, err
	}
	inherited = slices.DeleteFunc(o.Variables.withhold(inherited, vaults), wired.Withholds)
	exitCode, err = child.run(slices.Concat(inherited, wired.Env, r.env))
	if err := takeBack(); err != nil {
		o.Warn(err)
	}
	if exitCode != 0 && private != nil {
		status, _ := control.Connect(private.Socket).Status() // without one there is nothing to add
		o.Warn(possibleCauses(status)...)
	}
	return exitCode, err
}

// keepOffDisk sees to it that a login which the command makes with the value of one of
// these variables ends with the run. Call takeBack once the command has ended.
func keepOffDisk(variables []string, private *daemon.Daemon, c *wiring.Command) (takeBack func() error, _ error) {
	takeBack = func() error { return nil }
	if len(variables) == 0 {
		return takeBack, nil
	}
	var given credential.Secrets
	for _, variable := range variables {
		_, value, _ := strings.Cut(variable, "=")
		given = append(given, credential.NewSecret(value))
	}
	// The command has a docker folder of its own only if a rule calls for one.
	if private == nil || !wiring.NeedsOf(private.Broker.Config()).Wants(credential.Docker) {
		takeBack = docker.NoteLogins(os.Getenv("HOME"), given)
	}
	if private == nil {
		return takeBack, nil
	}
	private.Broker.KeepOffDisk(given)
	return takeBack, c.NoteGiven(given)
}

// wireTools fills c with what leads the command's clients to d.
func wireTools(c *wiring.Command, d *daemon.Daemon) (err error) {
	c.Bin, err = socket.BinDir()
	if err != nil {
		return err
	}
	// These are links, so that nothing else in that folder moves ahead on PATH.
	links := filepath.Join(c.Dir, "bin")
	if err := userfile.LinkAll(c.Bin, links, wiring.Programs); err != nil {
		return err
	}
	c.Setenv("PATH", strings.TrimSuffix(links+":"+os.Getenv("PATH"), ":"))
	c.Setenv("CREDD_SOCKET", d.Socket.File)
	loaded := d.Broker.Config()
	if len(loaded.SSHKeys) > 0 {
		c.Setenv("SSH_AUTH_SOCK", d.Socket.Agent().File)
	}
	needs := wiring.NeedsOf(loaded)
	for _, program := range tool.All {
		if err := program.WireCommand(c, needs); err != nil {
			return err
		}
	}
	for _, login := range c.Logins {
		if err := serveFromMemory(d, login); err != nil {
			c.Notes = append(c.Notes, fmt.Errorf("one of your %s logins is left out: %w", login.Client, err))
		}
	}
	return nil
}

func serveFromMemory(d *daemon.Daemon, l wiring.Login) error {
	req := wire.Request{Client: l.Client, Address: credential.ParseAddress(l.Server), Offered: l.Credential}
	return d.Broker.Remember(broker.Ask{Request: req, UID: socket.Self().UID})
}
