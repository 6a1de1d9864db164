package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
)

// configFlags adds the flags that stand in for a config file. The function
// that it returns gives the source once they are parsed.
func configFlags(cmd *cobra.Command) func() config.Source {
	var f config.Flags
	flags := cmd.Flags()
	flags.StringVar(&f.Config, "config", "", "config `file` (default $CREDD_CONFIG, ~/.config/credd/credd.hcl, /etc/credd/credd.hcl)")
	flags.StringArrayVar(&f.Rules, "rule", nil, "answer `PATTERN=PATH` from Vault (repeatable)")
	flags.StringVar(&f.Auth, "auth", "", "log in with this `method`: token, kubernetes, jwt, approle or cert")
	flags.StringVar(&f.Role, "role", "", "`name` of the role to log in as")
	flags.StringVar(&f.JWTFile, "jwt-file", "", "`file` that holds the JWT to log in with")
	flags.StringVar(&f.JWTEnv, "jwt-env", "", "`variable` that holds the JWT to log in with")
	flags.StringSliceVar(&f.AllowUIDs, "allow-uid", nil, "serve this `uid` too, or * for any (repeatable)")
	flags.DurationVar(&f.Remember, "remember", 0, "keep logins for hosts without a rule in memory this long")
	choices(cmd, "auth", "token", "kubernetes", "jwt", "approle", "cert")
	return func() config.Source { return config.Locate(f, config.NewEnv(os.Environ())) }
}

// load returns the config, having printed its warnings.
func load(source config.Source) (*config.Config, error) {
	c, err := source.Load()
	if err != nil {
		return nil, err
	}
	for _, warning := range c.Warnings {
		warn(errors.New("warning: " + warning))
	}
	return c, nil
}

// choices completes a flag's value in the shell.
func choices(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// clientFlag adds --client.
func clientFlag(cmd *cobra.Command) *credential.Client {
	var client credential.Client
	cmd.Flags().Func("client", "ask as this `client`: git, docker or tofu (default the first with a rule)", func(name string) (err error) {
		client, err = credential.ParseClient(name)
		return err
	})
	choices(cmd, "client", "git", "docker", "tofu")
	return &client
}

// logFlags adds the flags of a daemon's log, which goes to stderr.
func logFlags(cmd *cobra.Command, defaultLevel slog.Level) func() (*slog.Logger, error) {
	var level slog.Level
	format := cmd.Flags().String("log-format", "text", "`format` of the log: text or json")
	cmd.Flags().TextVar(&level, "log-level", defaultLevel, "least `level` to log: debug, info, warn or error")
	choices(cmd, "log-format", "text", "json")
	choices(cmd, "log-level", "debug", "info", "warn", "error")
	return func() (*slog.Logger, error) {
		// Libraries log what their callers send, unasked.
		slog.SetDefault(slog.New(slog.DiscardHandler))
		switch options := (&slog.HandlerOptions{Level: level}); *format {
		case "text":
			return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
		case "json":
			return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
		}
		return nil, usagef("--log-format must be text or json")
	}
}

// namedSocket returns the socket that --socket or CREDD_SOCKET names, if any.
func namedSocket(cmd *cobra.Command) (socket.Path, bool) {
	file := cmp.Or(cmd.Flag("socket").Value.String(), os.Getenv("CREDD_SOCKET"))
	abs, err := filepath.Abs(file)
	return socket.Path{File: abs}, file != "" && err == nil
}

func socketPath(cmd *cobra.Command) socket.Path {
	if path, ok := namedSocket(cmd); ok {
		return path
	}
	return socket.Locate()
}

// typedAddress reads a URL as git would, before it asks a helper.
func typedAddress(typed string) wire.Address {
	a := wire.ParseAddress(typed)
	if strings.Contains(typed, "://") { // else it is git@host:path
		a.Host = a.Host[strings.LastIndexByte(a.Host, '@')+1:]
	}
	if path, err := url.PathUnescape(a.Path); err == nil {
		a.Path = path
	}
	return a
}

func typedTarget(client credential.Client, typed string) (credential.Target, error) {
	a := typedAddress(typed)
	return credential.NewTarget(client, a.Scheme, a.Host, a.Path)
}

func ask(cmd *cobra.Command, req wire.Request) (wire.Response, error) {
	return helper.At(socketPath(cmd))(req)
}

// askFor returns the report that answers req.
func askFor[R wire.StatusReport | wire.Explanation](cmd *cobra.Command, req wire.Request) (report R, err error) {
	resp, err := ask(cmd, req)
	if err == nil {
		err = json.Unmarshal([]byte(resp.Report), &report)
	}
	return report, err
}

func printJSON[T any](value T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}

// count returns "1 rule" or "2 rules".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
