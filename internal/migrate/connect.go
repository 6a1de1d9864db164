package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/setup"
	"credd/internal/tool/wiring"
)

// connect adds the report's rules to the config, and wires the clients if every
// login that this would hide passes the gate. It returns no daemon if credd serves
// none of the logins.
func (m *move) connect(ctx context.Context, found scanned) (*daemon, error) {
	o, report := m.Options, m.report
	d := &daemon{socket: o.Socket}
	err := carryOut(o, report, func(p *wiring.Plan) (err error) {
		d.config, err = setup.PlanRules(p, o.Source, report.Rules...)
		return err
	})
	if err != nil {
		return nil, err
	}

	var served map[string]bool
	if o.DryRun {
		served = markCompared(d, report.Logins)
	} else {
		served, err = checkAll(ctx, newGate(d, m.vaults), report, found.others)
	}
	if err != nil || !slices.ContainsFunc(report.Logins, (*Item).inVault) {
		return nil, err
	}
	// The config may also have rules that setup has held back.
	var imported []string
	for _, r := range report.Rules {
		imported = append(imported, r.Pattern)
	}
	needs, notes, err := setup.CheckedNeeds(d.config, o.Socket, imported)
	if err != nil {
		return nil, err
	}
	report.Notes = append(report.Notes, notes...)
	return d, carryOut(o, report, func(p *wiring.Plan) error {
		if err := found.checkCurrent(); err != nil {
			return err
		}
		return setup.Wire(p, needs, setup.Consent{Served: served})
	})
}

// checkAll puts every login that has a rule to the gate, and corrects the items'
// outcomes. It fails if wiring the clients would cost one of them its login, and
// otherwise says for each host whether credd may take over its guarded entries.
func checkAll(ctx context.Context, g *gate, report *Report, others []*Item) (map[string]bool, error) {
	d, items := g.daemon, report.Logins
	if !slices.ContainsFunc(items, func(item *Item) bool { return d.ruleFor(item.Login) != nil }) {
		return nil, nil
	}
	if err := d.catchUp(); err != nil {
		return nil, err
	}
	served := map[string]bool{}     // by host: whether each guarded entry in use is
	hasDefault := map[string]bool{} // by pattern: whether its first account has been met
	isDown := map[string]bool{}     // by the name of a Vault
	for _, item := range slices.Concat(items, others) {
		r := d.ruleFor(item.Login)
		if r == nil {
			continue
		}
		stored := item.inVault()
		err := g.check(ctx, item.Login)
		// A rule for every host leaves the client's own files ahead of credd.
		displaced := item.InUse() && item.displaced && !item.guarded && r.Pattern.Labels != nil
		if err == nil && displaced && !hasDefault[item.Pattern] {
			hasDefault[item.Pattern] = true
			err = g.checkAs(ctx, item.Login, "")
		}
		switch {
		case err != nil && (stored || displaced):
			err = refuseToWire(item, r, err)
			item.set(Failed, "it was not read back")
			return nil, err
		case err == nil && !stored:
			item.set(Present, "the rule at "+r.Source+" serves it")
		case err != nil && (item.Detail == "" || !errors.Is(err, errDiffers)):
			item.set(Skipped, ruleFallsShort(r, err))
		}
		if failure.Outage.Is(err) && !isDown[r.Vault] {
			isDown[r.Vault] = true
			report.Failures = append(report.Failures, fmt.Errorf("a login stays on disk, since Vault cannot confirm it: %w", err))
		}
		if item.InUse() && item.guarded {
			earlier, seen := served[item.Host()]
			served[item.Host()] = err == nil && (earlier || !seen)
		}
	}
	return served, nil
}

func ruleFallsShort(r *rule.Rule, err error) string {
	return fmt.Sprintf("the rule at %s is for this host, and %v", r.Source, err)
}

func refuseToWire(item *Item, r *rule.Rule, err error) error {
	const unchanged = "no client was wired, and nothing was removed"
	switch {
	case errors.Is(err, errDiffers) && item.inVault():
		return failure.Fault.Failf("the daemon does not give back the login at %s, under the rule at %s; %s",
			item.Where(), r.Source, unchanged).
			WithHint("see `credd explain %s`", failure.ShellWord(item.Pattern))
	case isShortfall(err):
		return failure.Fault.Failf("the rule at %s would hide the login at %s, and %v; %s",
			r.Source, item.Where(), err, unchanged).
			WithHint("correct the rule or, if you no longer need that login, run `credd setup`; then import again")
	}
	return fmt.Errorf("cannot read the login for %s back; %s: %w", item.Host(), unchanged, err)
}

// markCompared is checkAll for a dry run, which starts no daemon.
func markCompared(d *daemon, items []*Item) map[string]bool {
	served := map[string]bool{}
	for _, item := range items {
		if r := d.ruleFor(item.Login); r != nil && item.Outcome == Skipped {
			item.set(Compared, "with what the rule at "+r.Source+" serves")
		}
		if item.inVault() && item.guarded {
			served[item.Host()] = true
		}
	}
	return served
}

// carryOut makes changes to the home, or in a dry run plans them, and reports them.
func carryOut(o Options, report *Report, steps wiring.Steps) error {
	run := setup.Apply
	if o.DryRun {
		run = setup.Preview
	}
	p, err := run(steps)
	if err != nil {
		return err
	}
	for _, c := range p.Changes {
		report.Changes = append(report.Changes, Change{c.Action, c.Path})
	}
	report.Notes = append(report.Notes, p.Notes...)
	return nil
}
