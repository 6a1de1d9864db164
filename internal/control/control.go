// Package control is the protocol between credd's own commands and the daemon, and
// its client. It is apart from package helper so that the git helper does not
// link encoding/json.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"credd/internal/credential"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
)

// A Client is the daemon as credd's own commands see it. Start, Get, Explain,
// FreshStatus and the logins start a personal daemon if there is none; the rest do not.
type Client struct{ Socket socket.Path }

// Connect returns a client, which dials anew for each call.
func Connect(path socket.Path) Client { return Client{path} }

// TypedAddress reads a URL as git would, before it asks a helper.
func TypedAddress(typed string) credential.Address {
	a := credential.ParseAddress(typed)
	if strings.Contains(typed, "://") { // else it is git@host:path
		_, a.Host = credential.CutUser(a.Host)
	}
	if path, err := url.PathUnescape(a.Path); err == nil {
		a.Path = path
	}
	return a
}

// Start reaches the daemon as a helper would: it starts a personal one, and
// gives any other time to come up.
func (c Client) Start() error {
	conn, err := c.Socket.Reach()
	if err != nil {
		return err
	}
	return conn.Close()
}

// Get returns the credential for an address. With no client, it asks as the
// first that has a rule.
func (c Client) Get(
	client credential.Client, address credential.Address,
) (_ credential.Credential, found bool, _ error) {
	resp, err := helper.At(c.Socket)(wire.Request{Op: wire.Get, Client: client, Address: address})
	return resp.Credential, resp.Found, err
}

// AWSKeys returns the keys of an aws_profile.
func (c Client) AWSKeys(profile string) (credential.Credential, error) {
	resp, err := helper.At(c.Socket)(wire.Request{Op: wire.Get, Client: credential.AWS, Name: profile})
	return resp.Credential, err
}

// Peek is a Get that mints nothing, and whose failures the daemon does not keep.
// Where Get would mint, it says so and has no credential.
func (c Client) Peek(
	client credential.Client, address credential.Address,
) (_ credential.Credential, found, mints bool, _ error) {
	reply, login, err := Peek.exchange(c, AddressRequest{client, address}, credential.Secret{})
	return login, reply.Found, reply.Mints, err
}

// Status describes the daemon, as far as this process may see it.
func (c Client) Status() (wire.StatusReport, error) { return Status.ask(c, None{}) }

// FreshStatus is Status, after Start and Reload.
func (c Client) FreshStatus() (wire.StatusReport, error) {
	if err := c.Start(); err != nil {
		return wire.StatusReport{}, err
	}
	if err := c.Reload(); err != nil {
		return wire.StatusReport{}, err
	}
	return c.Status()
}

// Explain says how Get would be answered, without calling Vault.
func (c Client) Explain(client credential.Client, address credential.Address) (wire.Explanation, error) {
	if err := c.Start(); err != nil {
		return wire.Explanation{}, err
	}
	return Explain.ask(c, AddressRequest{client, address})
}

// Log returns the requests that came after the one with this number.
func (c Client) Log(after int64) ([]wire.LogEntry, error) { return Log.ask(c, LogRequest{after}) }

// Probe follows a rule as far as it can without minting, and says how far that
// was. The name is the rule's pattern or, for the clients SSH and AWS, the block's.
func (c Client) Probe(client credential.Client, name string) (finding string, _ error) {
	return Probe.ask(c, ProbeRequest{client, name})
}

// Ping succeeds if the daemon answers.
func (c Client) Ping() error { return Ping.do(c, None{}) }

// Reload has the daemon catch up with its config file.
func (c Client) Reload() error { return Reload.do(c, None{}) }

// Flush forgets what is cached and remembered at and below an address, or
// everything for the zero Address.
func (c Client) Flush(address credential.Address) error { return Flush.do(c, address) }

// CheckLogin succeeds if the daemon's login to a Vault works. Here and below,
// the default Vault has the empty name.
func (c Client) CheckLogin(vault string) error { return CheckLogin.do(c, VaultRequest{vault}) }

// CheckLogins is CheckLogin for each Vault that the daemon's config uses.
func (c Client) CheckLogins() error {
	if err := c.CheckLogin(""); err != nil {
		return err
	}
	status, err := c.Status()
	for _, v := range status.Vaults {
		if v.Unused {
			continue
		}
		if err := c.CheckLogin(v.Name); err != nil {
			return fmt.Errorf("vault %q: %w", v.Name, err)
		}
	}
	return err
}

