package doctor

import (
	"fmt"

	"credd/internal/failure"
)

// A Status is the result of a Check.
type Status string

// The statuses. Only Fail makes doctor fail.
const (
	Pass Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// A Check is one line of the report. It holds no value from a secret.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix is a command, or says what to change and where.
	Fix string `json:"fix,omitempty"`
}

// A Report is all that doctor has found.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// A checklist collects the lines, each once.
type checklist struct {
	checks []Check
	seen   map[Check]bool
	failed map[string]bool // the names that have a failure
}

func newChecklist() checklist { return checklist{seen: map[Check]bool{}, failed: map[string]bool{}} }

func (l *checklist) add(name string, status Status, fix, format string, args ...any) {
	c := Check{name, status, failure.Printable(fmt.Sprintf(format, args...)), failure.Printable(fix)}
	if l.seen[c] {
		return
	}
	l.checks, l.seen[c] = append(l.checks, c), true
	if status == Fail {
		l.failed[name] = true
	}
}

// addError adds a failure whose fix is the error's hint.
func (l *checklist) addError(name string, err error) {
	f := failure.From(err)
	l.add(name, Fail, f.Hint, "%s", f.Message)
}

// pass adds a line for name unless it has a failure already.
func (l *checklist) pass(name, format string, args ...any) {
	if !l.failed[name] {
		l.add(name, Pass, "", format, args...)
	}
}

func (l *checklist) hasFailed() bool { return len(l.failed) > 0 }
