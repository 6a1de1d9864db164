package git

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/rule"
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
	if err != nil || !n.WantsGit() && len(records) == 0 {
		return err
	}
	include, err := userfile.Load(filepath.Join(p.OwnDir, includeName))
	if err != nil {
		return err
	}
	p.Takeovers = append(p.Takeovers, takeovers(n, include.Text, p.Home)...)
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

// takeovers returns the patterns that credd's own file has no section for yet.
// One for any host is not among them, since it leaves the other helpers in place.
func takeovers(n wiring.Needs, include, home string) []wiring.Takeover {
	wired := map[string]bool{}
	for line := range strings.Lines(include) {
		wired[line] = true
	}
	user := sync.OnceValue(func() *userHelpers { return readUserHelpers(home) })
	var found []wiring.Takeover
	for _, pattern := range n.Git {
		if pattern.Labels == nil || wired[section(sectionURLs(pattern, pathPrefix)[0])] {
			continue
		}
		helper := func() string {
			helpers := user().at(pattern.URL("probe"))
			for _, h := range slices.Concat(helpers.usual, helpers.partial) {
				if mayHaveLogin(h, pattern, home) {
					return h.title()
				}
			}
			return ""
		}
		found = append(found, wiring.Takeover{Client: credential.Git, Pattern: pattern, Helper: helper})
	}
	return found
}

// mayHaveLogin reports whether a helper of the user's may have a lasting login for
// a pattern. It runs none, since that can open a browser or a dialog.
func mayHaveLogin(helper setting, pattern rule.Pattern, home string) bool {
	if !helper.runs(storeHelper) {
		return !isOurs(helper) && !helper.runs(cacheHelper)
	}
	files := storeFormat().Read(filesOfStores([]setting{helper}, home)...)
	return slices.ContainsFunc(credfile.Logins(files), func(l *credfile.Login) bool {
		target, ok := l.Target()
		return ok && pattern.MatchesHost(target)
	})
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

var badLine = regexp.MustCompile(`bad config line (\d+)`)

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
	check := exec.Command("git", "config", "--file", "-", "--no-includes", "--list")
	check.Dir, check.Stdin = outsideRepository, strings.NewReader(file.Text)
	check.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}
	var complaint strings.Builder
	check.Stderr = &complaint
	_ = check.Run() // only a complaint about a line counts
	line := badLine.FindStringSubmatch(complaint.String())
	if line != nil {
		return file, userfile.Unparsable(path, fmt.Errorf("git cannot parse line %s", line[1]))
	}
	return file, nil
}
