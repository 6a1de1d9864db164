package main

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"credd/internal/daemon"
	"credd/internal/failure"
	"credd/internal/setup"
	"credd/internal/socket"
	"credd/internal/sshagent"
	"credd/internal/tool/wiring"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon in the foreground",
		Long: `Run the daemon in the foreground. It starts and stays up without Vault, and
reloads when the config file changes or on SIGHUP. A bad config leaves the last
good one in force.`,
		Example: `  credd serve --rule gitlab.example.com=secret/ci/gitlab
  credd serve --install /credd --auth kubernetes --role ci --allow-uid 2000`,
		Args: cobra.NoArgs,
	}
	source, logger := configFlags(cmd.Flags()), logFlags(cmd.Flags(), slog.LevelInfo)
	install := cmd.Flags().String("install", "",
		"as a sidecar: put the helpers, their config and the socket in this shared `folder`")
	writable := cmd.Flags().String("writable", "",
		"with --install, keep what clients write in this `folder`, whose docker/ they mount")
	gitScope := cmd.Flags().String("git-scope", string(setup.WholeHost),
		"with --install, the `scope` that a git rule with a path takes from other helpers: host or path")
	choices(cmd.Flags(), "git-scope", string(setup.WholeHost), string(setup.PathOnly))
	metrics := cmd.Flags().String("metrics", "",
		"serve Prometheus metrics at this `address`, such as 127.0.0.1:9464")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scope := setup.GitScope(*gitScope)
		switch {
		case scope != setup.WholeHost && scope != setup.PathOnly:
			return usagef("--git-scope must be host or path")
		case cmd.Flags().Changed("git-scope") && *install == "":
			return usagef("--git-scope needs --install")
		case *writable != "" && *install == "":
			return usagef("--writable needs --install")
		}
		log, err := logger()
		if err != nil {
			return err
		}
		o := daemon.Options{
			Source: source(), Socket: socketPath(cmd), Log: log,
			MetricsAddr: *metrics, Apply: new(sshagent.Server).Apply,
		}
		if *install != "" {
			_, named := namedSocket(cmd)
			where := setup.SidecarOptions{Dir: *install, Writable: *writable, GitScope: scope}
			if err := asSidecar(&o, where, named); err != nil {
				return err
			}
		}
		return serve(o)
	}
	return cmd
}

// asSidecar has the daemon keep an install's files in step with its config.
func asSidecar(o *daemon.Options, where setup.SidecarOptions, keepSocket bool) error {
	bin, err := socket.BinDir()
	if err != nil {
		return err
	}
	sidecar, err := setup.OpenSidecar(where, bin)
	if err != nil {
		return err
	}
	if !keepSocket {
		o.Socket = sidecar.Socket()
	}
	applyRest := o.Apply
	o.Apply = func(d *daemon.Daemon) error {
		d.Broker.KeepLogins()
		notes, err := sidecar.Wire(wiring.NeedsOf(d.Broker.Config()))
		for _, note := range notes {
			d.Log.Warn(note.Error(), "hint", failure.From(note).Hint)
		}
		return errors.Join(err, applyRest(d))
	}
	return nil
}

func serve(o daemon.Options) error {
	stop, reload := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	signal.Notify(reload, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed log is no reason to stop

	// The kernel can be told to dump even a process that is not dumpable. This is
	// here and not in the daemon because the command of `credd run` would inherit it.
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return err
	}
	d, err := daemon.Start(o)
	if err != nil {
		return err
	}
	defer d.Close()
	defer o.Log.Info("stopping")
	d.Watch()
	for {
		select {
		case <-reload:
			d.Reload()
		case <-stop:
			return nil
		case <-d.Stopping():
			return nil
		}
	}
}
