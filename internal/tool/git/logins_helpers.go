package git

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/userfile"
)

// userHelpers is what git's config says of the helpers that a rule would replace.
type userHelpers struct {
	home     string
	settings []setting
	// partial are the helpers for only some of a host's repositories: those under
	// an includeIf, or in a section with a path or a user. Each has the URL of its
	// whole host.
	partial []setting
	byURL   map[string]hostHelpers
	// byPath is set if some section is for only a part of a host.
	byPath bool
}

// hostHelpers are those for every repository at one URL, and those for only some.
type hostHelpers struct{ usual, partial []setting }

func readUserHelpers(home string) *userHelpers {
	// The variables of a `credd run` are no part of how this user's git is set up.
	settings, _ := gitSettings(outsideRepository) // with no git, nothing is in use
	settings = slices.DeleteFunc(settings, func(s setting) bool { return s.scope == "command" })

	u := &userHelpers{home: home, settings: settings, byURL: map[string]hostHelpers{}}
	narrow := slices.DeleteFunc(slices.Clone(settings), func(s setting) bool {
		return s.url == wholeHostOf(s.url) || s.url == wholeHostOf(s.url)+"/"
	})
	u.byPath = slices.ContainsFunc(narrow, func(s setting) bool { return s.name == "helper" })
	for _, s := range slices.Concat(narrow, conditionalHelpers(maxIncludeDepth)) {
		if s.name == "helper" && s.value != "" && !isOurs(s) {
			s.url = wholeHostOf(s.url)
			u.partial = append(u.partial, s)
		}
	}
	return u
}

// wholeHostOf returns a section's URL without its user and path.
func wholeHostOf(url string) string {
	_, host, _ := credential.SplitURL(url)
	_, host = credential.CutUser(host)
	if scheme, _, hasScheme := strings.Cut(url, "://"); hasScheme {
		return scheme + "://" + host
	}
	return host
}

// maxIncludeDepth is git's own limit, which ends a cycle.
const maxIncludeDepth = 10

// conditionalHelpers returns the helpers in the files that includeIf names, whatever
// its condition. The options choose the config to start from.
func conditionalHelpers(depth int, options ...string) []setting {
	if depth == 0 {
		return nil
	}
	var helpers []setting
	for _, include := range listConfig(`^includeif\..*\.path$`, append([]string{"--type=path"}, options...)) {
		path := include.value
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(include.file), path)
		}
		file := []string{"--includes", "--file", path}
		helpers = slices.Concat(helpers,
			listConfig(`^credential\.(.*\.)?helper$`, file), conditionalHelpers(depth-1, file...))
	}
	return helpers
}

// listConfig returns no settings for a file that is missing, as git ignores it too.
func listConfig(keys string, options []string) []setting {
	args := slices.Concat([]string{"config", "--show-origin", "--null"}, options, []string{"--get-regexp", keys})
	cmd := exec.Command("git", args...)
	cmd.Dir = outsideRepository
	out, _ := cmd.Output()
	var settings []setting
	for fields := strings.Split(string(out), "\x00"); len(fields) >= 2; fields = fields[2:] {
		settings = append(settings, parseSetting(fields[0], fields[1]))
	}
	return settings
}

func (u *userHelpers) at(url string) hostHelpers {
	if !u.byPath { // git is then run once for a host, and not for each repository
		url = wholeHostOf(url)
	}
	h, known := u.byURL[url]
	if known {
		return h
	}
	h.usual = helpersIn(applying(u.settings, url))
	// Once a rule is wired, its section has dropped every other helper.
	isWired := len(h.usual) == 1 && isOurs(h.usual[0]) && h.usual[0].url != ""
	if len(u.partial) > 0 && !isWired {
		h.partial = slices.DeleteFunc(applying(u.partial, url), func(p setting) bool {
			return slices.ContainsFunc(h.usual, func(s setting) bool { return s.value == p.value })
		})
	}
	u.byURL[url] = h
	return h
}

// reads reports whether a `store` among the helpers reads the file that l is in.
func (u *userHelpers) reads(helpers []setting, l *credfile.Login) bool {
	return slices.ContainsFunc(filesOfStores(helpers, u.home), func(path string) bool {
		return userfile.SameFile(path, l.File)
	})
}

// guard holds back each login whose rule would take the place of a helper that
// may give another.
func (u *userHelpers) guard(logins []*credfile.Login) {
	for _, l := range logins {
		helpers := u.at(l.URL)
		for _, h := range helpers.usual {
			l.Unfit = cmp.Or(l.Unfit, whyNeeded(h, u.reads(helpers.usual, l)))
		}
		for _, h := range helpers.partial {
			if u.givesAnother(h, l) {
				l.Unfit = cmp.Or(l.Unfit, "a rule would replace "+h.title()+", which some repositories use")
			}
		}
	}
}

// whyNeeded returns "" if a rule for a login can take the place of a helper.
func whyNeeded(h setting, isStored bool) string {
	isKeychain := h.runs("git-credential-osxkeychain") || h.runs("git-credential-libsecret")
	switch {
	case isOurs(h), h.runs(storeHelper), h.runs(cacheHelper):
		return ""
	case isKeychain && isStored: // git gives each login that works to both
		return ""
	case isKeychain:
		return "a rule would replace " + h.title() + ", which may have another login"
	}
	// It may make tokens of its own, of which the file has a copy that will soon expire.
	return "a rule would replace " + h.title() + ", which may be what renews it"
}

// givesAnother reports whether the repositories that have this helper may get
// another login than l, or may be the only ones to get l.
func (u *userHelpers) givesAnother(h setting, l *credfile.Login) bool {
	if !h.runs(storeHelper) {
		return !h.runs(cacheHelper)
	}
	files := storeFormat().Read(filesOfStores([]setting{h}, u.home)...)
	return slices.ContainsFunc(credfile.Logins(files), func(other *credfile.Login) bool {
		return other.Pattern == l.Pattern && (!other.Is(l.Credential) || userfile.SameFile(other.File, l.File))
	})
}

func defaultStoreFiles(home string) []string {
	return []string{
		filepath.Join(home, storeFileName),
		filepath.Join(userfile.ConfigHome(home), "git", "credentials"),
	}
}

// filesOfStores returns the files that the `store` helpers among the settings read.
func filesOfStores(settings []setting, home string) []string {
	var paths []string
	for _, s := range settings {
		if s.name != "helper" || !s.runs(storeHelper) {
			continue
		}
		path, named := fileOption(s.value, home)
		switch {
		case !named:
			paths = append(paths, defaultStoreFiles(home)...)
		case filepath.IsAbs(path): // any other is a different file in each repository
			paths = append(paths, path)
		}
	}
	return paths
}

// fileOption returns the argument of a helper's --file, as a shell would expand it.
func fileOption(helper, home string) (path string, named bool) {
	match := regexp.MustCompile(`\s--file[=\s]\s*("[^"]*"|'[^']*'|\S+)`).FindStringSubmatch(helper)
	if match == nil {
		return "", false
	}
	path = strings.Trim(match[1], `"'`)
	if match[1][0] != '\'' {
		path = os.ExpandEnv(path)
	}
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(home, rest)
	}
	return path, true
}
