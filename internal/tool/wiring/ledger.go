package wiring

import (
	"encoding/json"

	"credd/internal/failure"
)

// A Ledger is what setup has done to a home, so that it can be undone. There are
// no backups, which would copy the user's secrets.
type Ledger struct {
	Path    string
	Existed bool // false if neither setup nor run has changed this home
	// Made lists the files, links and folders that did not exist, parents first.
	Made []string
	// ConfigDigest is the SHA-256 of the config, for as long as setup wrote all of it.
	ConfigDigest string
	// Bin is the name by which the home knows the folder of credd's programs.
	Bin string
	// Socket is that of the user's daemon when setup last ran.
	Socket string
	// Edits holds each tool's record of the user's own files, by the tool's name.
	Edits map[string]json.RawMessage
	// Undone is set by a plan that reverses it all, and so ends the ledger.
	Undone bool
}

// Damaged is the error for a ledger that cannot be understood.
func (l *Ledger) Damaged() error {
	return failure.Fault.Failf("%s is damaged", l.Path).
		WithHint("remove it; `credd setup --undo` will then miss what it recorded")
}

// LoadEdits returns what a tool has recorded about each file that it edited, by path.
func LoadEdits[Record any](l *Ledger, tool string) (map[string]Record, error) {
	records := map[string]Record{}
	text, ok := l.Edits[tool]
	if ok && (json.Unmarshal(text, &records) != nil || records == nil) {
		return nil, l.Damaged()
	}
	return records, nil
}

// SaveEdits replaces a tool's records.
func SaveEdits[Record any](l *Ledger, tool string, records map[string]Record) (err error) {
	l.Edits[tool], err = json.Marshal(records)
	return err
}
