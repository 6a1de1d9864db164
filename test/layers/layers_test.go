package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A package under internal/ may import only those on later lines. A * stands
// for one folder, so that a new tool or protocol needs no change here.
var layers = [][]string{
	{"run", "run/*"},
	{"check"},
	{"check/*"},
	{"doctor"},
	{"migrate"},
	{"setup"},
	{"tool"},
	{"tool/tofu"}, // its OCI logins are docker's
	{"tool/*"},
	{"tool/lookup/lookuptest"},
	{"tool/lookup"},
	{"tool/wiring"},
	{"helper/*"},
	{"sshagent"},
	{"daemon"},
	{"control/*"},
	{"control"},
	{"helper"},
	{"daemon/*", "socket/*"},
	{"broker", "config/*"},
	{"config"},
	{"rule"},
	{"shape", "broker/*"},
	{"exchange"},
	{"cache"},
	{"auth"},
	{"vault"},
	{"credfile/*"},
	{"credfile"},
	{"credfile/jsondoc", "credfile/hclfile", "gitconfig", "userfile"},
	{"wire", "socket"},
	{"credential", "failure", "failure/network", "clock", "clock/clocktest"},
}

// layerOf returns the index of a package's line, or -1. A line that names the
// package wins over one with a *.
func layerOf(pkg string) int {
	for _, name := range []string{pkg, path.Dir(pkg) + "/*"} {
		i := slices.IndexFunc(layers, func(line []string) bool { return slices.Contains(line, name) })
		if i >= 0 {
			return i
		}
	}
	return -1
}

// imports returns what each folder under root imports from this module. It
// reads every file but the tests, whatever its build tags.
func imports(t *testing.T, root string) map[string][]string {
	t.Helper()
	found := map[string][]string{}
	err := filepath.WalkDir(root, func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		pkg := strings.TrimPrefix(filepath.Dir(file), root+"/")
		list := found[pkg]
		for _, spec := range parsed.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if name, ours := strings.CutPrefix(imported, "credd/"); ours && !slices.Contains(list, name) {
				list = append(list, name)
			}
		}
		found[pkg] = list
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d packages under %s: %v", len(found), root, err)
	}
	return found
}

func TestImportsRunOneWay(t *testing.T) {
	for pkg, list := range imports(t, "../../internal") {
		if layerOf(pkg) < 0 {
			t.Errorf("internal/%s has no place in the list of layers", pkg)
			continue
		}
		for _, imported := range list {
			name, internal := strings.CutPrefix(imported, "internal/")
			if !internal || layerOf(name) <= layerOf(pkg) {
				t.Errorf("internal/%s imports %s, which is not below it", pkg, imported)
			}
		}
	}
}

func TestTheGuideListsTheTopOfInternal(t *testing.T) {
	guide, err := os.ReadFile("../../docs/development.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(guide), "| `cmd/*` |")
	table, _, _ = strings.Cut(table, "\n\n")
	var listed []string
	for _, row := range strings.Split(table, "\n")[1:] {
		for _, name := range strings.Split(strings.Split(row, "|")[1], ",") {
			listed = append(listed, "../../internal/"+strings.Trim(name, " `"))
		}
	}
	slices.Sort(listed)
	if folders, _ := filepath.Glob("../../internal/*"); !slices.Equal(listed, folders) {
		t.Errorf("the guide lists %v, and there are %v", listed, folders)
	}
}

func TestProgramsImportNoTestCode(t *testing.T) {
	for program, list := range imports(t, "../../cmd") {
		for _, imported := range list {
			if !strings.HasPrefix(imported, "internal/") {
				t.Errorf("cmd/%s imports %s", program, imported)
			}
		}
	}
}
