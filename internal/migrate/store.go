package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"credd/internal/config"
	"credd/internal/control/borrow"
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/vault"
)

// How long Vault may take over one secret.
const storeTimeout = 30 * time.Second

// These end an update before it writes.
var (
	errPresent = errors.New("the secret is there already")
	errTaken   = errors.New("another secret is there")
	errDryRun  = errors.New("this is a dry run")
)

// store writes the hosts' secrets, and returns the hosts whose secret is in Vault.
// One that Vault refuses stops no other.
func store(ctx context.Context, o Options, c *config.Config, hosts []*host, report *Report) ([]*host, error) {
	if len(hosts) == 0 {
		return nil, nil
	}
	client, done, err := borrow.Client(c, o.Vault, o.Socket)
	if err == nil {
		defer done()
		err = checkMount(ctx, client, hosts[0].path())
	}
	switch {
	case err != nil && o.DryRun:
		report.Failures = append(report.Failures, fmt.Errorf("the plan was not checked against Vault: %w", err))
		return hosts, nil
	case err != nil:
		fail(hosts...)
		return nil, err
	}

	var stored []*host
	for i, h := range hosts {
		err := h.store(ctx, client, o.DryRun)
		switch {
		case err == nil:
			stored = append(stored, h)
			report.Notes = append(report.Notes, h.advice()...)
		case failure.Outage.Is(err), failure.From(err).Login:
			fail(hosts[i:]...)
			return stored, err
		default:
			fail(h)
			report.Failures = append(report.Failures, err)
		}
	}
	return stored, nil
}

// checkMount returns an error unless a path is in a mount that can store secrets.
func checkMount(ctx context.Context, client *vault.Client, path string) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	mount, err := client.Mount(ctx, path)
	if err == nil && mount.KV == 0 {
		return failure.Fault.Failf("%s is not in a KV mount", path).
			WithHint("give --to a path as for `vault kv put`, such as secret/people/alice")
	}
	return err
}

// store never writes over a secret. On KV version 2, Vault itself sees to that.
func (h *host) store(ctx context.Context, client *vault.Client, dryRun bool) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := client.Update(ctx, h.path(), func(there credential.Fields) (credential.Fields, error) {
		switch {
		case there != nil && h.isIn(there):
			return nil, errPresent
		case there != nil:
			return nil, errTaken
		case dryRun:
			return nil, errDryRun
		}
		return h.secret, nil
	})
	switch {
	case errors.Is(err, errPresent):
		for _, item := range h.moving {
			item.Outcome = Present
		}
		return nil
	case errors.Is(err, errDryRun):
		return nil
	case errors.Is(err, errTaken) && h.hasRule:
		// As under any other rule of the config, reading back says what becomes of them.
		for _, item := range h.moving {
			item.set(Skipped, "")
		}
		h.moving = nil
		return nil
	case errors.Is(err, errTaken):
		return failure.Fault.Failf("%s holds something else, and was left as it is", h.path()).
			WithHint("import to another path, or delete that secret if it is out of date")
	case failure.Denial.Is(err) && !failure.From(err).Login:
		return failure.From(err).WithHint("your Vault policy needs read, create and update there")
	}
	return err
}

// advice returns what the host's tool has to say about the logins that moved.
func (h *host) advice() []error {
	advise := finderOf(h.client).Advise
	if advise == nil || len(h.moving) == 0 {
		return nil
	}
	var logins []*credfile.Login
	for _, item := range h.moving {
		logins = append(logins, item.Login)
	}
	return advise(logins)
}

func fail(hosts ...*host) {
	for _, h := range hosts {
		for _, item := range h.moving {
			item.set(Failed, "it was not stored at "+h.path())
		}
	}
}
