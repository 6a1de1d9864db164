// Package control is a typed client of the daemon, for the commands of credd. It is
// apart from package helper so that the git helper does not link encoding/json.
package control

import (
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
)

// A Client is the daemon as credd's own commands see it. Get, Explain and
// the logins start a personal daemon if there is none; the rest do not.
type Client struct {
	Socket socket.Path
	ask    helper.Ask
}

// Connect returns a client, which dials anew for each call.
func Connect(path socket.Path) Client { return Client{path, helper.At(path)} }

// TypedAddress reads a URL as git would, before it asks a helper.
func TypedAddress(typed string) wire.Address {
	a := wire.ParseAddress(typed)
	if strings.Contains(typed, "://") { // else it is git@host:path
		_, a.Host = credential.CutUser(a.Host)
	}
	if path, err := url.PathUnescape(a.Path); err == nil {
		a.Path = path
	}
	return a
}

// Get returns the credential for an address. With no client, it asks as the
// first that has a rule.
func (c Client) Get(
	client credential.Client, address wire.Address,
) (_ credential.Credential, found bool, _ error) {
	resp, err := c.ask(wire.Request{Op: wire.Get, Client: client, Address: address})
	return resp.Credential, resp.Found, err
}

// Peek is a Get that mints nothing, and that the daemon does not log or count.
// Where Get would mint, it says so and has no credential.
func (c Client) Peek(
	client credential.Client, address wire.Address,
) (_ credential.Credential, found, mints bool, _ error) {
	resp, err := c.ask(wire.Request{Op: wire.Peek, Client: client, Address: address})
	return resp.Credential, resp.Found, resp.Mints, err
}

// AWSKeys returns the keys of an aws_profile.
func (c Client) AWSKeys(profile string) (credential.Credential, error) {
	resp, err := c.ask(wire.Request{Op: wire.Get, Client: credential.AWS, Name: profile})
	return resp.Credential, err
}

// Status describes the daemon, as far as this process may see it.
func (c Client) Status() (wire.StatusReport, error) {
	return report[wire.StatusReport](c, wire.Request{Op: wire.Status})
}

// Explain says how Get would be answered, without calling Vault.
func (c Client) Explain(client credential.Client, address wire.Address) (wire.Explanation, error) {
	return report[wire.Explanation](c, wire.Request{Op: wire.Explain, Client: client, Address: address})
}

// Log returns the requests that came after the one with this number.
func (c Client) Log(after int64) ([]wire.LogEntry, error) {
	return report[[]wire.LogEntry](c, wire.Request{Op: wire.Log, After: after})
}

// Probe follows a rule as far as it can without minting, and says how far that
// was. The name is the rule's pattern or, for the clients SSH and AWS, the block's.
func (c Client) Probe(client credential.Client, name string) (finding string, _ error) {
	if client == credential.SSH {
		client = "" // as every release takes it
	}
	resp, err := c.ask(wire.Request{Op: wire.Probe, Client: client, Name: name})
	return resp.Report, err
}

// Ping succeeds if the daemon answers.
func (c Client) Ping() error { return c.do(wire.Request{Op: wire.Ping}) }

// CheckLogin succeeds if the daemon's login to a Vault works. Here and below,
// the default Vault has the empty name.
func (c Client) CheckLogin(vault string) error {
	return c.do(wire.Request{Op: wire.CheckLogin, Vault: vault})
}

// GiveToken has the daemon use a token from now on, once Vault has accepted it.
func (c Client) GiveToken(vault string, token credential.Secret) error {
	return c.do(withSecret(wire.GiveToken, vault, token))
}

// BeginLogin starts a login in the browser.
func (c Client) BeginLogin(vault string, nonce credential.Secret) (wire.BrowserStart, error) {
	return report[wire.BrowserStart](c, withSecret(wire.BeginLogin, vault, nonce))
}

// FinishLogin has the daemon trade what the browser brought back for a token,
// which it then uses as if from GiveToken.
func (c Client) FinishLogin(vault string, callback credential.Secret) error {
	return c.do(withSecret(wire.FinishLogin, vault, callback))
}

func withSecret(op wire.Op, vault string, secret credential.Secret) wire.Request {
	return wire.Request{Op: op, Vault: vault, Offered: credential.Credential{Password: secret}}
}

// LendToken returns the token that GiveToken gave the daemon for a Vault of this
// address and namespace, if there is a daemon and it has one. The Vault's name
// chooses among several such.
func (c Client) LendToken(vault, address, namespace string) (credential.Secret, bool) {
	resp, err := c.ask(wire.Request{Op: wire.LendToken, Vault: vault, Name: address, Namespace: namespace})
	return resp.Credential.Password, err == nil && resp.Found
}

// Logout undoes GiveToken, and empties that Vault's cache.
func (c Client) Logout(vault string) (wire.Leftovers, error) {
	return report[wire.Leftovers](c, wire.Request{Op: wire.Logout, Vault: vault})
}

// Reload has the daemon catch up with its config file.
func (c Client) Reload() error { return c.do(wire.Request{Op: wire.Reload}) }

// Flush forgets what is cached and remembered at and below an address, or
// everything for the zero Address.
func (c Client) Flush(address wire.Address) error {
	return c.do(wire.Request{Op: wire.Flush, Address: address})
}

// Stop returns once the daemon has finished, and succeeds if there is none.
func (c Client) Stop() (wire.Leftovers, error) {
	const wait = 5 * time.Second
	left, err := report[wire.Leftovers](c, wire.Request{Op: wire.Stop})
	switch {
	case errors.Is(err, socket.ErrNoDaemon):
		return left, nil
	case err == nil && !c.Socket.AwaitRelease(wait):
		return left, failure.Fault.Failf("the daemon is still running after %v", wait).WithHint("see its log")
	}
	return left, err
}

func (c Client) do(req wire.Request) error {
	_, err := c.ask(req)
	return err
}

// report returns the zero report if the daemon sent none, as an old one does for Stop.
func report[R wire.Report](c Client, req wire.Request) (R, error) {
	var decoded R
	resp, err := c.ask(req)
	if err == nil && resp.Report != "" {
		err = json.Unmarshal([]byte(resp.Report), &decoded)
	}
	return decoded, err
}
