package setup

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"credd/internal/failure"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

const ledgerVersion = 1

// A ledgerFile is setup's own part of setup.json. Each other key is a tool's.
type ledgerFile struct {
	Version int      `json:"version"`
	Made    []string `json:"made"`
	Config  string   `json:"config_sha256,omitempty"`
	Bin     string   `json:"bin,omitempty"`
	Socket  string   `json:"socket,omitempty"`
}

func readLedger(path string) (wiring.Ledger, error) {
	l := wiring.Ledger{Path: path, Edits: map[string]json.RawMessage{}}
	text, err := os.ReadFile(path)
	var own ledgerFile
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err != nil:
		return l, err
	case json.Unmarshal(text, &own) != nil, json.Unmarshal(text, &l.Edits) != nil, own.Version == 0:
		return l, l.Damaged()
	case own.Version != ledgerVersion:
		return l, failure.Fault.Failf("%s was written by a newer credd", path).WithHint("use that release")
	}
	l.Existed, l.Made, l.ConfigDigest, l.Bin, l.Socket = true, own.Made, own.Config, own.Bin, own.Socket
	for _, key := range []string{"version", "made", "config_sha256", "bin", "socket"} {
		delete(l.Edits, key)
	}
	return l, nil
}

// editedFiles returns the user's own files that the tools have records of.
func editedFiles(l wiring.Ledger) []string {
	var paths []string
	for tool := range l.Edits {
		records, _ := wiring.LoadEdits[json.RawMessage](&l, tool) // the tool reports any damage
		paths = slices.AppendSeq(paths, maps.Keys(records))
	}
	return paths
}

func saveLedger(p *wiring.Plan) error {
	old, err := userfile.Load(p.Ledger.Path)
	if err != nil {
		return err
	}
	p.WillMake(p.OwnDir)
	p.Ledger.Bin = p.Bin
	c := wiring.Change{Action: wiring.Update, Path: old.Path, Before: old.Text, After: ledgerText(p.Ledger)}
	if !old.Exists {
		c.Action, c.Mode = wiring.Create, 0o600
	}
	if c.Before == c.After {
		return nil
	}
	return applyChange(c)
}

// ledgerText ignores JSON's errors, since it encodes only strings and earlier JSON.
func ledgerText(l wiring.Ledger) string {
	keys := maps.Clone(l.Edits)
	own, _ := json.Marshal(ledgerFile{ledgerVersion, l.Made, l.ConfigDigest, l.Bin, l.Socket})
	_ = json.Unmarshal(own, &keys)
	text, _ := json.MarshalIndent(keys, "", "  ")
	return string(text) + "\n"
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
