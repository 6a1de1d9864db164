// Package docker speaks docker's credential helper protocol.
package docker

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/docker/docker-credential-helpers/credentials"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/wire"
)

const usage = `Usage: docker-credential-vault get|store|erase|list|version

Gives docker, crane, skopeo and helm their credentials from credd. They run it;
"credd setup" tells them to.

Example:
  echo registry.example.com | docker-credential-vault get
`

// Main runs the helper, and returns its exit code.
func Main(args []string, stdio helper.Stdio, ask helper.Ask) int {
	if len(args) != 1 || args[0] != "get" && args[0] != "store" && args[0] != "erase" && args[0] != "list" {
		return stdio.Usage("docker-credential-vault", usage, args)
	}
	err := serve(args[0], stdio, keychain{ask, stdio})
	if err == nil {
		return 0
	}
	if credentials.IsErrCredentialsNotFound(err) {
		fmt.Fprintln(stdio.Out, err) // clients compare this text
		return 1
	}
	// Some clients quote stdout, and the rest only pass stderr through.
	fmt.Fprintln(stdio.Out, failure.Describe(err))
	return stdio.Fail(err)
}

func serve(action string, stdio helper.Stdio, k keychain) error {
	if action == "list" {
		return credentials.List(k, stdio.Out)
	}
	input, err := io.ReadAll(helper.Limit(stdio.In))
	switch {
	case err != nil:
		return err
	case action == "store":
		// Not credentials.Store: it stops at 64 KiB, and its errors quote the input.
		var c credentials.Credentials
		if json.Unmarshal(input, &c) != nil || c.ServerURL == "" || c.Username == "" {
			return errors.New("the input is not a JSON object with ServerURL, Username and Secret")
		}
		return k.Add(&c)
	case len(input) >= bufio.MaxScanTokenSize, bytes.ContainsRune(bytes.TrimSpace(input), '\n'):
		// The library would join the lines into some other host's name.
		return errors.New("the input is not one server name")
	}
	return credentials.HandleCommand(k, action, bytes.NewReader(input), stdio.Out)
}

// A keychain is the daemon as a credentials.Helper. What the daemon does not serve
// goes to the user's OwnStore.
type keychain struct {
	ask   helper.Ask
	stdio helper.Stdio
}

func request(op wire.Op, server string) wire.Request {
	return wire.Request{Op: op, Client: credential.Docker, Address: credential.ParseAddress(server)}
}

// Get shows a failure and answers "not found", since crane and podman would stop at
// an error even for a public image.
func (k keychain) Get(server string) (username, secret string, err error) {
	resp, err := k.ask(request(wire.Get, server))
	username, secret = resp.Credential.Username, resp.Credential.Password.Reveal()
	if err == nil && !resp.Found {
		var own credentials.Helper
		if own, err = ownStore(server); err == nil {
			username, secret, err = own.Get(server)
		}
	}
	if err != nil {
		k.show(err)
		return "", "", credentials.NewErrCredentialsNotFound()
	}
	return username, secret, nil
}

// show prints an error, unless it only means that there is no login.
func (k keychain) show(err error) {
	if err != nil && !credentials.IsErrCredentialsNotFound(err) && !errors.Is(err, errNoOwnStore) {
		k.stdio.Fail(err)
	}
}

func (k keychain) Add(c *credentials.Credentials) error {
	req := request(wire.Store, c.ServerURL)
	req.Offered = credential.Credential{Username: c.Username, Password: credential.NewSecret(c.Secret)}
	resp, err := k.ask(req)
	if err != nil || !resp.Declined {
		return err
	}
	own, err := ownStore(c.ServerURL)
	if err != nil {
		return err
	}
	return own.Add(c)
}

func (k keychain) Delete(server string) error {
	_, err := k.ask(request(wire.Erase, server))
	if own, noStore := ownStore(server); noStore == nil {
		err = errors.Join(err, own.Delete(server))
	}
	return err
}

// List gives what it can, since a build that needs no login asks too.
func (k keychain) List() (map[string]string, error) {
	logins := map[string]string{}
	own, err := ownStore("")
	if err == nil {
		var owned map[string]string
		owned, err = own.List()
		maps.Copy(logins, owned)
	}
	k.show(err)
	resp, err := k.ask(wire.Request{Op: wire.List, Client: credential.Docker})
	k.show(err)
	for _, l := range resp.Logins {
		logins[l.Server] = l.Username
	}
	return logins, nil
}
