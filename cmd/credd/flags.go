package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"credd/internal/auth"
	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/daemon"
	"credd/internal/socket"
)

// configFlags adds the flags that stand in for a config file. The function
// that it returns gives the source once they are parsed.
func configFlags(flags *pflag.FlagSet) func() config.Source {
	var f config.Flags
	flags.StringVar(&f.Config, "config", "",
		"config `file` (default $CREDD_CONFIG, ~/.config/credd/credd.hcl, /etc/credd/credd.hcl)")
	flags.StringArrayVar(&f.Rules, "rule", nil, "answer `PATTERN=PATH` from Vault (repeatable)")
	flags.StringVar(&f.Auth, "auth", "", "log in with this `method`: "+strings.Join(auth.Names(), ", "))
	flags.StringVar(&f.Role, "role", "", "`name` of the role to log in as")
	flags.StringVar(&f.Mount, "mount", "",
		"`path` of the auth method in Vault (default the method's usual one)")
	flags.StringVar(&f.Audience, "audience", "", "`audience` of the ID token to ask GitHub Actions for")
	flags.StringVar(&f.JWTFile, "jwt-file", "", "`file` that holds the JWT to log in with")
	flags.StringVar(&f.JWTEnv, "jwt-env", "", "`variable` that holds the JWT to log in with")
	flags.StringVar(&f.RoleIDEnv, "role-id-env", "", "`variable` that holds the AppRole's role ID")
	flags.StringVar(&f.SecretIDEnv, "secret-id-env", "", "`variable` that holds the AppRole's secret ID")
	flags.StringSliceVar(&f.AllowUIDs, "allow-uid", nil, "serve this `uid` too, or * for any (repeatable)")
	flags.DurationVar(&f.Remember, "remember", 0, "keep logins for hosts without a rule in memory this long")
	choices(flags, "auth", auth.Names()...)
	return func() config.Source { return locateConfig(f) }
}

func locateConfig(f config.Flags) config.Source { return config.Locate(f, config.NewEnv(os.Environ())) }

const choicesAnnotation = "choices"

// choices lists the values of a flag, for completeChoices.
func choices(flags *pflag.FlagSet, flag string, values ...string) {
	cobra.CheckErr(flags.SetAnnotation(flag, choicesAnnotation, values))
}

// completeChoices has the shell complete the values of a command's flags.
func completeChoices(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if values := flag.Annotations[choicesAnnotation]; values != nil {
			complete := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, complete))
		}
	})
}

// clientFlag adds the --client of a command that asks the daemon about a URL.
func clientFlag(flags *pflag.FlagSet) *credential.Client {
	client := new(credential.Client)
	clientVar(flags, client, "ask as this `client`: git, docker or tofu (default the first with a rule)")
	return client
}

// clientVar adds a --client that sets client.
func clientVar(flags *pflag.FlagSet, client *credential.Client, usage string) {
	flags.Func("client", usage, func(name string) (err error) {
		*client, err = credential.ParseClient(name)
		return err
	})
	choices(flags, "client", "git", "docker", "tofu")
}

// logFlags adds the flags of a daemon's log, which goes to stderr.
func logFlags(flags *pflag.FlagSet, defaultLevel slog.Level) func() (*slog.Logger, error) {
	var level slog.Level
	format := flags.String("log-format", "text", "`format` of the log: text or json")
	flags.TextVar(&level, "log-level", defaultLevel, "least `level` to log: debug, info, warn or error")
	choices(flags, "log-format", "text", "json")
	choices(flags, "log-level", "debug", "info", "warn", "error")
	return func() (*slog.Logger, error) {
		// Libraries log what their callers send, unasked.
		slog.SetDefault(slog.New(slog.DiscardHandler))
		options := &slog.HandlerOptions{Level: level}
		handlers := map[string]func(io.Writer) slog.Handler{
			"text": func(w io.Writer) slog.Handler { return slog.NewTextHandler(w, options) },
			"json": func(w io.Writer) slog.Handler { return slog.NewJSONHandler(w, options) },
		}
		if handlers[*format] == nil {
			return nil, usagef("--log-format must be text or json")
		}
		log, flush := daemon.NewLog(os.Stderr, handlers[*format])
		cobra.OnFinalize(flush)
		return log, nil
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

func daemonOf(cmd *cobra.Command) control.Client { return control.Connect(socketPath(cmd)) }

func typedTarget(client credential.Client, typed string) (credential.Target, error) {
	a := control.TypedAddress(typed)
	return credential.NewTarget(client, a.Scheme, a.Host, a.Path)
}

// jsonFlag adds --json. The function that it returns prints a report as JSON if
// that was given, and otherwise as text.
func jsonFlag[R any](flags *pflag.FlagSet, printText func(R) error) func(R) error {
	asJSON := flags.Bool("json", false, "print JSON")
	return func(report R) error {
		if *asJSON {
			return printJSON(report)
		}
		return printText(report)
	}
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
