package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/userfile"
)

// The limits of one search. A file is also limited to userfile.MaxBytes.
const (
	MaxFiles   = 10_000    // of the kinds that are read
	maxEntries = 1_000_000 // files and folders of any kind
	maxSources = 100_000
)

// These hold copies of other repositories, whose sources are fetched elsewhere.
var ignoredFolders = []string{
	".git", ".terraform", ".terragrunt-cache", ".terragrunt-stack", ".venv", "node_modules", "vendor",
}

var errOutside = errors.New("it leads out of the repository, and is not followed")

// A finder is one search. Its names are slash-separated, and relative to root.
type finder struct {
	root    *os.Root
	typed   string // the folder or file as the user named it
	start   string // its name
	modules map[string]progress
	callers map[string]string   // by a local module's folder, the first folder that calls it
	shared  map[string]hcl.Body // what readShared has read
	files   int                 // read so far
	found   []Source
	seen    map[Source]bool
}

// Find returns the sources under a folder, or in one file. It also reads the
// local modules that they call, within the enclosing git repository.
func Find(name string) ([]Source, error) {
	start, err := realPath(name)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(enclosingRepository(start))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f := &finder{root: root, typed: name, modules: map[string]progress{},
		callers: map[string]string{}, shared: map[string]hcl.Body{}, seen: map[Source]bool{}}
	f.start, _ = filepath.Rel(root.Name(), start) // both are absolute
	files, err := f.list()
	if err != nil {
		return nil, err
	}
	if isFolder(start) {
		f.readRemotes(f.start)
	} else if len(files) == 0 {
		return nil, failure.Fault.Failf("%q is not a kind of file that holds sources", name).
			WithHint("name a folder, or one of " + FileNames)
	}
	for _, file := range files {
		readerOf(path.Base(file))(f, file)
	}
	switch {
	case f.files > MaxFiles:
		return nil, f.tooMany("10,000 files to read")
	case len(f.found) > maxSources:
		return nil, f.tooMany("100,000 sources")
	}
	for i, s := range f.found {
		if s.RootModule != "" {
			f.found[i] = f.inRootModule(s)
		}
	}
	return f.found, nil
}

// FileNames tells a person which files are read.
const FileNames = "*.tf, *.tofu, terragrunt.hcl, terragrunt.stack.hcl, .gitmodules, Dockerfile and Containerfile"

// Files with these names can hold sources too. They are named, and not read.
var unreadFiles = []string{
	"*.tftest.hcl", "*.tofutest.hcl", "*.tfcomponent.hcl",
	"compose.y*ml", "docker-compose*.y*ml", ".gitlab-ci.yml",
	"Chart.yaml", "helmfile.yaml", "kustomization.y*ml",
}

// readerOf returns the reader of a file's name, or nil if it holds no sources.
func readerOf(base string) func(f *finder, file string) {
	switch {
	case isModuleFile(base):
		return (*finder).readModuleOf
	case base == "terragrunt.hcl", base == "terragrunt.hcl.json":
		return (*finder).readUnit
	case base == "terragrunt.stack.hcl":
		return (*finder).readStack
	case base == ".gitmodules":
		return (*finder).readSubmodules
	case isDockerfile(base):
		return (*finder).readDockerfile
	}
	for _, pattern := range unreadFiles {
		if matches, _ := path.Match(pattern, base); matches {
			return (*finder).addUnread
		}
	}
	return nil
}

// list reads no file, so that too large a folder is refused quickly.
func (f *finder) list() (files []string, err error) {
	entries := 0
	top := filepath.Join(f.root.Name(), f.start)
	err = filepath.WalkDir(top, func(full string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(f.root.Name(), full)
		entries++
		switch {
		case err != nil && full == top:
			return err
		case err != nil:
			f.addUnreadable(name, "", err)
		case entries > maxEntries:
			return f.tooMany("1,000,000 files and folders")
		case entry.IsDir() && full != top && slices.Contains(ignoredFolders, entry.Name()):
			return fs.SkipDir
		case entry.IsDir(), readerOf(entry.Name()) == nil:
		case len(files) == MaxFiles:
			return f.tooMany("10,000 files to read")
		default:
			files = append(files, name)
		}
		return nil
	})
	return files, err
}

func (f *finder) tooMany(limit string) error {
	return failure.Fault.Failf("%q has more than the limit of %s", f.typed, limit).
		WithHint("check its folders one at a time")
}

// shown returns a file's path as it is reached from the user's folder.
func (f *finder) shown(name string) string {
	fromStart, _ := filepath.Rel(f.start, name)
	return filepath.Join(f.typed, fromStart)
}

// add reports a source once, however many files include the one that has it.
func (f *finder) add(s Source, file string, line int) {
	s.Where = Place{f.shown(file), line}
	if !f.seen[s] {
		f.seen[s], f.found = true, append(f.found, s)
	}
}

// unparsable is the fault of a file. It quotes nothing, since any line may be a secret.
func unparsable(format string) Source {
	return invalid("the file is not valid "+format+", so its sources were not checked", "correct the file")
}

func (f *finder) addUnread(file string) {
	f.add(skipped("check does not read this kind of file"), file, 0)
}

// addUnreadable names no fault, since a client may not need the file, or have no
// limit on its size.
func (f *finder) addUnreadable(name string, client credential.Client, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	f.add(skipped(fmt.Sprintf("it was not read: %v", err)).written("", client), name, 0)
}

// read returns a file's text, or reports why it cannot.
func (f *finder) read(name string, client credential.Client) (text []byte, ok bool) {
	f.files++
	if f.files > MaxFiles || len(f.found) > maxSources {
		return nil, false // Find refuses the whole folder
	}
	resolved, err := f.resolve(name)
	if err == nil {
		text, err = userfile.ReadIn(f.root, resolved)
	}
	if err != nil {
		f.addUnreadable(name, client, err)
		return nil, false
	}
	err = userfile.CheckLineEnds(text)
	if err != nil {
		f.add(invalid(fmt.Sprintf("it cannot be read: %v", err), "correct the file").written("", client), name, 0)
	}
	return text, err == nil
}

// resolve returns the name that links lead to, so that each folder has only one.
func (f *finder) resolve(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", errOutside
	}
	full, err := filepath.EvalSymlinks(filepath.Join(f.root.Name(), name))
	if err != nil {
		return "", err
	}
	resolved, err := filepath.Rel(f.root.Name(), full)
	if err != nil || !filepath.IsLocal(resolved) {
		return "", errOutside
	}
	return resolved, nil
}

// realPath follows the links of a folder, or of the folder that holds a file.
func realPath(name string) (string, error) {
	full, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	if isFolder(full) {
		return filepath.EvalSymlinks(full)
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(full))
	return filepath.Join(folder, filepath.Base(full)), err
}

// enclosingRepository returns the nearest folder that has a .git, or else the
// folder that the search starts in.
func enclosingRepository(start string) string {
	if !isFolder(start) {
		start = filepath.Dir(start)
	}
	for folder := start; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			return folder
		}
	}
	return start
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
