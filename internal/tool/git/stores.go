package git

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/gitconfig"
	"credd/internal/userfile"
)

// stores are the files of git's `store` helpers, each read when it is first needed.
type stores struct {
	home   string
	byPath map[string]*store // nil for a file that is missing
}

// A store is one such file.
type store struct {
	file *credfile.File
	// answers has the first line that fits each request, which is the one that git takes.
	answers map[storeRequest]*credfile.Login
	byName  map[string][]*credfile.Login // by the host's name, in normal form
}

// A storeRequest is what git asks a helper. Its parts are compared byte for byte.
type storeRequest struct {
	credential.Address // with no path, unless git sends it
	user               string
	hasUser            bool
}

// readBy returns the stores that these helpers read, in order and each once.
func (s stores) readBy(helpers gitconfig.Config) []*store {
	var found []*store
	for _, helper := range helpers {
		for _, path := range s.pathsOf(helper) {
			if read := s.at(path); read != nil && !slices.Contains(found, read) {
				found = append(found, read)
			}
		}
	}
	return found
}

func (s stores) at(path string) *store {
	if known, isKnown := s.byPath[path]; isKnown {
		return known
	}
	for _, known := range s.byPath {
		if known != nil && known.file.IsAt(path) {
			s.byPath[path] = known
			return known
		}
	}
	s.byPath[path] = nil
	for _, file := range storeFormat().Read(path) {
		s.byPath[path] = newStore(file)
	}
	return s.byPath[path]
}

func newStore(file *credfile.File) *store {
	s := &store{file, map[storeRequest]*credfile.Login{}, map[string][]*credfile.Login{}}
	for _, l := range file.Logins {
		target, isWeb := l.Target()
		if !isWeb || !l.InUse() {
			continue
		}
		s.byName[target.Name] = append(s.byName[target.Name], l)
		whole := credential.ParseAddress(l.URL)
		for _, address := range []credential.Address{whole, {Scheme: whole.Scheme, Host: whole.Host}} {
			for _, request := range []storeRequest{{Address: address}, {address, l.Credential.Username, true}} {
				if s.answers[request] == nil {
					s.answers[request] = l
				}
			}
		}
	}
	return s
}

// pathsOf returns the files that a helper reads, if it is `store`.
func (s stores) pathsOf(helper gitconfig.Setting) []string {
	if !helper.Runs(gitconfig.StoreHelper) {
		return nil
	}
	option := fileOption.FindStringSubmatch(helper.Value)
	if option == nil {
		return []string{
			filepath.Join(s.home, storeFileName),
			filepath.Join(userfile.ConfigHome(s.home), "git", "credentials"),
		}
	}
	// git hands the helper's command to a shell.
	path := strings.Trim(option[1], `"'`)
	if option[1][0] != '\'' {
		path = os.ExpandEnv(path)
	}
	path = userfile.ExpandHome(path, s.home)
	if !filepath.IsAbs(path) {
		return nil // it is another file in each repository
	}
	return []string{path}
}

var fileOption = regexp.MustCompile(`\s--file[=\s]\s*("[^"]*"|'[^']*'|\S+)`)
