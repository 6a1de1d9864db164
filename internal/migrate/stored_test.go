package migrate

import (
	"os"
	"path/filepath"
	"testing"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/jsondoc"
)

// The folder has three files of logins, and the rules and the secrets that `import`
// made of them at commit fc4d8a9. Users have those in their Vaults: never change them.
const firstFormat = "testdata/secrets-1"

func TestSecretsOfTheFirstFormatStillOpen(t *testing.T) {
	c, err := config.Source{File: filepath.Join(firstFormat, "credd.hcl")}.Load()
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(firstFormat, "vault.json"))
	if err != nil {
		t.Fatal(err)
	}
	byPath := jsondoc.Split(credential.NewSecret(string(text)))
	var files []*credfile.File
	for _, name := range []string{"git-credentials", "config.json", "terraformrc"} {
		file, err := readNamed(filepath.Join(firstFormat, name))
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}

	for _, l := range credfile.Logins(files) {
		r := matchOf(c.Rules, l).Rule
		if r == nil {
			t.Fatalf("no rule answers for %s", l.Where())
		}
		fields := jsondoc.Split(byPath[r.Paths[0].String()])
		if !(secret{fields, r.Shape.Open(fields, l.Client)}).gives(l) {
			t.Errorf("the login of %s does not come back", l.Where())
		}
	}

	// A second import has to recognise them, or it would refuse to finish the job.
	hosts := plan(newItems(files), nil, Options{Prefix: "secret/people/alice"}, c.Rules)
	if len(hosts) != len(byPath) {
		t.Fatalf("planned %d secrets, and Vault has %d", len(hosts), len(byPath))
	}
	for _, h := range hosts {
		if !h.hasRule || !h.isIn(jsondoc.Split(byPath[h.path()])) {
			t.Errorf("%s is not taken for present", h.path())
		}
	}
}
