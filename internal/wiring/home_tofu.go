package wiring

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/tofurc"
)

func (h *Home) tofuDir() string { return filepath.Join(h.dir, ".terraform.d") }

func (h *Home) tofuLink() string { return filepath.Join(h.tofuDir(), "plugins", TofuHelperLink) }

// AddTofu plans what tofu needs for n, on top of what it has. No variable adds
// a helper, so this is the one thing that `credd run` must leave in a home.
func (h *Home) AddTofu(n Needs) error { return h.wireTofu(n, true) }

func (h *Home) wireTofu(n Needs, keepOwn bool) error {
	dropIn := filepath.Join(h.tofuDir(), tofuDropIn)
	// A docker rule alone is no reason for one command to leave files behind.
	if !n.WantsTofu() && (keepOwn || len(n.Docker) == 0 && !exists(dropIn)) {
		return nil
	}
	var has tofurc.File
	files := slices.Concat(OpenTofu.ConfigFiles(h.dir), Terraform.ConfigFiles(h.dir))
	slices.Sort(files)
	for _, path := range slices.Compact(files) {
		if path == dropIn && !keepOwn {
			continue
		}
		file, err := ReadTofuFile(path)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(file.Helpers, func(name string) bool { return name != HelperName }) && n.WantsTofu() {
			h.notef("replace that block with: "+TofuBlock, "tofu is not wired: it takes one credentials_helper, and %s has another", path)
		}
		has.Helpers, has.OCIHosts = append(has.Helpers, file.Helpers...), append(has.OCIHosts, file.OCIHosts...)
		has.OCIDefault = has.OCIDefault || file.OCIDefault
	}
	if variable, path := TofuOverride(); variable != "" && n.WantsTofu() {
		if file, _ := ReadTofuFile(path); !slices.Contains(file.Helpers, HelperName) {
			h.notef("unset it, or add to that file: "+TofuBlock, "tofu is not wired while %s is set: it reads only %s", variable, path)
		}
	}
	if !exists(h.tofuDir()) {
		// tofu reads its XDG drop-ins only while this folder does not exist.
		for _, path := range OpenTofu.ConfigFiles(h.dir) {
			if isDropIn(filepath.Base(path)) {
				h.link(path, filepath.Join(h.tofuDir(), filepath.Base(path)))
			}
		}
	}
	if n.WantsTofu() {
		h.linkTofuHelper()
	}
	text := string(n.tofuConfig(has))
	if own, exists, _ := readFile(dropIn); exists && keepOwn {
		text = own + strings.TrimPrefix(text, generated)
	}
	return h.write(Change{Path: dropIn, after: text, mode: 0o644})
}

func (h *Home) linkTofuHelper() {
	path := h.tofuLink()
	switch target, _ := os.Readlink(path); {
	case !exists(path), filepath.Base(target) == TofuHelper && slices.Contains(h.ledger.Made, path):
		h.link(filepath.Join(h.bin, TofuHelper), path)
	case !IsHelper(path, TofuHelper):
		h.notef("move it away and run `credd setup` again", "tofu is not wired: %s is another program", path)
	}
}

func (h *Home) unwireTofu() {
	h.removeIfMade(h.tofuLink())
	h.removeIfMade(filepath.Join(h.tofuDir(), tofuDropIn))
	// If the folder has to stay it still hides the XDG drop-ins, so their links stay too.
	var links []string
	for _, dir := range []string{h.tofuDir(), filepath.Dir(h.tofuLink())} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			switch path := filepath.Join(dir, entry.Name()); {
			case !slices.Contains(h.ledger.Made, path):
				return
			case isDropIn(entry.Name()) && isLink(path):
				links = append(links, path)
			}
		}
	}
	for _, path := range links {
		h.removeIfMade(path)
	}
}
