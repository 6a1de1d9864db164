package source

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"credd/internal/credential"
)

// progress says how far a module's folder has been read.
type progress uint8

const (
	unread  progress = iota
	reading          // a call to it from here on is a cycle
	finished
)

// isModuleFile leaves out hidden files, as tofu does.
func isModuleFile(base string) bool {
	extension := path.Ext(strings.TrimSuffix(base, ".json"))
	return (extension == ".tf" || extension == ".tofu") && base[0] != '.'
}

func isOverride(base string) bool {
	stem := strings.TrimSuffix(base, ".json")
	return strings.HasSuffix("_"+strings.TrimSuffix(stem, path.Ext(stem)), "_override")
}

// readModuleOf reads the module that a file is part of, or just that file if
// the user named it.
func (f *finder) readModuleOf(file string) {
	if file == f.start {
		f.readModuleFiles(path.Dir(file), []string{path.Base(file)})
	} else {
		f.readModule(path.Dir(file))
	}
}

func (f *finder) readModule(folder string) {
	if f.modules[folder] != unread {
		return
	}
	entries, err := fs.ReadDir(f.root.FS(), folder)
	if err != nil {
		f.addUnreadable(folder, credential.Tofu, err)
	}
	var files, overrides []string
	for _, entry := range entries {
		switch base := entry.Name(); {
		case entry.IsDir(), !isModuleFile(base), hasTofuTwin(base, entries):
		case isOverride(base):
			overrides = append(overrides, base)
		default:
			files = append(files, base)
		}
	}
	f.readModuleFiles(folder, append(files, overrides...))
}

// hasTofuTwin reports whether tofu reads NAME.tofu in place of this NAME.tf.
func hasTofuTwin(base string, sorted []fs.DirEntry) bool {
	stem, isJSON := strings.CutSuffix(base, ".json")
	stem, isTF := strings.CutSuffix(stem, ".tf")
	twin := stem + ".tofu"
	if isJSON {
		twin += ".json"
	}
	_, found := slices.BinarySearchFunc(sorted, twin, func(entry fs.DirEntry, name string) int {
		return strings.Compare(entry.Name(), name)
	})
	return isTF && found
}

func (f *finder) readModuleFiles(folder string, bases []string) {
	f.modules[folder] = reading
	var calls []call
	byName := map[string]int{}
	for _, base := range bases {
		for _, c := range moduleCalls(f.readHCL(path.Join(folder, base))) {
			if i, declared := byName[c.name]; declared && isOverride(base) {
				calls[i].override(c)
			} else {
				byName[c.name] = len(calls)
				calls = append(calls, c)
			}
		}
	}
	for _, c := range calls {
		f.addCall(folder, c)
	}
	f.modules[folder] = finished
}

func (f *finder) addCall(folder string, c call) {
	if c.source == nil {
		return
	}
	text, isLiteral := literal(c.source)
	constraint, _ := literal(c.version) // one that is built from a variable allows any version
	var s Source
	switch {
	case !isLiteral:
		s = fromVariable()
	case c.isProvider:
		s = parseProvider(text, constraint)
		s.RootModule = folder // until it is known which module calls this one
	case isLocalPath(text) && constraint == "":
		fault, found := f.followLocal(folder, text)
		if !found {
			return
		}
		s = fault
	default:
		s = parseModule(text, constraint)
	}
	at := c.source.Range()
	f.add(s.written(text, credential.Tofu), at.Filename, at.Start.Line)
}

func isLocalPath(text string) bool {
	first, _, hasSlash := strings.Cut(strings.ReplaceAll(text, `\`, "/"), "/")
	return hasSlash && (first == "." || first == "..")
}

// followLocal reads a local module, or returns why it cannot.
func (f *finder) followLocal(from, text string) (fault Source, found bool) {
	folder, err := f.resolve(path.Join(from, strings.ReplaceAll(text, `\`, "/")))
	switch {
	case errors.Is(err, errOutside):
		return skipped(err.Error()), true
	case err != nil:
		missing := Source{Address: Address{Kind: Missing}, Reason: "there is no such folder"}
		missing.Fix = "correct the path, or run `git submodule update --init` if it is in a submodule"
		return missing, true
	case f.modules[folder] == reading:
		return invalid("the module calls itself, directly or through others",
			"remove one call of the cycle"), true
	}
	f.callers[folder] = cmp.Or(f.callers[folder], from)
	f.readModule(folder)
	return Source{}, false
}

// inRootModule completes a provider with the module that calls its own, directly or
// through others, and with the version that is locked there.
func (f *finder) inRootModule(provider Source) Source {
	folder := provider.RootModule
	for steps := len(f.callers); steps > 0 && f.callers[folder] != ""; steps-- { // a unit can call itself
		folder = f.callers[folder]
	}
	provider.RootModule = f.shown(folder)
	lock, err := f.resolve(path.Join(folder, ".terraform.lock.hcl"))
	if err != nil {
		return provider
	}
	for _, block := range blocks(f.readShared(lock), "provider", "name") {
		locked, _ := literal(attribute(block.Body, "version"))
		if _, err := version.NewVersion(locked); err == nil && "https://"+block.Labels[0] == provider.URL {
			provider.Version = strings.TrimPrefix(provider.Version+", "+locked, ", ")
		}
	}
	return provider
}
