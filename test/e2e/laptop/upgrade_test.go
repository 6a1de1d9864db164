//go:build e2e

package laptop

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"credd/internal/tool/wiring"
	"credd/test/lab"
)

// install copies the programs from one folder to another, as a package manager does.
func install(t *testing.T, u lab.User, from, to string) {
	t.Helper()
	lab.Must(t, os.MkdirAll(to, 0o755))
	for _, name := range wiring.Programs {
		u.MustRun(t, "cp", filepath.Join(from, name), filepath.Join(to, "new"))
		lab.Must(t, os.Rename(filepath.Join(to, "new"), filepath.Join(to, name)))
	}
}

// restoreHome gives the user the stored sample of a home that commit 1bc9f60 set up.
// It returns what the home was before that setup.
func (l laptop) restoreHome(t *testing.T) (before map[string]string) {
	t.Helper()
	l.WriteFile(t, ".gitconfig", "[user]\n\tname = Dev\n[credential]\n\thelper = store")
	l.WriteFile(t, ".docker/config.json", "{\n  \"psFormat\": \"table {{.ID}}\",\n  \"auths\": {}\n}\n")
	before = snapshot(t, l.Home)

	sample, err := txtar.ParseFile("testdata/home-1bc9f60.txtar")
	lab.Must(t, err)
	fill := strings.NewReplacer("@HOME@", l.Home, "@BIN@", lab.Bin(t), "@HOST@", l.forge.Host,
		"@KV@", l.KV, "@VAULT@", l.Proxy.Addr, "@CA@", l.Proxy.CA.File).Replace
	config := fill(string(sample.Files[0].Data))
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(config)))
	for _, file := range sample.Files {
		l.WriteFile(t, file.Name, strings.ReplaceAll(fill(string(file.Data)), "@DIGEST@", digest))
	}
	plugin := l.Path(".terraform.d/plugins/terraform-credentials-vault")
	lab.Must(t, os.MkdirAll(filepath.Dir(plugin), 0o700))
	lab.Must(t, os.Symlink(filepath.Join(lab.Bin(t), "tofu-credentials-vault"), plugin))
	return before
}

func TestHomeSetUpByTheFirstRelease(t *testing.T) {
	t.Parallel()
	for _, setUpAgain := range []bool{false, true} {
		l := newLaptop(t)
		before := l.restoreHome(t)
		if setUpAgain {
			l.MustRun(t, "credd", "setup")
			l.MustRun(t, "credd", "doctor")
		}
		l.doMainJob(t)
		l.MustRun(t, "credd", "setup", "--undo")
		mustBeUnchanged(t, before, l.Home, "undo")
		l.MustFail(t, "credd", "ready")
	}
}

// Homebrew, Nix and stow link the programs from a folder that names the version.
func TestWiringSurvivesAnUpgradeThroughLinks(t *testing.T) {
	t.Parallel()
	l, prefix := newLaptop(t), lab.Dir(t)
	install(t, l.User, lab.Bin(t), prefix+"/1.0")
	link := func(version string) {
		l.MustRun(t, "sh", "-ec", `mkdir -p "$0/bin"; ln -sf "$0/$1"/* "$0/bin"`, prefix, version)
	}
	link("1.0")
	l.User = l.OnPath(prefix + "/bin")
	// Under run, a folder that will soon be gone comes first on PATH.
	l.MustRun(t, "credd", "run", "--remember", "1m", "--", "credd", "setup", "--rule", l.rule)
	wired := snapshot(t, l.Home)
	l.Env("PATH=/usr/bin:/bin").MustRun(t, prefix+"/1.0/credd", "setup")
	mustBeUnchanged(t, wired, l.Home, "a setup by the real path")

	lab.Must(t, os.Rename(prefix+"/1.0", prefix+"/1.1"))
	link("1.1")
	l.doMainJob(t)
}
