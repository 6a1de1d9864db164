package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const gitInclude = "gitconfig"

// globalGitConfig returns the last of the user's files that git reads.
func (h *Home) globalGitConfig() string {
	if named := os.Getenv("GIT_CONFIG_GLOBAL"); named != "" {
		if abs, err := filepath.Abs(named); err == nil {
			return abs
		}
	}
	classic := filepath.Join(h.dir, ".gitconfig")
	xdg := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(h.dir, ".config")), "git", "config")
	if !exists(classic) && exists(xdg) {
		return xdg // making ~/.gitconfig would move the user's later `git config --global`
	}
	return classic
}

func (h *Home) wireGit(n Needs) error {
	if !n.WantsGit() && len(h.ledger.Git) == 0 {
		return nil
	}
	include := h.own(gitInclude)
	if err := h.write(Change{Path: include, after: string(n.gitConfig(h.bin, pathPrefix)), mode: 0o644}); err != nil {
		return err
	}
	path := h.globalGitConfig()
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		h.notef("unset GIT_CONFIG_GLOBAL and run `credd setup` again", "git is not wired: its global config is %s", path)
		return nil
	}
	text, _, err := readGitConfig(path)
	if err != nil {
		return err
	}
	if !replaceable(path) {
		if !strings.Contains(text, include) {
			h.notef("add to the end of its source: [include] path = "+GitQuote(include), "git is not wired: %s cannot be written", path)
		}
		return nil
	}
	record := h.ledger.Git[path]
	if text = withoutGitBlock(text); text != "" && !strings.HasSuffix(text, "\n") {
		text, record.AddedNewline = text+"\n", true
	}
	h.ledger.Git[path] = record
	return h.write(Change{Path: path, after: withGitBlock(text, include), mode: 0o644, view: hideGitValues})
}

func (h *Home) unwireGit(path string) error {
	text, exists, err := readFile(path)
	if err != nil || !exists {
		return err
	}
	wasLast := strings.HasSuffix(text, blockEnd+"\n")
	if text = withoutGitBlock(text); wasLast && h.ledger.Git[path].AddedNewline {
		text = strings.TrimSuffix(text, "\n")
	}
	return h.restore(Change{Path: path, after: text, view: hideGitValues}, text == "")
}

// readGitConfig has git, if there is one, say whether the file is well formed.
func readGitConfig(path string) (text string, exists bool, err error) {
	if text, exists, err = readFile(path); err != nil || !exists {
		return text, exists, err
	}
	if strings.HasSuffix(strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), `\`) {
		return "", true, unparsable(path, errors.New("its last line ends in a backslash, and would swallow the next"))
	}
	check := exec.Command("git", "config", "--file", "-", "--no-includes", "--list")
	check.Dir, check.Stdin = "/", strings.NewReader(text)
	check.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}
	_, err = check.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		if line := badLine.FindSubmatch(failed.Stderr); line != nil {
			return "", true, unparsable(path, fmt.Errorf("git cannot parse line %s", line[1]))
		}
	}
	return text, true, nil
}

var (
	badLine  = regexp.MustCompile(`bad config line (\d+)`)
	gitValue = regexp.MustCompile(`(?m)(=|://).*$`)
)

// hideGitValues is for the user's lines that move when the block does, since a
// helper or an insteadOf can hold a token.
func hideGitValues(text string) string {
	var shown strings.Builder
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(strings.TrimSpace(line), blockMark) {
			line = gitValue.ReplaceAllString(line, "${1}...")
		}
		shown.WriteString(line)
	}
	return shown.String()
}
