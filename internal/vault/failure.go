package vault

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"credd/internal/failure"
	"credd/internal/failure/network"
)

// ErrTokenChanged is returned once the token is no longer the one that the
// Client began with. What was read under the old one should be dropped.
var ErrTokenChanged = errors.New("the Vault token has changed")

// ErrClosed is the answer of a Client that is closing to a mint or a login.
var ErrClosed = errors.New("the daemon is stopping, or its Vault settings changed")

var errNoAddress = failure.Denial.Failf("no Vault address is set").
	WithHint("set address in the config's vault block, or VAULT_ADDR unless the daemon starts by itself")

// errNeedsApproval is for a reply that is wrapped although credd did not ask for that.
var errNeedsApproval = failure.Denial.Failf("Vault holds the secret back until a control group gives its approval").
	WithHint("credd cannot wait for an approval; use a path or a policy that needs none")

// explain turns a refusal of doing something at an API path into a failure.
func explain(err error, doing, path string) error {
	r, refused := errors.AsType[*Refusal](err)
	switch {
	case !refused:
		return err
	case r.failure != nil:
		return r.failure
	case r.Status == http.StatusForbidden:
		return failure.Denial.Failf("Vault denied %s %s", doing, path).
			WithHint("ask Vault's administrator for access; `credd policy` prints the policy that this config needs")
	case r.Status == http.StatusNotFound:
		return failure.Absent.Failf("Vault has nothing at %s", path).
			WithHint("put the secret there, or correct the rule's path")
	}
	return failure.Denial.Failf("Vault refused %s %s (%v)", doing, path, r).
		WithHint("make the same call with the vault command to see its whole reason")
}

func atLogin(err error) error {
	f := failure.From(err)
	f.Login = true
	return f
}

func (a *API) notVault() error {
	return failure.Outage.Failf("the reply from %s is not Vault's", a.address).
		WithHint("check the address and its scheme, and any proxy on the way")
}

// A lostReply is the failure of a call that Vault may have carried out.
type lostReply struct{ error }

func (e lostReply) Unwrap() error { return e.error }

// noReply describes the error of a call that was begun.
func (a *API) noReply(err error) error {
	opErr, _ := errors.AsType[*net.OpError](err)
	neverSent := opErr != nil && opErr.Op == "dial" || network.CauseOf(err) == network.NoProxy ||
		errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(*failure.Error))
	if neverSent {
		return a.unreachable(err)
	}
	return lostReply{a.unreachable(err)}
}

// redirected does not say where to, since that is text of the reply.
func (a *API) redirected(status int) error {
	return failure.Outage.Failf("the reply from %s is a redirect (status %d) that credd does not follow", a.address, status).
		WithHint("it follows a standby's one 307, and never to plain http; " +
			"a gateway that wants headers gets them from `headers` in the vault block, or from the VAULT_HEADERS " +
			"that the daemon started with; after a change of that, run `credd stop`")
}

// networkHints are the next steps for the causes that have one of their own.
var networkHints = map[network.Cause]string{
	network.NoProxy: "check `proxy` in the vault block; the daemon keeps the VAULT_PROXY_ADDR, HTTPS_PROXY or HTTP_PROXY " +
		"that it started with, so if that has changed, restart it (`credd stop`)",
	network.OtherName:      "correct the address, or set tls_server_name beside ca_cert",
	network.BadCertificate: "check the certificate, ca_cert and this machine's clock",
	// A daemon that a helper starts sees no VAULT_CACERT, and reads the system's CAs once.
	network.UnknownAuthority: "set ca_cert in the config's vault block to the file of Vault's CA (with no config, " +
		"VAULT_CACERT); if you install that CA on this machine instead, then run `credd stop`",
	network.RefusedHandshake: "check client_cert and client_key beside ca_cert",
}

// unreachable describes a call that got no whole reply.
func (a *API) unreachable(err error) error {
	if f, ok := errors.AsType[*failure.Error](err); ok {
		return f
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return failure.Fault.Failf("the secret is larger than the limit of 1 MiB").
			WithHint("keep the credential in a secret of its own")
	}
	cause := network.CauseOf(err)
	if cause == network.Unknown {
		return a.notVault()
	}
	hint := cmp.Or(networkHints[cause], "check the address and the network; credd tries again at the next request")
	if proxy := a.proxyURL(); cause == network.NoProxy && proxy != nil {
		cause = network.Cause("the proxy " + proxy.Host + " does not answer") // the rest may hold a password
	}
	return failure.Outage.Failf("cannot reach Vault at %s: %s", a.address, cause).WithHint("%s", hint)
}
