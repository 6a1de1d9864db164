package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The project's owner requires these. An import by a test or by another library does not count.
func TestTheProductImportsTheRequiredPackages(t *testing.T) {
	const ownImports = `{{if eq .Module.Path "credd"}}{{join .Imports "\n"}}{{end}}`
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if .Module}}"+ownImports+"{{end}}", "credd/cmd/...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	imported := strings.Fields(string(out))
	for _, required := range []string{
		"github.com/docker/docker-credential-helpers/credentials",
		"github.com/hashicorp/vault/api",
		"github.com/fsnotify/fsnotify",
		"golang.org/x/sys/unix",
		"github.com/spf13/pflag",
	} {
		if !slices.Contains(imported, required) {
			t.Errorf("no package of the product imports %s", required)
		}
	}
}
