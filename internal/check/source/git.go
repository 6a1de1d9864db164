package source

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"credd/internal/credential"
	"credd/internal/gitconfig"
	"credd/internal/userfile"
)

// A gitURL is the url of a submodule or of a remote.
type gitURL struct {
	gitconfig.Setting
	line int
}

var urlLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^\s*(\[.*\]\s*)?url\s*(=|$)`)
})

// gitURLs returns the url keys of one kind of section, and the config that has them.
func gitURLs(text []byte, section string) ([]gitURL, gitconfig.Config, error) {
	config, err := gitconfig.Parse(text)
	// git gives no line numbers, but it lists the keys in the file's order.
	var lines []int
	for i, line := range bytes.Split(text, []byte("\n")) {
		if urlLine().Match(line) {
			lines = append(lines, i+1)
		}
	}
	var urls []gitURL
	for i, s := range config.Where(func(s gitconfig.Setting) bool { return s.Name == "url" }) {
		if s.Section == section && i < len(lines) {
			urls = append(urls, gitURL{s, lines[i]})
		}
	}
	return urls, config, err
}

// addGitFailure reports a file that git could not list.
func (f *finder) addGitFailure(file string, err error) {
	if bad, ok := errors.AsType[*gitconfig.SyntaxError](err); ok {
		f.add(unparsable("git config").written("", credential.Git), file, bad.Line)
	} else {
		f.addUnreadable(file, credential.Git, err)
	}
}

func (f *finder) readSubmodules(file string) {
	text, ok := f.read(file, credential.Git)
	if !ok {
		return
	}
	submodules, config, err := gitURLs(text, "submodule")
	if err != nil {
		f.addGitFailure(file, err)
	}
	origin := sync.OnceValue(func() string { return f.origin(path.Dir(file)) })
	updates := map[string]string{}
	for _, s := range config.Named("submodule", "update") {
		updates[s.Subsection] = s.Value
	}
	for _, submodule := range submodules {
		var s Source
		switch {
		case updates[submodule.Subsection] == "none":
			s = skipped("it has update = none, so git does not fetch it")
		case !isLocalPath(submodule.Value):
			s = parseGit(submodule.Value, "")
		case origin() == "":
			s = skipped("it is relative to the repository's remote, and there is none")
		default:
			s = parseGit(relativeURL(origin(), submodule.Value), "")
		}
		f.add(s.written(submodule.Value, credential.Git), file, submodule.line)
	}
}

// relativeURL resolves a submodule's URL as git does: the remote is a folder,
// and each leading ../ takes a part off it.
func relativeURL(remote, relative string) string {
	remote, separator := strings.TrimSuffix(remote, "/"), "/"
	for {
		first, rest, hasSlash := strings.Cut(relative, "/")
		if !hasSlash || first != "." && first != ".." {
			return remote + separator + strings.TrimSuffix(relative, "/")
		}
		relative = rest
		if i := strings.LastIndexAny(remote, "/"); first == ".." && i >= 0 {
			remote = remote[:i]
		} else if i := strings.LastIndexByte(remote, ':'); first == ".." && i >= 0 {
			remote, separator = remote[:i], ":"
		}
	}
}

func (f *finder) readRemotes(folder string) {
	remotes, file, err := f.remotes(folder)
	if err != nil {
		f.addGitFailure(file, err)
	}
	for _, remote := range remotes {
		f.add(parseGit(remote.Value, "").written(remote.Value, credential.Git), file, remote.line)
	}
}

// origin returns the URL of the remote named origin, or else of the first.
func (f *finder) origin(folder string) string {
	remotes, _, _ := f.remotes(folder) // the top folder's failure is reported once, with its remotes
	var first string
	for _, remote := range remotes {
		if remote.Subsection == "origin" {
			return remote.Value
		}
		first = cmp.Or(first, remote.Value)
	}
	return first
}

// remotes returns those of the repository whose top is folder, if there is one.
func (f *finder) remotes(folder string) (remotes []gitURL, file string, err error) {
	dotGit, err := f.resolve(path.Join(folder, ".git"))
	if err != nil {
		return nil, "", nil
	}
	gitDir := filepath.Join(f.root.Name(), dotGit)
	// In a worktree or a submodule, .git is a file that names git's folder.
	if pointer, err := userfile.ReadIn(f.root, dotGit); err == nil {
		gitDir = pointedAt(filepath.Dir(gitDir), bytes.TrimPrefix(pointer, []byte("gitdir:")))
		if common, err := readIn(gitDir, "commondir"); err == nil {
			gitDir = pointedAt(gitDir, common)
		}
	}
	text, err := readIn(gitDir, "config")
	if err != nil {
		return nil, "", nil
	}
	file, _ = filepath.Rel(f.root.Name(), filepath.Join(gitDir, "config"))
	remotes, _, err = gitURLs(text, "remote")
	return remotes, file, err
}

func pointedAt(from string, pointer []byte) string {
	target := string(bytes.TrimSpace(pointer))
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(from, target)
}

func readIn(folder, name string) ([]byte, error) {
	if !isFolder(folder) {
		return nil, fs.ErrNotExist // opening a pipe would never return
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return userfile.ReadIn(root, name)
}
