package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/broker"
	"credd/internal/credential"
	"credd/internal/daemon"
	"credd/internal/doctor"
	"credd/internal/socket"
	"credd/internal/sshagent"
	"credd/internal/wire"
	"credd/internal/wiring"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run one command with a private daemon, and its clients wired",
		Long: `Run one command with a private daemon, and with git, docker, tofu and ssh wired
to it. Afterwards credd revokes what it logged in for and minted, cleans up, and
exits as the command did. The command does not get the Vault token or the JWT.`,
		Example: `  credd run --auth jwt --role ci --jwt-env VAULT_ID_TOKEN \
    --rule gitlab.example.com=secret/ci/gitlab -- tofu init
  credd run --env TFE_TOKEN=app.terraform.io -- tofu apply`,
		Args: cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	// tofu and docker hide a helper's errors, so they are shown here.
	source, logger := configFlags(cmd), logFlags(cmd, slog.LevelWarn)
	envFlags := cmd.Flags().StringArray("env", nil, "set `NAME=URL` to that URL's password, or NAME=URL#username to its user (repeatable)")
	cmd.RunE = func(_ *cobra.Command, argv []string) error {
		variables, err := parseVariables(*envFlags)
		if err != nil {
			return err
		}
		log, err := logger()
		if err != nil {
			return err
		}
		return runPrivately(daemon.Options{Source: source(), Log: log, Apply: new(sshagent.Server).Apply}, variables, argv)
	}
	return cmd
}

func runPrivately(o daemon.Options, variables []variable, argv []string) error {
	child := newChild(argv) // from here on, no signal skips the clean-up
	dir, err := os.MkdirTemp(os.Getenv("XDG_RUNTIME_DIR"), "credd-")
	if err != nil {
		if dir, err = os.MkdirTemp("", "credd-"); err != nil { // su and cron leave a stale XDG_RUNTIME_DIR
			return err
		}
	}
	defer func() { _ = os.RemoveAll(dir) }()
	o.Socket = socket.Path{File: filepath.Join(dir, socket.Name)}
	d, err := daemon.Start(o)
	if err != nil {
		return err
	}
	defer d.Close()

	wired, err := wirePrivately(d, dir)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	secrets, err := resolveVariables(ctx, d, variables)
	if err != nil {
		return err
	}
	withheld := []string{"VAULT_TOKEN", "BAO_TOKEN", d.Broker.Config().Vault.Auth.JWTEnv}
	inherited := slices.DeleteFunc(child.environ, func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains(withheld, name)
	})
	return child.run(slices.Concat(inherited, wired, secrets))
}

// wirePrivately returns the variables that lead the clients to d.
func wirePrivately(d *daemon.Daemon, dir string) ([]string, error) {
	bin, err := socket.BinDir()
	if err != nil {
		return nil, err
	}
	needs := wiring.NeedsOf(d.Broker.Config())
	private, err := wiring.WirePrivate(dir, bin, needs)
	if err != nil {
		return nil, err
	}
	for _, login := range private.Logins {
		const forever = 100 * 365 * 24 * time.Hour
		req := wire.Request{Client: credential.Docker, Address: wire.ParseAddress(login.Server), Offered: login.Credential}
		if err := d.Broker.Remember(broker.Ask{Request: req, UID: socket.Self().UID}, forever); err != nil {
			warn(fmt.Errorf("one of your docker logins is left out: %w", err))
		}
	}
	warn(slices.Concat(private.Notes, doctor.StoreHelpers(needs))...)
	if needs.WantsTofu() {
		if err := lendTofu(d, needs); err != nil {
			warn(fmt.Errorf("tofu is not wired: %w", err))
		}
	}
	env := append([]string{"CREDD_SOCKET=" + d.Socket.File}, private.Env...)
	if len(d.Broker.Config().SSHKeys) > 0 {
		env = append(env, "SSH_AUTH_SOCK="+d.Socket.Agent().File)
	}
	return env, nil
}

func lendTofu(d *daemon.Daemon, needs wiring.Needs) error {
	home, err := wiring.OpenHome()
	if err != nil {
		return err
	}
	defer home.Close()
	done, err := home.LendTofu(needs)
	if err != nil {
		return err
	}
	d.OnClose(done)
	if len(home.Changes) > 0 {
		warn(errors.New("put tofu's helper in ~/.terraform.d, since no variable can add one; it holds no secret, and `credd setup --undo` removes it"))
	}
	warn(home.Notes...)
	return nil
}
