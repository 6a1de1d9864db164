package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/credfile/netrc"
	"credd/internal/failure"
)

var getFormats = []string{"password", "username", "json", "dockerconfigjson", "netrc"}

func getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get URL...",
		Short: "Print the credential for a URL",
		Long: `Print the credential for a URL, or exit 1 if there is none. Only the formats
dockerconfigjson and netrc take more than one URL.`,
		Example: `  credd get gitlab.example.com
  curl --netrc-file <(credd get --format netrc gitlab.example.com) https://gitlab.example.com/file
  credd get --format dockerconfigjson registry.example.com docker.io |
    kubectl create secret generic pull --type kubernetes.io/dockerconfigjson \
      --from-file .dockerconfigjson=/dev/stdin`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	client := clientFlag(cmd.Flags())
	format := cmd.Flags().String("format", "password", "what to print: "+strings.Join(getFormats, ", "))
	choices(cmd.Flags(), "format", getFormats...)
	cmd.RunE = func(cmd *cobra.Command, urls []string) error {
		switch {
		case !slices.Contains(getFormats, *format):
			return usagef("--format must be one of %s", strings.Join(getFormats, ", "))
		case *format == "dockerconfigjson":
			return printPullSecret(cmd, cmp.Or(*client, credential.Docker), urls)
		case *format == "netrc":
			return printNetrc(cmd, *client, urls)
		case len(urls) > 1:
			return usagef("--format %s takes one URL", *format)
		}
		c, err := get(cmd, *client, urls[0])
		if err != nil {
			return err
		}
		return printCredential(c, *format)
	}
	return cmd
}

func get(cmd *cobra.Command, client credential.Client, url string) (credential.Credential, error) {
	daemon, address := daemonOf(cmd), control.TypedAddress(url)
	c, found, err := daemon.Get(client, address)
	if err == nil && !found {
		err = daemon.NoCredential(client, address)
	}
	return c, err
}

func printCredential(c credential.Credential, format string) error {
	line := c.Username
	switch format {
	case "json":
		return printJSON(struct {
			Username  string    `json:"username"`
			Password  string    `json:"password"`
			ExpiresAt time.Time `json:"expires_at,omitzero"`
		}{c.Username, c.Password.Reveal(), c.Expires.UTC()})
	case "password":
		line = c.Password.Reveal()
	}
	_, err := fmt.Println(line)
	return err
}

func printPullSecret(cmd *cobra.Command, client credential.Client, urls []string) error {
	var logins []dockerconfig.Entry
	for _, url := range urls {
		c, err := get(cmd, client, url)
		if err != nil {
			return err
		}
		target, err := typedTarget(credential.Docker, url)
		if err != nil {
			return err
		}
		if c.Username == dockerconfig.TokenUser {
			warn(fmt.Errorf("warning: the credential for %s is an identity token, which the kubelet cannot use", target.Host()))
		}
		if !c.Expires.IsZero() {
			warn(fmt.Errorf("warning: the credential for %s ends at %s", target.Host(), c.Expires.Format(time.RFC3339)))
		}
		logins = append(logins, dockerconfig.Entry{Server: dockerconfig.Server(target), Credential: c})
	}
	text, err := dockerconfig.Render(logins)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s\n", text)
	return err
}

// printNetrc prints every login, or none if one of them fails.
func printNetrc(cmd *cobra.Command, client credential.Client, urls []string) error {
	var lines netrc.Lines
	for _, url := range urls {
		machine, line, err := netrcLine(cmd, client, url)
		if err == nil {
			err = lines.Add(machine, line)
		}
		if err != nil {
			return err
		}
	}
	_, err := fmt.Print(lines.Text().Reveal())
	return err
}

func netrcLine(cmd *cobra.Command, client credential.Client, url string) (string, credential.Secret, error) {
	c, err := get(cmd, client, url)
	if err != nil {
		return "", credential.Secret{}, err
	}
	target, err := typedTarget(credential.Git, url)
	if err != nil {
		return "", credential.Secret{}, err
	}
	machine := strings.Trim(target.Name, "[]")
	line, err := netrc.Format(machine, c)
	if err != nil {
		return "", credential.Secret{}, failure.Fault.Failf("%s: %v", target.Host(), err).
			WithHint("correct the secret or the rule's `username`, or use another --format")
	}
	return machine, line, nil
}
