// Package migrate moves the logins that tools keep on disk into Vault.
//
// A login must never be lost, and a client must go on logging in as the account
// that it used before. So the steps come in this order, and each can be cut short
// and done again:
//
//  1. Plan. Wiring a rule takes the whole host from the client's files, so a host
//     moves with every login that is in use for it, or not at all.
//  2. Store each host's secret, unless Vault holds something else there.
//  3. Add the rules of the stored secrets to the config.
//  4. Put each login to the gate: Vault holds it for good, and the daemon serves it.
//  5. Read the files again, and wire the clients. If a login has changed, start over.
//  6. Remove. This step trusts nothing from the others: it reads the files and the
//     wiring again, and puts each entry to a new gate.
//
// Nothing records how far a run got. The next one finds that out from Vault, the
// config and the files.
package migrate

import (
	"context"
	"errors"
	"slices"

	"credd/internal/config"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/setup"
	"credd/internal/socket"
	"credd/internal/tool/lookup"
	"credd/internal/tool/plaintext"
	"credd/internal/tool/wiring"
)

// Options say what to import, and where to.
type Options struct {
	Prefix string // the Vault path under which the secrets go
	Vault  string // the config's name for that Vault; empty for the default
	DryRun bool
	Source config.Source
	Socket socket.Path
}

// An Outcome is what became of one login.
type Outcome string

// The outcomes.
const (
	Imported Outcome = "import"  // its secret was written to Vault
	Present  Outcome = "present" // Vault had it already
	Compared Outcome = "compare" // a rule covers it, and a dry run does not ask what that serves
	Skipped  Outcome = "skip"
	Failed   Outcome = "fail"
	Removed  Outcome = "remove"
	Kept     Outcome = "keep"
)

// An Item is one login, and what became of it.
type Item struct {
	*credfile.Login
	standing
	Outcome Outcome
	Detail  string // its Vault path or its rule, or else the reason for the outcome
}

func (i *Item) set(outcome Outcome, detail string) { i.Outcome, i.Detail = outcome, detail }

// inVault reports whether credd serves the login or, in a dry run, may.
func (i *Item) inVault() bool {
	return i.Outcome == Imported || i.Outcome == Present || i.Outcome == Compared
}

// A Report says what a run did or, in a dry run, would do. It is also returned
// with an error, and then says how far the run got.
type Report struct {
	Logins   []*Item
	Rules    []config.NewRule
	Changes  []Change // to the config and the wiring
	Removals []*Item
	Notes    []error
	// Failures are the causes for which a second run has more to do.
	Failures []error
}

// A Change is to one file of the home.
type Change struct {
	Action wiring.Action
	Path   string
}

// maxRounds limits how often a move starts over, while another program changes logins.
const maxRounds = 3

// A move is one run of import.
type move struct {
	Options
	report  *Report
	vaults  *vaults
	written map[string]credential.Fields // by Vault path
}

// start returns a move, whose vaults the caller has to close.
func start(o Options, report *Report) (*move, error) {
	c, err := loadConfig(o.Source)
	if err != nil {
		return nil, err
	}
	return &move{o, report, newVaults(c, o.Socket), map[string]credential.Fields{}}, nil
}

// FromDisk imports the logins in the named files or, with none, in the files that
// the tools keep. With remove, it then takes out of them what credd serves.
// With no names, its last notes are the other tools' files that still hold a secret.
func FromDisk(ctx context.Context, o Options, names []string, remove bool) (*Report, error) {
	report, err := fromDisk(ctx, o, names, remove)
	if err == nil && len(names) == 0 {
		for _, find := range plaintext.Search(lookup.ScopeAt(o.Socket).Home) {
			report.Notes = append(report.Notes, failure.Fault.Failf("%s", find).WithHint("%s", find.Recipe))
		}
	}
	return report, err
}

func fromDisk(ctx context.Context, o Options, names []string, remove bool) (*Report, error) {
	report := new(Report)
	found, err := scan(names)
	if err != nil || len(found.items) == 0 {
		report.Failures = found.unreadable()
		return report, err
	}
	// Such a daemon lends no token and cannot confirm a login, so nothing is begun.
	if err := control.Connect(o.Socket).Ping(); errors.Is(err, control.ErrOtherRelease) {
		return report, err
	}
	m, err := start(o, report)
	if err != nil {
		return report, err
	}
	defer m.vaults.close()

	d, err := m.moveIn(ctx, found)
	for round := 1; errors.Is(err, errLoginsChanged) && round < maxRounds; round++ {
		if found, err = scan(names); err == nil {
			d, err = m.moveIn(ctx, found)
		}
	}
	switch {
	case err != nil || d == nil || !remove:
		return report, err
	case o.DryRun:
		planRemoval(report)
		return report, nil
	}
	return report, m.remove(ctx, names, d)
}

// moveIn takes the logins through every step but the removal. It returns no daemon
// if credd serves none of them.
func (m *move) moveIn(ctx context.Context, found scanned) (*daemon, error) {
	*m.report = Report{Failures: found.unreadable(), Changes: m.report.Changes}
	c, err := setup.AddRules(m.Source)
	if err != nil {
		return nil, err
	}
	m.report.Logins = found.items
	hosts := plan(m.report.Logins, found.others, m.Options, c.Config.Rules)
	// Vault is left alone if the config could not take the rules.
	if _, err := setup.AddRules(m.Source, newRules(hosts)...); err != nil {
		return nil, err
	}
	hosts, err = m.store(ctx, hosts)
	if err != nil {
		return nil, err
	}
	m.report.Rules = newRules(hosts)
	if !c.File.Exists && len(m.report.Rules) == 0 {
		return nil, nil
	}
	return m.connect(ctx, found)
}

// FromInput imports the logins in a credentials file or in Kubernetes Secrets. It
// changes nothing on this machine, and leaves the report's rules to the caller.
func FromInput(ctx context.Context, o Options, input Input) (*Report, error) {
	report := new(Report)
	if err := input.read(report); err != nil {
		return new(Report), err // no login has an outcome yet
	}
	if len(report.Logins) == 0 && len(report.Failures) == 0 {
		return report, errNoLogin
	}
	m, err := start(o, report)
	if err != nil {
		return new(Report), err
	}
	defer m.vaults.close()
	hosts, err := m.store(ctx, plan(report.Logins, nil, o, new(rule.Set)))
	report.Rules = newRules(hosts)
	// The caller's next step may be to delete the Secrets.
	isMissing := func(i *Item) bool { return i.Outcome == Skipped && i.InUse() && i.Pattern != "" }
	if slices.ContainsFunc(report.Logins, isMissing) {
		report.Failures = append(report.Failures,
			failure.Fault.Failf("some logins were skipped, and are not in Vault").
				WithHint("where two are for one host, import each by itself to a path of its own"))
	}
	return report, err
}

// loadConfig takes no config at all for an empty one.
func loadConfig(source config.Source) (*config.Config, error) {
	c, err := source.Load()
	if errors.Is(err, config.ErrNone) {
		return source.Parse(nil)
	}
	return c, err
}
