package layers

import (
	"os"
	"os/exec"
	"regexp"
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

// A request to Vault needs the API's prefix or its token header, which only vault/api may write.
func TestNoRequestToVaultIsBuiltByHand(t *testing.T) {
	const ownFiles = `{{if eq .Module.Path "credd"}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if .Module}}"+ownFiles+"{{end}}", "credd/cmd/...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	byHand := regexp.MustCompile(`(?i)"/?v1/|"X-Vault-Token"|\.RawRequest`)
	for file := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == '\n' }) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if found := byHand.Find(text); found != nil {
			t.Errorf("%s has %s", file, found)
		}
	}
}
