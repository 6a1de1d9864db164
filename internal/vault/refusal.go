package vault

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
)

const (
	reasonDeadToken = "invalid token"
	reasonSealed    = "Vault is sealed"
	reasonCAS       = "check-and-set parameter did not match"

	saysUpgrading   = "upgrading from non-versioned to versioned data"
	saysVersioned   = "invalid path for a versioned K/V"
	saysNoNamespace = "namespace not found"
)

// Of Vault's error text, only these phrases are ever repeated.
var knownReasons = []string{
	reasonDeadToken, reasonSealed, reasonCAS,
	"invalid role or secret ID", "invalid role ID", "invalid role name", "could not be found", "missing role",
	"invalid audience", "invalid issuer", "invalid subject", "token is expired", "error verifying token signature",
	"token not yet valid", "token issued in the future",
	"error validating claims", "service account name not authorized", "namespace not authorized",
	"invalid certificate or no client certificate supplied", "client certificate must be supplied",
	"no chain matching all constraints", "wrapping token is not valid", "no entity associated",
	"not a valid value for valid_principals", "empty valid principals", "unknown role",
	"unsupported operation", "unsupported path", "rate limit quota exceeded", "permission denied",
}

// What a plugin says when the service behind it does not answer. It may use any
// status for that.
var saysUnreachable = []string{
	"error making request", "send request failed", "request send failed", "received error code 5",
	"dial tcp", "proxyconnect", "i/o timeout", "context deadline exceeded",
	"fetching keys", `get "http`, `post "http`, "googleapi: error 5",
}

var errUpgraded = failure.Outage.Failf("Vault is upgrading a KV mount to version 2").WithHint("try again")

// A Refusal is a reply from Vault that is not a success. Where its meaning does
// not depend on the call, as in an outage, it wraps that failure.
type Refusal struct {
	Status int
	Reason string // one of a fixed list of phrases, or empty

	text    credential.Secret // of the errors and warnings, in lower case
	reply   *Response
	failure *failure.Error
}

func isOutage(status int) bool {
	return status >= 500 || status == http.StatusRequestTimeout ||
		status == http.StatusPreconditionFailed || status == http.StatusTooManyRequests
}

func (a *API) newRefusal(status int, reply *Response) *Refusal {
	text := strings.ToLower(strings.Join(slices.Concat(reply.raw.Errors, reply.raw.Warnings), "\n"))
	r := &Refusal{Status: status, text: credential.NewSecret(text), reply: reply}
	if i := slices.IndexFunc(knownReasons, func(reason string) bool { return r.Mentions(reason) }); i >= 0 {
		r.Reason = knownReasons[i]
	}
	switch {
	case r.Reason == reasonSealed && isOutage(status):
		r.failure = failure.Outage.Failf("Vault at %s is sealed", a.address).
			WithHint("unseal it; credd needs no restart")
	case r.Mentions(saysUnreachable...):
		r.failure = failure.Outage.Failf("Vault at %s cannot reach a service that it needs for this (%v)", a.address, r).
			WithHint("see Vault's log; credd tries again at the next request")
	case isOutage(status):
		r.failure = failure.Outage.Failf("Vault at %s is failing (%v)", a.address, r).
			WithHint("see Vault's log; credd tries again at the next request")
	case r.Mentions(saysUpgrading, saysVersioned):
		r.failure = errUpgraded
	case r.Mentions(saysNoNamespace):
		r.failure = failure.Denial.Failf("Vault at %s has no namespace %q", a.address, a.namespace).
			WithHint("correct namespace in the vault block, or VAULT_NAMESPACE")
	}
	return r
}

// Mentions reports whether Vault's text has one of the phrases, in any letter
// case. The text itself is never given out.
func (r *Refusal) Mentions(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		return strings.Contains(r.text.Reveal(), strings.ToLower(phrase))
	})
}

// Brief returns the status and the reason.
func (r *Refusal) Brief() string {
	if r.Reason == "" {
		return fmt.Sprintf("status %d", r.Status)
	}
	return fmt.Sprintf("status %d, %s", r.Status, r.Reason)
}

func (r *Refusal) Error() string {
	if r.failure != nil {
		return r.failure.Message
	}
	return r.Brief()
}

func (r *Refusal) Unwrap() error {
	if r.failure == nil {
		return nil
	}
	return r.failure
}

// Kind says what the refusal means for a cached value.
func (r *Refusal) Kind() failure.Kind {
	switch {
	case r.failure != nil:
		return r.failure.Kind
	case r.Status == http.StatusNotFound:
		return failure.Absent
	}
	return failure.Denial
}

// tooEarly reports whether Vault did nothing, and will soon be able to: a
// replica has not yet seen the login, or a mount is being upgraded.
func (r *Refusal) tooEarly() bool {
	return r.Status == http.StatusPreconditionFailed || r.Mentions(saysUpgrading)
}

// refusedWith returns err's refusal if it has this status and is no outage.
func refusedWith(err error, status int) (*Refusal, bool) {
	r, refused := errors.AsType[*Refusal](err)
	return r, refused && r.Status == status && r.failure == nil
}

func isForbidden(err error) bool {
	_, forbidden := refusedWith(err, http.StatusForbidden)
	return forbidden
}

func saysDead(err error) bool {
	r, forbidden := refusedWith(err, http.StatusForbidden)
	return forbidden && r.Reason == reasonDeadToken
}
