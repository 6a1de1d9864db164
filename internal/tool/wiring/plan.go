package wiring

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"credd/internal/userfile"
)

// A Plan collects changes to the user's files. Planning changes nothing: package
// setup shows a plan, or applies it.
type Plan struct {
	Home   string // the user's home folder
	OwnDir string // credd's folder, which holds the config
	Bin    string // the folder of credd's programs
	Ledger Ledger

	Changes []Change
	Notes   Notes
}

// Steps add to a plan. They may be called again with a new plan, so they must
// have no other effect.
type Steps func(*Plan) error

// An Action is what a Change does to its path.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Link   Action = "link"
	Remove Action = "remove"
)

// A Change is to one file of a home.
type Change struct {
	Action Action
	Path   string
	// Before is the text that the change was worked out from, and After the new
	// text or a link's target. Both may hold the user's secrets.
	Before, After string
	FileOptions
}

// FileOptions say how a file is written and shown.
type FileOptions struct {
	Mode fs.FileMode // for a new file; one that exists keeps its own
	// View picks out what is safe to show of the text. Nil shows all of it.
	View func(text string) string
	// ListsHosts marks a file that is out of date once the config's hosts change.
	ListsHosts bool
}

// Write plans that a file hold this text, unless it does already.
func (p *Plan) Write(old userfile.File, text string, options FileOptions) {
	if old.Exists && old.Text == text {
		return
	}
	action := Update
	if !old.Exists {
		action = Create
		p.WillMake(old.Path)
	}
	p.Changes = append(p.Changes, Change{action, old.Path, old.Text, text, options})
}

// Restore is Write for an undo. A file that setup made is removed if it would
// be left blank.
func (p *Plan) Restore(old userfile.File, text string, blank bool, options FileOptions) {
	if blank && p.Made(old.Path) && !userfile.IsLink(old.Path) {
		p.Changes = append(p.Changes, Change{Action: Remove, Path: old.Path, Before: old.Text})
		return
	}
	p.Write(old, text, options)
}

// Link plans that path be a link to target, unless it is already.
func (p *Plan) Link(target, path string) {
	current, _ := os.Readlink(path)
	if current != target {
		p.WillMake(path)
		p.Changes = append(p.Changes, Change{Action: Link, Path: path, After: target})
	}
}

// RemoveIfMade plans to remove a file or link, if it is one that setup made.
func (p *Plan) RemoveIfMade(path string) {
	_, err := os.Lstat(path)
	if err == nil && p.Made(path) {
		p.Changes = append(p.Changes, Change{Action: Remove, Path: path})
	}
}

// Made reports whether nothing was at path before setup.
func (p *Plan) Made(path string) bool { return slices.Contains(p.Ledger.Made, path) }

// WillMake records path and the folders above it, as far as they are new.
func (p *Plan) WillMake(path string) {
	_, err := os.Lstat(path)
	if err == nil {
		return
	}
	p.WillMake(filepath.Dir(path))
	if !p.Made(path) {
		p.Ledger.Made = append(p.Ledger.Made, path)
	}
}
