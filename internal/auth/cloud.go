package auth

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/failure/network"
)

const (
	// proofTimeout leaves part of a request's time for the login itself.
	proofTimeout = 6 * time.Second
	// An SDK tries once more, after this pause. Longer pauses are the login's own.
	sdkRetryPause = 200 * time.Millisecond

	maxProofBytes = 1 << 20
)

// cloudLogin is what the logins share whose proof comes from a service, and is
// new each time.
type cloudLogin struct{}

// Identity never changes, so a failed login always waits out its pause.
func (cloudLogin) Identity() (credential.Secret, error) { return credential.Secret{}, nil }

// A service is somewhere that a proof comes from.
type service struct {
	name string // as in "cannot reach NAME"
	hint string // what this machine needs to get a proof there
}

// failed describes a call that got this HTTP status, or none if that is 0. Only
// a refusal is a denial. An SDK's own text can quote a reply with a secret in
// it, so err is never repeated.
func (s service) failed(status int, err error) *failure.Error { return s.failedFor(status, "", err) }

// failedFor is failed with the service's own reason, which is fit to be shown.
func (s service) failedFor(status int, reason string, err error) *failure.Error {
	said := strings.TrimSuffix(fmt.Sprintf("status %d, %s", status, reason), ", ")
	switch {
	case status == 0:
		return failure.Outage.Failf("cannot reach %s: %s", s.name, network.CauseOf(err)).WithHint("%s", s.hint)
	case status < 400:
		return failure.Outage.Failf("cannot read the reply from %s", s.name).WithHint("%s", s.hint)
	case isTransient(status), status == http.StatusNotFound && s == azureManagedIdentity: // during an update
		return failure.Outage.Failf("%s is failing (%s)", s.name, said).
			WithHint("credd tries again at the next request")
	}
	return failure.Denial.Failf("%s refused to vouch for credd (%s)", s.name, said).WithHint("%s", s.hint)
}

// isTransient counts 410 too, which Azure's metadata service sends during an update.
func isTransient(status int) bool {
	return status >= 500 || status == http.StatusRequestTimeout ||
		status == http.StatusGone || status == http.StatusTooManyRequests
}

// fetchJSON sends a request with a bearer token, and decodes the reply.
func fetchJSON[Reply any](from service, req *http.Request, bearer credential.Secret) (Reply, error) {
	var reply Reply
	req.Header.Set("Authorization", "Bearer "+bearer.Reveal())
	seen := &witness{via: cloudTransport()}
	resp, err := seen.RoundTrip(req) // A redirect is not followed.
	if err != nil {
		return reply, from.failed(0, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return reply, from.failedFor(resp.StatusCode, seen.reason(), nil)
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxProofBytes)).Decode(&reply)
	if err != nil {
		return reply, from.failed(resp.StatusCode, err)
	}
	return reply, nil
}

// cloudTransport keeps no connection, since logins are far apart.
func cloudTransport() http.RoundTripper {
	return &http.Transport{DisableKeepAlives: true, Proxy: exceptLinkLocal(http.ProxyFromEnvironment)}
}

type proxyChoice = func(*http.Request) (*url.URL, error)

// exceptLinkLocal keeps a call to a metadata service from a proxy, which would
// ask that of its own machine.
func exceptLinkLocal(usual proxyChoice) proxyChoice {
	return func(req *http.Request) (*url.URL, error) {
		addr, err := netip.ParseAddr(req.URL.Hostname())
		if err == nil && addr.IsLinkLocalUnicast() {
			return nil, nil
		}
		return usual(req)
	}
}
