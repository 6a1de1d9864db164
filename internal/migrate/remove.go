package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/setup"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// remove takes out of the files each entry that passes a new gate, and that its
// client would then get from the daemon.
func (m *move) remove(ctx context.Context, names []string, d *daemon) error {
	found, err := scan(names)
	if err != nil {
		return err
	}
	report := m.report
	wasServed := map[fingerprint]bool{} // has each login that the earlier steps saw
	for _, item := range report.Logins {
		key := fingerprintOf(item.Login)
		wasServed[key] = wasServed[key] || item.inVault()
	}

	g := newGate(d, m.vaults)
	for _, item := range found.items {
		served, seen := wasServed[fingerprintOf(item.Login)]
		switch err := g.check(ctx, item.Login); {
		case err == nil && item.unwired != "":
			item.set(Kept, item.unwired)
		case err == nil:
			item.set(Removed, "")
		case !seen && d.ruleFor(item.Login) != nil:
			item.set(Kept, "it was written while import ran, and is not in Vault")
			report.Failures = append(report.Failures,
				failure.Fault.Failf("the login at %s is newer than the one that credd serves", item.Where()).
					WithHint("store it with `%s`, and import again",
						failure.Command("credd", "set", item.Pattern, "--client", string(item.Client))))
		case !served:
			continue
		case isShortfall(err):
			item.set(Kept, ruleFallsShort(d.ruleFor(item.Login), err))
			report.Failures = append(report.Failures,
				failure.Fault.Failf("the secret for %s changed in Vault while import ran", item.Pattern).
					WithHint("see `credd explain %s`", failure.ShellWord(item.Pattern)))
		default:
			report.Removals = nil
			return fmt.Errorf("nothing was removed: %w", err)
		}
		report.Removals = append(report.Removals, item)
	}
	keepWhatIsNeeded(report.Removals)

	for _, file := range found.chosen {
		clean(file, report)
	}
	return nil
}

// planRemoval is remove for a dry run, in which the wiring is taken to work.
func planRemoval(report *Report) {
	for _, item := range report.Logins {
		if !item.inVault() {
			continue
		}
		removal := &Item{Login: item.Login, standing: item.standing, Outcome: Removed}
		if item.Outcome == Compared {
			removal.Detail = "if it is the same"
		}
		report.Removals = append(report.Removals, removal)
	}
	keepWhatIsNeeded(report.Removals)
}

// keepWhatIsNeeded holds back the entries that have a reason to stay, and those
// that keep their client from a different login.
func keepWhatIsNeeded(removals []*Item) {
	for _, item := range removals {
		differs := func(l *credfile.Login) bool { return !l.Is(item.Credential) }
		reason := item.Keep
		if i := slices.IndexFunc(item.hides, differs); i >= 0 {
			other := item.hides[i].Where()
			reason = cmp.Or(reason, "the other login at "+other+" would be used; remove that first")
		}
		if reason != "" {
			item.set(Kept, reason)
		}
	}
}

// clean rewrites one file in one step.
func clean(file *credfile.File, report *Report) {
	var items []*Item
	var gone []*credfile.Login
	for _, item := range report.Removals {
		if item.Outcome == Removed && item.File == file.Path {
			items, gone = append(items, item), append(gone, item.Login)
		}
	}
	if len(gone) == 0 {
		return
	}
	before, after, err := file.Without(gone)
	if err == nil {
		err = replace(file.Path, string(before), string(after))
	}
	switch {
	case err != nil:
		for _, item := range items {
			item.set(Failed, "it is still in the file")
		}
		report.Failures = append(report.Failures,
			failure.Fault.Failf("the logins are still in %s: %v", file.Path, cause(err)).
				WithHint("mend that and import again, or delete the entries yourself: credd serves them"))
	case file.Format.Caveat != nil:
		report.Notes = append(report.Notes, file.Format.Caveat)
	}
}

func replace(path, before, after string) error {
	_, err := setup.Apply(func(p *wiring.Plan) error {
		file, err := userfile.Load(path)
		if err == nil && file.Text != before {
			return errors.New("another program has just changed it")
		}
		p.Write(file, after, wiring.FileOptions{})
		return err
	})
	return err
}
