package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/vault"
)

// These end an update before it writes.
var (
	errPresent = errors.New("the secret is there already")
	errTaken   = errors.New("another secret is there")
	errDryRun  = errors.New("this is a dry run")
)

// store writes the hosts' secrets, and returns the hosts whose secret is in Vault.
// One that Vault refuses stops no other.
func (m *move) store(ctx context.Context, hosts []*host) ([]*host, error) {
	if len(hosts) == 0 {
		return nil, nil
	}
	report := m.report
	client, err := m.vaults.clientFor(ctx, m.Vault, hosts[0].path())
	if errors.Is(err, errNotKV) {
		err = failure.Fault.Failf("%s is not in a KV mount", hosts[0].path()).
			WithHint("give --to a path as for `vault kv put`, such as secret/people/alice")
	}
	switch {
	case err != nil && m.DryRun:
		report.Failures = append(report.Failures, fmt.Errorf("the plan was not checked against Vault: %w", err))
		return hosts, nil
	case err != nil:
		fail(hosts...)
		return nil, err
	}

	var stored []*host
	for i, h := range hosts {
		err := m.write(ctx, client, h)
		if err == nil && len(h.moving) > 0 {
			err = m.checkStored(ctx, h)
		}
		switch {
		case isShortfall(err):
			for _, item := range h.moving {
				item.set(Kept, err.Error())
			}
			report.Failures = append(report.Failures,
				failure.Fault.Failf("the login for %s was not moved: %v", h.pattern.Text, err).
					WithHint("import to a path whose secrets do not expire"))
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

// checkStored returns a shortfall if Vault is not going to keep a host's secret.
func (m *move) checkStored(ctx context.Context, h *host) error {
	reply, err := m.vaults.read(ctx, m.Vault, vault.Call{Path: h.path()})
	switch {
	case m.DryRun && failure.Absent.Is(err):
		return nil
	case err != nil:
		return err
	}
	return checkLasting(h.path(), reply)
}

// write never replaces a secret, unless this very run wrote it from a file that has
// changed since. On KV version 2, Vault itself sees to that.
func (m *move) write(ctx context.Context, client *vault.Client, h *host) error {
	ctx, cancel := context.WithTimeout(ctx, vaultTimeout)
	defer cancel()
	ours, wasWritten := m.written[h.path()]
	err := client.Update(ctx, h.path(), func(there credential.Fields) (credential.Fields, error) {
		switch {
		case there != nil && h.isIn(there):
			return nil, errPresent
		case there != nil && (!wasWritten || !sameFields(there, ours)):
			return nil, errTaken
		case m.DryRun:
			return nil, errDryRun
		}
		return h.secret.fields, nil
	})
	switch {
	case err == nil:
		m.written[h.path()] = h.secret.fields
	case errors.Is(err, errPresent) && wasWritten:
		return nil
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

// sameFields compares the text of each field, which Vault may have escaped differently.
func sameFields(a, b credential.Fields) bool {
	return maps.EqualFunc(a, b, func(x, y credential.Secret) bool {
		var textX, textY string
		return json.Unmarshal([]byte(x.Reveal()), &textX) == nil &&
			json.Unmarshal([]byte(y.Reveal()), &textY) == nil && textX == textY
	})
}

// advice returns what the host's tool has to say about the logins that moved.
func (h *host) advice() []error {
	advise := mainFormat(h.client).Advise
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
