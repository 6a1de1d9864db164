package run

import (
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/wire"
)

// possibleCauses returns what the daemon saw that may be why the command failed,
// once each. It is needed because tofu and docker hide a helper's errors.
func possibleCauses(status wire.StatusReport) []error {
	var causes []error
	told := map[string]bool{}
	add := func(cause *failure.Error) {
		if !told[cause.Message] {
			causes = append(causes, cause)
		}
		told[cause.Message] = true
	}
	for _, f := range status.Failures {
		if f.Client == credential.Git {
			told[f.Error] = true // git has shown it already
		}
	}
	for _, f := range status.Failures {
		add(failure.Fault.Failf("%s", f.Error).WithHint("%s", f.Hint))
	}
	for _, r := range status.Refused {
		refusal := r.Err()
		if r.Replace != "" { // a run's daemon takes no `credd set`, and a job's rule exists nowhere else
			refusal = refusal.WithHint("if it has expired or was revoked, store a new one at %s with `vault kv put`; "+
				"if your own config has this rule, `%s` does that outside `credd run`", r.Path, r.Replace)
		}
		add(refusal)
	}
	var hosts []string
	for _, h := range status.Unmatched {
		hosts = append(hosts, h.Host)
	}
	if len(hosts) > 0 {
		slices.Sort(hosts)
		add(failure.Fault.Failf("no rule matches %s", strings.Join(slices.Compact(hosts), ", ")).
			WithHint("if the command needed a login there, add --rule HOST=VAULT/PATH"))
	}
	return causes
}