// GiveToken has the daemon use a token from now on, once Vault has accepted it.
func (c Client) GiveToken(vault string, token credential.Secret) error {
	if err := c.startForLogin(); err != nil {
		return err
	}
	_, _, err := GiveToken.exchange(c, VaultRequest{vault}, token)
	return err
}

// BeginLogin starts a login in the browser, which the nonce ties to this command.
func (c Client) BeginLogin(vault string, nonce credential.Secret) (wire.BrowserStart, error) {
	if err := c.startForLogin(); err != nil {
		return wire.BrowserStart{}, err
	}
	start, _, err := BeginLogin.exchange(c, VaultRequest{vault}, nonce)
	return start, err
}

// startForLogin is Start, but it replaces a personal daemon that can take no login,
// as one from before an upgrade. Until a login is needed, that one keeps its own.
func (c Client) startForLogin() error {
	err := c.CheckOwner()
	if err == nil {
		return nil
	}
	if errors.Is(err, socket.ErrNoOwnersSocket) && c.Socket.CanStart() {
		if err := c.Socket.Terminate(); err != nil && !errors.Is(err, socket.ErrNoDaemon) {
			return err
		}
	}
	return c.Start()
}

// FinishLogin has the daemon trade what the browser brought back for a token,
// which it then uses as if from GiveToken.
func (c Client) FinishLogin(vault string, callback credential.Secret) error {
	_, _, err := FinishLogin.exchange(c, VaultRequest{vault}, callback)
	return err
}

// LendToken returns the token that GiveToken gave the daemon for a Vault of this
// address and namespace, if there is a daemon and it has one. The Vault's name
// chooses among several such.
func (c Client) LendToken(vault, address, namespace string) (credential.Secret, bool) {
	_, lent, _ := LendToken.exchange(c, LendRequest{vault, address, namespace}, credential.Secret{})
	return lent.Password, lent.Password.IsSet()
}

// Set has the daemon write a login to Vault, with its own token.
func (c Client) Set(request SetRequest, password credential.Secret) (wire.SetReport, error) {
	report, _, err := Set.exchange(c, request, password)
	return report, err
}

// CheckOwner fails unless this process could make the calls of the owner's socket.
func (c Client) CheckOwner() error {
	conn, err := c.Socket.DialAsOwner()
	if err != nil {
		return err
	}
	return conn.Close()
}

// Logout undoes GiveToken, and empties that Vault's cache.
func (c Client) Logout(vault string) (wire.Leftovers, error) {
	return Logout.ask(c, VaultRequest{vault})
}

// Stop returns once the daemon has finished, and succeeds if there is none.
func (c Client) Stop() (wire.Leftovers, error) {
	left, err := Stop.ask(c, None{})
	switch {
	case errors.Is(err, socket.ErrNoDaemon):
		return left, nil
	case errors.Is(err, socket.ErrNoOwnersSocket):
		return left, c.Socket.Terminate()
	case err != nil:
		return left, err
	}
	return left, c.Socket.AwaitRelease()
}

func (call Call[Request, Reply]) do(c Client, request Request) error {
	_, err := call.ask(c, request)
	return err
}

func (call Call[Request, Reply]) ask(c Client, request Request) (Reply, error) {
	reply, _, err := call.exchange(c, request, credential.Secret{})
	return reply, err
}

// exchange makes a call that has a secret beside its request, or beside its reply.
func (call Call[Request, Reply]) exchange(
	c Client, request Request, sent credential.Secret,
) (reply Reply, secret credential.Credential, _ error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, secret, err
	}
	dial := c.Socket.Dial
	if call.Access == OwnersSocket {
		dial = c.Socket.DialAsOwner
	}
	conn, err := dial()
	if err != nil {
		return reply, secret, err
	}
	defer conn.Close()
	if call.Name == Stop.Name {
		conn.WaitFor(socket.StopTime)
	}
	resp, err := helper.Exchange(conn, wire.Request{
		Op: wire.Control, Call: call.Name, Body: string(body), Offered: credential.Credential{Password: sent}, Program: "credd",
	})
	switch {
	case err == nil:
		err = json.Unmarshal([]byte(resp.Body), &reply)
	case strings.HasSuffix(err.Error(), unknownRequest):
		err = ErrOtherRelease
	}
	return reply, resp.Credential, err
}
