package git

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper"
)

// git's own helpers.
const (
	storeHelper = "git-credential-store"
	cacheHelper = "git-credential-cache"
)

// A setting is one line of git's config that bears on logins.
type setting struct {
	scope, file string // file is empty for the environment
	key         string
	url, name   string // the parts of key
	value       string // may hold a secret
	hasValue    bool   // a key with no = is true, and one with nothing after it false
	alone       bool   // it is the only one in the environment
}

const (
	settingKeys = `^credential\.|^http\.(.*\.)?(extraheader|sslcainfo|postbuffer)$` +
		`|^url\..*\.(push)?insteadof$|^remote\..*\.url$`

	// outsideRepository is a folder where only the user's own config applies.
	outsideRepository = string(os.PathSeparator)
)

// gitSettings returns them in the order that git reads them, from a folder.
func gitSettings(dir string) ([]setting, error) {
	cmd := exec.Command("git", "config", "--show-scope", "--show-origin", "--null", "--get-regexp",
		settingKeys)
	// GIT_CONFIG would make this one command read another file than the rest of git.
	cmd.Dir, cmd.Env = dir, slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_CONFIG=") || dir == outsideRepository &&
			strings.HasPrefix(variable, "GIT_DIR=")
	})
	out, err := cmd.Output()
	failed, ok := errors.AsType[*exec.ExitError](err)
	if err != nil && (!ok || failed.ExitCode() != 1) { // 1 is for none
		return nil,
			failure.Fault.Failf("git cannot read its config").WithHint("git config --list >/dev/null")
	}
	var settings []setting
	for fields := strings.Split(string(out), "\x00"); len(fields) >= 3; fields = fields[3:] {
		s := parseSetting(fields[1], fields[2])
		s.scope = fields[0]
		settings = append(settings, s)
	}
	// git lists the environment's last.
	if i := slices.IndexFunc(settings, func(s setting) bool { return s.scope == "command" }); i >= 0 {
		settings[i].alone = i == len(settings)-1
	}
	return settings, nil
}

// parseSetting reads one origin and entry of `git config --show-origin --null`.
func parseSetting(origin, entry string) setting {
	var s setting
	file, isFile := strings.CutPrefix(origin, "file:")
	if isFile {
		s.file = file
	}
	s.key, s.value, s.hasValue = strings.Cut(entry, "\n")
	dot := strings.LastIndexByte(s.key, '.')
	_, s.url, _ = strings.Cut(s.key[:dot], ".")
	s.name = s.key[dot+1:]
	return s
}

// applying returns the settings that git applies to a URL. git says which, when
// each is put to it under a name of its own.
func applying(settings []setting, url string) []setting {
	settings = slices.DeleteFunc(slices.Clone(settings), func(s setting) bool {
		return strings.HasPrefix(s.key, "url.") || strings.HasPrefix(s.key, "remote.")
	})
	var probes strings.Builder
	for i, s := range settings {
		fmt.Fprintf(&probes, "[probe %s]\nk%d\n", Quote(s.url), i)
	}
	cmd := exec.Command("git", "config", "--file", "-", "--get-urlmatch", "probe", url)
	cmd.Dir, cmd.Stdin = outsideRepository, strings.NewReader(probes.String())
	out, _ := cmd.Output() // it fails if none matches
	matched := strings.Fields(string(out))
	scheme, host, _ := credential.SplitURL(url)
	var applied []setting
	for i, s := range settings {
		// For credentials alone, git also takes a part of a URL.
		isPart := s.url == "" || s.url == scheme+"://" || s.url == host
		if isPart || slices.Contains(matched, "probe.k"+strconv.Itoa(i)) {
			applied = append(applied, s)
		}
	}
	return applied
}

// helpersIn returns the helpers that git runs, in order.
func helpersIn(settings []setting) []setting {
	var helpers []setting
	for _, s := range settings {
		switch {
		case s.name != "helper":
		case s.value == "":
			helpers = nil
		default:
			helpers = append(helpers, s)
		}
	}
	return helpers
}

// last returns the last setting of a name, or the zero setting.
func last(settings []setting, name string) setting {
	for _, s := range slices.Backward(settings) {
		if s.name == name {
			return s
		}
	}
	return setting{}
}

func usesPath(settings []setting) bool {
	s := last(settings, "usehttppath")
	return s.key != "" && (!s.hasValue || !helper.IsFalse(s.value))
}

// authorization returns the extraHeader that gives git a login, if one does. An
// empty extraHeader drops those before it.
func authorization(settings []setting) (header setting, found bool) {
	for _, s := range settings {
		switch {
		case s.name != "extraheader":
		case s.value == "":
			found = false
		case isAuthorization(s):
			header, found = s, true
		}
	}
	return header, found
}

func isAuthorization(header setting) bool {
	return strings.HasPrefix(strings.ToLower(header.value), "authorization:")
}

var firstWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^!?\s*(?:'((?:[^']|'\\'')*)'|"([^"]*)"|([\w./+@-]+))(?:\s|$)`)
})

// program returns the name or path of what a helper runs, and "" for a script.
func (s setting) program() string {
	m := firstWord().FindStringSubmatch(s.value)
	if m == nil {
		return ""
	}
	word := strings.ReplaceAll(m[1], `'\''`, "'") + m[2] + m[3]
	if s.value[0] != '!' && !filepath.IsAbs(word) {
		return "git-credential-" + word
	}
	return word
}

// title names a helper without its arguments.
func (s setting) title() string {
	name := "a shell helper"
	if program := s.program(); program != "" {
		name = fmt.Sprintf("the helper %q", strings.TrimPrefix(filepath.Base(program), "git-credential-"))
	}
	return name + " in " + s.place()
}

func (s setting) place() string { return cmp.Or(s.file, "GIT_CONFIG_* variables") }

func (s setting) runs(program string) bool { return filepath.Base(s.program()) == program }
