package git

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/gitconfig"
	"credd/internal/tool/lookup"
)

// The ways of running git.
const (
	// Program is git outside any repository, as when it clones, or tofu fetches a module.
	Program = "git"
	// inRepository is git in the repository around the working folder.
	inRepository = "git in this repository"
	// sendingPath is git in a repository that sets credential.useHttpPath for itself.
	sendingPath = "git with useHttpPath"
)

// A Model is git's config, and the files of logins that go with it.
type Model struct {
	scope         lookup.Scope
	outside, here byHost
	err           error // why git could not list its config
	netrc         netrcLogins
	stores        stores
	isCredd       map[string]bool // by a helper's program

	// partial are the helpers for only some of a host's repositories.
	partial func() byHost
}

// Read has git list its config.
func Read(scope lookup.Scope) *Model {
	m := &Model{scope: scope, isCredd: map[string]bool{}, netrc: readNetrc(scope.Home)}
	config, err := gitconfig.Read(gitconfig.Outside, os.Environ())
	if scope.Lasting {
		config = config.Where(func(s gitconfig.Setting) bool { return s.Scope != gitconfig.Command })
	}
	here := config
	if scope.InRepository && err == nil {
		here, _ = gitconfig.Read("", os.Environ()) // git reports a repository's broken config at every turn
	}
	m.outside, m.here, m.err = indexByHost(config), indexByHost(here), err
	m.partial = sync.OnceValue(func() byHost { return indexByHost(partialHelpers(config)) })
	m.stores = stores{home: scope.Home, byPath: map[string]*store{}}
	for _, helper := range here.Named("credential", "helper") {
		if helper.IsCredd() {
			program := helper.Program()
			if _, known := m.isCredd[program]; !known {
				m.isCredd[program] = lookup.IsCredd(program, gitconfig.CreddHelper)
			}
		}
	}
	return m
}

// Programs lists the ways of running git that its config tells apart.
func (m *Model) Programs() []lookup.Program {
	git := lookup.Program{Name: Program, Heading: Program, Client: credential.Git, OwnsFiles: true}
	if git.Present = !errors.Is(m.err, gitconfig.ErrNoGit); git.Present {
		git.Err = m.err
	}
	here, withPath := git, git
	here.Name, withPath.Name, withPath.Present = inRepository, sendingPath, false
	if slices.Equal(m.here.all, m.outside.all) {
		return []lookup.Program{git, withPath}
	}
	return []lookup.Program{git, here, withPath}
}

func (m *Model) configOf(program string) byHost {
	if program == inRepository {
		return m.here
	}
	return m.outside
}

// Files returns the netrc files, and the files of every `store` helper that is or may be in use.
func (m *Model) Files() []*credfile.File {
	files := slices.Clone(m.netrc.files)
	helpers := slices.Concat(m.here.all.Named("credential", "helper"), m.partial().all)
	for _, s := range m.stores.readBy(append(helpers, gitconfig.Setting{Value: "store"})) {
		files = append(files, s.file)
	}
	return files
}

// URLs lists those that a header, an insteadOf or a stored login is for.
func (m *Model) URLs() []string {
	var urls []string
	for _, s := range m.here.all {
		switch {
		case s.Is("http", "extraHeader"):
			urls = append(urls, s.Subsection)
		case s.Is("url", "insteadOf"):
			urls = append(urls, s.Value)
		}
	}
	for _, l := range credfile.Logins(m.Files()) {
		urls = append(urls, l.URL)
	}
	urls = slices.DeleteFunc(urls, func(url string) bool { return !isWeb(url) })
	for i, url := range urls {
		urls[i] = credential.ParseAddress(url).WithoutLogin()
	}
	return urls
}

// isWeb is false of a URL without a scheme, which git takes for ssh or a folder.
func isWeb(url string) bool {
	scheme, _, hasScheme := strings.Cut(url, "://")
	return hasScheme && credential.IsWeb(scheme)
}

// wiringFix is the fix for a git that does not call credd.
func (m *Model) wiringFix() string {
	variables, _ := includeEnv(filepath.Join(m.scope.Volume, includeName))
	return m.scope.WiringFix(variables...)
}
