package tofu

import (
	"os"
	"path/filepath"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/tofurc"
	"credd/internal/tool/docker"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// credd's own files in ~/.terraform.d.
const (
	dropInName    = "credd.tfrc"
	runDropInName = "credd-run.tfrc" // there only while a `credd run` is
)

func helperLink(home string) string {
	return filepath.Join(dropInDir(home), "plugins", wiring.TofuHelperLink)
}

// WireHome writes a drop-in and links the helper. The user's rc files stay as they are.
func (Tool) WireHome(p *wiring.Plan, n wiring.Needs) error {
	dropIn, err := userfile.Load(filepath.Join(dropInDir(p.Home), dropInName))
	if !n.Wants(credential.Tofu) && len(n.Docker) == 0 && !dropIn.Exists {
		return nil
	}
	if err != nil {
		return err
	}
	has, err := blocksAtHome(p, n, dropInName, runDropInName)
	if err != nil {
		return err
	}
	if slices.Contains(n.ExactOnly, credential.Docker) {
		// tofu would prefer credd as its default to the credsStore that the user has kept.
		keyring, _ := docker.KeyringHosts(p.Home)
		has.OCIDefault = has.OCIDefault || keyring != ""
	}
	text := configText(n, has)
	if !userfile.Replaceable(dropIn.Path) {
		if blocksNotIn(text, dropIn.Text) != "" {
			p.Notes.Addf("add to your CLI config: "+HelperBlock,
				"tofu is not wired: %s cannot be written", dropIn.Path)
		}
		return nil
	}
	if err := trimRunDropIn(p, text); err != nil {
		return err
	}
	planLinks(p, n)
	p.Write(dropIn, text, wiring.FileOptions{Mode: 0o644, ListsHosts: true})
	return nil
}

// blocksAtHome returns what the rc files and drop-ins hold, but for those of these names.
func blocksAtHome(p *wiring.Plan, n wiring.Needs, ignore ...string) (tofurc.File, error) {
	var has tofurc.File
	files := slices.Concat(OpenTofu.ConfigFiles(p.Home), Terraform.ConfigFiles(p.Home))
	slices.Sort(files)
	for _, path := range slices.Compact(files) {
		if slices.Contains(ignore, filepath.Base(path)) {
			continue
		}
		file, err := ReadConfig(path)
		if err != nil {
			return has, err
		}
		isAnother := func(helper string) bool { return helper != wiring.HelperName }
		if n.Wants(credential.Tofu) && slices.ContainsFunc(file.Helpers, isAnother) {
			p.Notes.Addf("replace that block with: "+HelperBlock,
				"tofu is not wired: it takes one credentials_helper, and %s has another", path)
		}
		has.Helpers = append(has.Helpers, file.Helpers...)
		has.OCIHosts = append(has.OCIHosts, file.OCIHosts...)
		has.OCIDefault = has.OCIDefault || file.OCIDefault
	}
	return has, nil
}

// planLinks links the helper, and the drop-ins that ~/.terraform.d would hide.
func planLinks(p *wiring.Plan, n wiring.Needs) {
	dir := dropInDir(p.Home)
	if !userfile.Exists(dir) {
		// tofu reads its XDG drop-ins only while this folder does not exist.
		for _, path := range OpenTofu.ConfigFiles(p.Home) {
			if isDropIn(filepath.Base(path)) {
				p.Link(path, filepath.Join(dir, filepath.Base(path)))
			}
		}
	}
	if !n.Wants(credential.Tofu) {
		return
	}
	noteOverride(p)
	link := helperLink(p.Home)
	target, _ := os.Readlink(link)
	switch {
	case !userfile.Exists(link), filepath.Base(target) == wiring.TofuHelper && p.Made(link):
		p.Link(filepath.Join(p.Bin, wiring.TofuHelper), link)
	case !wiring.IsHelper(link, wiring.TofuHelper):
		p.Notes.Addf("move it away and run `credd setup` again",
			"tofu is not wired: %s is another program", link)
	}
}

func noteOverride(p *wiring.Plan) {
	variable, path := Override()
	if variable == "" {
		return
	}
	file, _ := ReadConfig(path) // one that cannot be read has no block either
	if !slices.Contains(file.Helpers, wiring.HelperName) {
		p.Notes.Addf("unset it, or add to that file: "+HelperBlock,
			"tofu is not wired while %s is set: it reads only %s", variable, path)
	}
}

// UnwireHome removes the drop-ins and the links.
func (Tool) UnwireHome(p *wiring.Plan) error {
	dir := dropInDir(p.Home)
	p.RemoveIfMade(helperLink(p.Home))
	p.RemoveIfMade(filepath.Join(dir, dropInName))
	p.RemoveIfMade(runDropIn(p.Home))
	for _, link := range spareLinks(p) {
		p.RemoveIfMade(link)
	}
	return nil
}

// spareLinks returns the links to the XDG drop-ins, unless ~/.terraform.d holds
// something of the user's. The folder then stays, and still hides those files.
func spareLinks(p *wiring.Plan) []string {
	var links []string
	for _, dir := range []string{dropInDir(p.Home), filepath.Dir(helperLink(p.Home))} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			name, path := entry.Name(), filepath.Join(dir, entry.Name())
			switch {
			case name == dropInName, name == runDropInName:
			case !p.Made(path), isDropIn(name) && !userfile.IsLink(path): // `tofu login` replaces a link
				return nil
			case isDropIn(name):
				links = append(links, path)
			}
		}
	}
	return links
}
