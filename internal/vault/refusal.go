package vault

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
	saysDRSecondary = "path disabled in replication DR secondary mode"
	saysNoNamespace = "namespace not found"
)

// Of Vault's error text, only these phrases are repeated, except for a login.
var knownReasons = []string{
	reasonDeadToken, reasonSealed, reasonCAS,
	"no entity associated", "could not be found", "missing role", "invalid role name",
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
	quoted  string            // for a login, the errors as they may be shown
	reply   *Response
	failure *failure.Error
}

func isOutage(status int) bool {
	return status >= 500 || status == http.StatusRequestTimeout ||
		status == http.StatusPreconditionFailed || status == http.StatusTooManyRequests
}

func (a *API) newRefusal(request Request, status int, reply *Response) *Refusal {
	text := strings.ToLower(strings.Join(slices.Concat(reply.raw.Errors, reply.raw.Warnings), "\n"))
	r := &Refusal{Status: status, text: credential.NewSecret(text), reply: reply}
	if i := slices.IndexFunc(knownReasons, func(reason string) bool { return r.Mentions(reason) }); i >= 0 {
		r.Reason = knownReasons[i]
	}
	if request.isLogin {
		r.quoted = Quote(reply.raw.reason(), a.secretsOf(request)...)
	}
	switch {
	case r.Mentions(saysDRSecondary):
		r.failure = failure.Outage.Failf("Vault at %s is a disaster recovery secondary, which serves nothing", a.address).
			WithHint("promote it, or use the primary's address; credd tries again at the next request")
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

// secretsOf returns those that went with a request.
func (a *API) secretsOf(r Request) []credential.Secret {
	secrets := slices.Concat(r.proofs, slices.Collect(maps.Values(a.headers)), proxySecrets(a.proxyURL()))
	return append(secrets, r.Token)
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
	if reason := cmp.Or(r.quoted, r.Reason); reason != "" {
		return fmt.Sprintf("status %d, %s", r.Status, reason)
	}
	return fmt.Sprintf("status %d", r.Status)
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

// isVaults reports whether the reply has Vault's form, and not a gateway's.
func (r *Refusal) isVaults() bool { return r.reply != nil && r.reply.raw.Errors != nil }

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
