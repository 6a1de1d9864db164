package git

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/gitconfig"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

const ledgerKey = "git"

// A record is what the ledger keeps about one global config.
type record struct {
	AddedNewline bool `json:"added_newline,omitempty"`
}

var globalOptions = wiring.FileOptions{Mode: 0o644, View: hideValues}

// globalConfig returns the last of the user's files that git reads.
func globalConfig(home string) string {
	named := os.Getenv("GIT_CONFIG_GLOBAL")
	abs, err := filepath.Abs(named)
	if named != "" && err == nil {
		return abs
	}
	classic := filepath.Join(home, ".gitconfig")
	xdg := filepath.Join(userfile.ConfigHome(home), "git", "config")
	if !userfile.Exists(classic) && userfile.Exists(xdg) {
		return xdg // making ~/.gitconfig would move the user's later `git config --global`
	}
	return classic
}

// WireHome writes credd's own file, and includes it from the global config.
func (Tool) WireHome(p *wiring.Plan, n wiring.Needs) error {
	records, err := wiring.LoadEdits[record](&p.Ledger, ledgerKey)
	if err != nil || !n.Wants(credential.Git) && len(records) == 0 {
		return err
	}
	include, err := userfile.Load(filepath.Join(p.OwnDir, includeName))
	if err != nil {
		return err
	}
	p.Write(include, includeText(n, p.Bin, pathPrefix.always), wiring.FileOptions{Mode: 0o644, ListsHosts: true})

	path := globalConfig(p.Home)
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		p.Notes.Addf("unset GIT_CONFIG_GLOBAL and run `credd setup` again",
			"git is not wired: its global config is %s", path)
		return nil
	}
	global, err := readConfig(path)
	if err != nil {
		return err
	}
	if !userfile.Replaceable(path) {
		if !strings.Contains(global.Text, include.Path) {
			p.Notes.Addf("add to the end of its source: [include] path = "+Quote(include.Path),
				"git is not wired: %s cannot be written", path)
		}
		return nil
	}
	r, text := records[path], withoutBlock(global.Text)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text, r.AddedNewline = text+"\n", true
	}
	records[path] = r
	p.Write(global, withBlock(text, include.Path), globalOptions)
	return wiring.SaveEdits(&p.Ledger, ledgerKey, records)
}

// UnwireHome takes the block out of each global config that was given one.
func (Tool) UnwireHome(p *wiring.Plan) error {
	records, err := wiring.LoadEdits[record](&p.Ledger, ledgerKey)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(records)) {
		global, err := userfile.Load(path)
		if err != nil {
			return err
		}
		if !global.Exists {
			continue
		}
		text := withoutBlock(global.Text)
		if records[path].AddedNewline && strings.HasSuffix(global.Text, blockEnd+"\n") {
			text = strings.TrimSuffix(text, "\n")
		}
		p.Restore(global, text, text == "", globalOptions)
	}
	p.RemoveIfMade(filepath.Join(p.OwnDir, includeName))
	return nil
}

// readConfig has git, if there is one, say whether the file is well formed.
func readConfig(path string) (userfile.File, error) {
	file, err := userfile.Load(path)
	if err != nil || !file.Exists {
		return file, err
	}
	lastLine := strings.TrimSuffix(strings.TrimSuffix(file.Text, "\n"), "\r")
	if strings.HasSuffix(lastLine, `\`) {
		cause := errors.New("its last line ends in a backslash, and would swallow the next")
		return file, userfile.Unparsable(path, cause)
	}
	_, err = gitconfig.Parse([]byte(file.Text))
	if bad, isBad := errors.AsType[*gitconfig.SyntaxError](err); isBad { // any other failure is not the file's
		return file, userfile.Unparsable(path, bad)
	}
	return file, nil
}
