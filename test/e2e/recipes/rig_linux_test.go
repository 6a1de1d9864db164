//go:build e2e

package recipes

import (
	"archive/zip"
	"bytes"
	"net/http"
	"os"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A rig is a user who has logged in to Vault, where the token of their Gitea account is.
type rig struct {
	*lab.Rig
	gitea   *lab.Gitea
	account *lab.GiteaAccount
	token   string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Rig: lab.NewRig(t), gitea: lab.SharedGitea(t)}
	r.account = r.gitea.NewAccount(t)
	r.token = r.account.NewToken(t)
	r.Vault.Put(t, r.KV+"/forge", lab.Data{"username": r.account.Name, "password": r.token})
	r.WriteConfig(t, r.Proxy.HCL(), lab.Rule(r.gitea.Host, r.KV+"/forge"))
	r.VaultLogin(t)
	return r
}

// packages returns the path of one of the account's registries.
func (r *rig) packages(kind string) string { return "/api/packages/" + r.account.Name + "/" + kind }

// addArchive publishes a module, and returns its URL.
func (r *rig) addArchive(t *testing.T, name string) string {
	t.Helper()
	path := r.packages("generic") + "/" + name + "/1.0.0/module.zip"
	r.account.Send(t, http.MethodPut, path, "application/zip", zipped(t, lab.Module()))
	return r.gitea.URL + path
}

// The number of code blocks in each language of the manual's page.
var examples = map[string]int{"sh": 13, "toml": 1, "ini": 1, "xml": 1}

// recipe returns the page's one block that has a word, with this account in place of its example.
func (r *rig) recipe(t *testing.T, language, word string) string {
	t.Helper()
	var found []string
	for _, block := range lab.Examples(t, "docs/other-tools.md", language, examples[language]) {
		if strings.Contains(block, word) {
			found = append(found, block)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d %s blocks have %q", len(found), language, word)
	}
	return strings.NewReplacer("forge.example.com", r.gitea.Host, "/team/", "/"+r.account.Name+"/").Replace(found[0])
}

// withoutCapabilities returns a shell script's command line, for which even root has no
// capabilities. With them it could open any process's files.
func withoutCapabilities(script string) (name string, args []string) {
	if os.Geteuid() != 0 {
		return "sh", []string{"-ec", script}
	}
	return "setpriv", []string{"--bounding-set=-all", "--inh-caps=-all", "sh", "-ec", script}
}

func mustRun(t *testing.T, user lab.User, script string) lab.Result {
	t.Helper()
	name, args := withoutCapabilities(script)
	return user.MustRun(t, name, args...)
}

func zipped(t *testing.T, files lab.Files) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	lab.Must(t, w.AddFS(os.DirFS(files.Write(t, lab.Dir(t)))))
	lab.Must(t, w.Close())
	return archive.Bytes()
}
