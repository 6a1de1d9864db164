package check

import (
	"cmp"
	"strings"

	"credd/internal/check/source"
	"credd/internal/credential"
	"credd/internal/failure"
)

// A Status says whether a source can be fetched, and if not, what is at fault.
type Status string

// The statuses that pass.
const (
	OK      Status = "ok"      // through credd
	Public  Status = "public"  // with no login
	Other   Status = "other"   // with a login that is not credd's
	Skipped Status = "skipped" // not checked, for a reason that the detail gives
)

// The statuses that fail.
const (
	NoRule       Status = "no_rule"       // the host wants a login, and no rule matches
	NotWired     Status = "not_wired"     // a rule matches, but the client does not ask credd
	NoCredential Status = "no_credential" // a rule matches, and Vault gave nothing
	Refused      Status = "refused"       // the host refused the login
	NotFound     Status = "not_found"     // the host has no such source for this login
	Unreachable  Status = "unreachable"   // there is no connection, or the host's CA is unknown
	Invalid      Status = "invalid"       // the client will not read it as meant
)

// Fails reports whether a source with this status spoils a report.
func (s Status) Fails() bool { return s != OK && s != Public && s != Other && s != Skipped }

// A Report is also what --json prints, so scripts depend on its names.
type Report struct {
	OK      bool     `json:"ok"`
	Sources []Result `json:"sources"`
}

// A Result is one mention of a source. It holds no login and no control
// character. Sources that fail for one cause have the same Detail and Fix.
type Result struct {
	URL    string            `json:"url"` // empty for a file that cannot be read
	Client credential.Client `json:"client"`
	Where  string            `json:"where"` // FILE:LINE; empty for the command line
	Status Status            `json:"status"`
	Detail string            `json:"detail"`
	Fix    string            `json:"fix"`
}

const removeLogin = "take the login out of the URL and have it revoked; credd can supply a new one"

func newReport(sources []source.Source, verdicts map[source.Address]verdict) Report {
	report := Report{OK: true, Sources: make([]Result, len(sources))}
	for i, s := range sources {
		v := verdicts[s.Address]
		if s.Local() {
			v = localVerdict(s)
		}
		if s.HasLogin && !strings.Contains(v.detail, inTheURL.What) {
			v.detail += "; there is a login in " + inTheURL.What
		}
		if s.HasLogin {
			v.fix = cmp.Or(v.fix, removeLogin)
		}
		report.OK = report.OK && !v.status.Fails()
		report.Sources[i] = Result{
			URL: failure.Printable(s.Text), Client: s.Client,
			Where:  failure.Printable(s.Where.String()),
			Status: v.status, Detail: failure.Printable(v.detail), Fix: failure.Printable(v.fix),
		}
	}
	return report
}

func localVerdict(s source.Source) verdict {
	status := Skipped
	switch s.Kind {
	case source.Invalid:
		status = Invalid
	case source.Missing:
		status = NotFound
	}
	return verdict{status: status, detail: s.Reason, fix: s.Fix}
}
