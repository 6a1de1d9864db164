package source

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"credd/internal/credential"
)

// readUnit reads a terragrunt.hcl.
func (f *finder) readUnit(file string) { f.addUnit(path.Dir(file), f.readHCL(file)) }

// addUnit reports a unit's own source, or else that of the last file it includes
// that has one.
func (f *finder) addUnit(folder string, body hcl.Body) {
	source := unitSource(body)
	for _, include := range slices.Backward(includes(body)) {
		strategy, _ := literal(attribute(include, "merge_strategy"))
		at := attribute(include, "path")
		if source != nil || at == nil || strategy == "no_merge" {
			continue
		}
		included, known := f.includedFile(folder, at)
		if !known {
			s := skipped("the file that it includes may have a source, and was not found from its path")
			f.add(s.written("", credential.Tofu), at.Range().Filename, at.Range().Start.Line)
			return
		}
		source = unitSource(f.readShared(included))
	}
	f.addTerragruntSource(folder, source)
}

// readStack reads a terragrunt.stack.hcl, and the local units that it names.
func (f *finder) readStack(file string) {
	body := f.readHCL(file)
	for _, block := range slices.Concat(blocks(body, "unit", "name"), blocks(body, "stack", "name")) {
		source := attribute(block.Body, "source")
		f.addTerragruntSource(path.Dir(file), source)
		text, _ := literal(source)
		unit, err := f.resolve(path.Join(path.Dir(file), text, "terragrunt.hcl"))
		if err == nil && text != "" {
			f.addUnit(path.Dir(unit), f.readShared(unit))
		}
	}
}

func unitSource(body hcl.Body) hcl.Expression {
	for _, settings := range blocks(body, "terraform") {
		return attribute(settings.Body, "source")
	}
	return nil
}

// includes returns the bodies of the include blocks, whose label may be left out.
func includes(body hcl.Body) []hcl.Body {
	var found []hcl.Body
	for _, block := range slices.Concat(blocks(body, "include"), blocks(body, "include", "name")) {
		found = append(found, block.Body)
	}
	return found
}

// includedFile returns the name of the file at an include's path.
func (f *finder) includedFile(unit string, at hcl.Expression) (name string, known bool) {
	unit = filepath.Join(f.root.Name(), unit)
	full, known := f.evaluatePath(unit, at)
	if !filepath.IsAbs(full) {
		full = filepath.Join(unit, full)
	}
	name, _ = filepath.Rel(f.root.Name(), full) // both are absolute
	name, err := f.resolve(name)
	return name, known && err == nil
}

// evaluatePath knows the few functions with which a unit names a file near it.
func (f *finder) evaluatePath(unit string, expression hcl.Expression) (text string, known bool) {
	var parts []string
	evaluate := func(expressions []hclsyntax.Expression) bool {
		for _, e := range expressions {
			part, known := f.evaluatePath(unit, e)
			if !known {
				return false
			}
			parts = append(parts, part)
		}
		return true
	}
	switch e := expression.(type) {
	case *hclsyntax.TemplateWrapExpr:
		return f.evaluatePath(unit, e.Wrapped)
	case *hclsyntax.TemplateExpr:
		known = evaluate(e.Parts)
		return strings.Join(parts, ""), known
	case *hclsyntax.FunctionCallExpr:
		known = evaluate(e.Args) && len(parts) <= 1
		switch argument := strings.Join(parts, ""); e.Name {
		case "get_repo_root":
			return f.root.Name(), known
		case "get_terragrunt_dir":
			return unit, known
		case "dirname":
			return filepath.Dir(argument), known
		case "find_in_parent_folders":
			text = f.findAbove(unit, cmp.Or(argument, "terragrunt.hcl"))
			return text, known && text != ""
		}
	}
	return literal(expression)
}

// findAbove returns the nearest file of this name above a folder and within the
// repository, or "".
func (f *finder) findAbove(folder, name string) string {
	for len(folder) > len(f.root.Name()) {
		folder = filepath.Dir(folder)
		if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
			return filepath.Join(folder, name)
		}
	}
	return ""
}

// addTerragruntSource reports a source that terragrunt reads from a folder.
func (f *finder) addTerragruntSource(folder string, source hcl.Expression) {
	if source == nil {
		return
	}
	text, isLiteral := literal(source)
	s := fromVariable()
	switch {
	case isLiteral && f.isTerragruntFolder(folder, text):
		fault, found := f.followLocal(folder, text)
		if !found {
			return
		}
		s = fault
	case isLiteral:
		s = parseTerragrunt(text)
	}
	f.add(s.written(text, credential.Tofu), source.Range().Filename, source.Range().Start.Line)
}

// isTerragruntFolder allows for terragrunt, which needs no leading "./". A first
// name with a dot is taken for a host, unless there is such a folder.
func (f *finder) isTerragruntFolder(from, text string) bool {
	first, _, _ := strings.Cut(text, "/")
	_, err := f.resolve(path.Join(from, first))
	return first != "" && (first == ".." || err == nil || !strings.ContainsAny(first, ".:"))
}

// parseTerragrunt reads a source as terragrunt does, where that differs from tofu.
func parseTerragrunt(text string) Source {
	if fault, found := unfit(text); found {
		return fault
	}
	p := splitPackage(text)
	scheme, host, rest := credential.SplitURL(p.location)
	isShorthand := !strings.Contains(p.location, "://")
	isForge := host == "github.com" || host == "gitlab.com" || host == "bitbucket.org"
	if isForge && p.getter == "" && !isShorthand && credential.IsWeb(scheme) {
		return parseTerragrunt(text[len(scheme+"://"):])
	}
	var s Source
	switch {
	case scheme == "tfr" && p.getter == "":
		return parseTFR(host, rest, p)
	case scheme == "ssh" && p.getter == "":
		s = p.repository(p.location)
	case host == "gitlab.com" && isShorthand && (p.getter == "" || p.getter == "git"):
		s = parseProject(text, p)
	default:
		s = parsePackage(text)
	}
	switch {
	case s.Kind == OCIModule:
		return unknownForm()
	case s.Shallow:
		return skipped("with a depth, terragrunt may clone only the default branch, and then miss the ref")
	case s.Kind == Git && isForge && isShorthand && strings.Count(rest+p.query, "/") > 1 && p.query != "":
		return skipped("terragrunt may cut it at the third slash; it reads a git::https:// URL whole")
	}
	return s
}

// parseTFR reads tfr://[HOST]/NAMESPACE/NAME/SYSTEM?version=VERSION.
func parseTFR(host, name string, p packageAddress) Source {
	parameters, allKnown := p.parameters("version")
	s := parseModule(path.Join(cmp.Or(host, os.Getenv("TG_TF_DEFAULT_REGISTRY_HOST")), name), "")
	if _, err := version.NewVersion(parameters.Get("version")); err != nil || !allKnown || s.Kind != Module {
		return skipped("check knows only the form tfr://HOST/NAMESPACE/NAME/SYSTEM?version=1.2.3")
	}
	return remote(TerragruntModule, s.URL, parameters.Get("version"))
}
