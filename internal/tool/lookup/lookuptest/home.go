// Package lookuptest runs tables of cases against a tool's model.
package lookuptest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"credd/internal/tool/lookup"
)

// Files maps a path under the home to its text.
type Files map[string]string

// A Case is a home, and where a program looks in it for a login to URL. In Env and
// Want, ~ stands for the home.
type Case struct {
	Files        Files
	Env          []string
	Program, URL string
	Want         []string
}

// Run gives each case a home and an environment of its own, with only git on PATH.
func Run[M lookup.Model](t *testing.T, read func(lookup.Scope) M, cases map[string]Case) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			home := c.makeHome(t)
			var got []string
			for _, source := range read(lookup.Scope{Home: home}).Sources(c.Program, c.URL) {
				got = append(got, strings.ReplaceAll(source.String(), home, "~"))
			}
			if !slices.Equal(got, c.Want) {
				t.Errorf("the sources are %q, want %q", got, c.Want)
			}
		})
	}
}

func (c Case) makeHome(t *testing.T) string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	home, bin := t.TempDir(), t.TempDir()
	git, err := exec.LookPath("git")
	must(err)
	must(os.Symlink(git, filepath.Join(bin, "git")))
	for name, text := range c.Files {
		must(os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		must(os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		t.Setenv(name, "") // so that it comes back
		must(os.Unsetenv(name))
	}
	for _, variable := range append([]string{"HOME=~", "XDG_RUNTIME_DIR=~/run", "GIT_CONFIG_NOSYSTEM=1", "PATH=" + bin}, c.Env...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, strings.ReplaceAll(value, "~", home))
	}
	return home
}
