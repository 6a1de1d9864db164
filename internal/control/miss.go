package control

import (
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
)

// NoCredential is the error for an address at which Get found nothing. It names
// only the host, since the rest of a URL can hold a token.
func (c Client) NoCredential(client credential.Client, a credential.Address) error {
	target, err := credential.NewTarget(credential.Git, a.Scheme, a.Host, a.Path)
	if err != nil {
		return failure.Fault.Failf("there is no credential for that URL: %v", err).
			WithHint("give [https://]host[:port][/path]")
	}
	explained, _ := c.Explain(client, a) // It only adds a reason.
	for _, path := range explained.Paths {
		if len(path.Hosts) > 0 {
			return failure.Absent.
				Failf("there is no credential for %s: the document at %s has entries only for %s",
					target.Host(), path.Path, strings.Join(path.Hosts, ", ")).
				WithHint("add an entry that %s would use; `credd explain URL` says more", explained.Client)
		}
	}
	return failure.Absent.Failf("there is no credential for %s", target.Host()).
		WithHint("check that a rule matches it, and that its secret exists; `credd explain URL` says more")
}
