//go:build e2e

package laptop

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"credd/test/lab"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == listSourcesFlag {
		listSources(os.Args[2:])
		return
	}
	lab.Main(m)
}

// A laptop is a user who has run `vault login`, and a forge whose password is in Vault.
type laptop struct {
	lab.Rig
	forge *lab.Forge
	rule  string // for --rule
}

func newLaptop(t *testing.T) laptop {
	t.Helper()
	l := laptop{Rig: *lab.NewRig(t), forge: lab.NewForge(t)}
	l.Vault.Put(t, l.KV+"/forge", lab.Data{"username": "ci", "password": l.forge.Password()})
	l.rule = l.forge.Host + "=" + l.KV + "/forge"
	l.VaultLogin(t)
	return l
}

// liveIn gives the user a history: another forge that works through a `store`
// helper and an inline login, a docker context, dotfiles that are links, and
// XDG folders. It returns a check that all of that still works under a prefix
// such as `credd run --`.
func (l *laptop) liveIn(t *testing.T) (stillWorks func(prefix ...string)) {
	t.Helper()
	other := lab.NewForge(t)
	repo, image, module := other.AddRepo(t, "own/app", nil), other.AddImage(t, "own/app"), other.AddModule(t, "own/net/aws")
	l.User = l.Env("XDG_CONFIG_HOME="+l.Path("xdg"), "XDG_DATA_HOME="+l.Path("data"))

	dotfile := l.WriteFile(t, "dotfiles/gitconfig", "# mine\r\n[credential]\r\n\thelper = store\r\n[include]\r\n\tpath = ~/.gitconfig.local")
	lab.Must(t, os.Chmod(dotfile, 0o640))
	lab.Must(t, os.Symlink(dotfile, l.Path(".gitconfig")))
	l.WriteFile(t, ".git-credentials", fmt.Sprintf("https://me:%s@%s\n", other.Password(), strings.Replace(other.Host, ":", "%3a", 1)))

	l.WriteFile(t, ".docker/config.json", fmt.Sprintf(`{
  "psFormat": "table {{.ID}} <&>",
  "auths": { %q: { "auth": %q } }
}`, other.Host, lab.BasicAuth("me", other.Password())))
	l.MustRun(t, "docker", "context", "create", "staging", "--docker", "host="+l.Getenv("DOCKER_HOST"))

	l.WriteFile(t, "xdg/opentofu/tofurc", fmt.Sprintf("provider_installation {\n  dev_overrides {\n \"acme/x\" = \"/\"\n }\n  filesystem_mirror { path = %q }\n}\n", l.Path("mirror")))
	l.WriteFile(t, "xdg/opentofu/own.tfrc", fmt.Sprintf("credentials %q {\n  token = %q\n}\n", other.Host, other.Password()))

	return func(prefix ...string) {
		t.Helper()
		work := l.In(lab.Dir(t))
		run(t, work, prefix, "git", "clone", repo)
		run(t, work, prefix, "crane", "manifest", image)
		run(t, work, prefix, "docker", "context", "inspect", "staging")
		run(t, l.In(lab.RootModule(module).Write(t, lab.Dir(t))), prefix, "tofu", "init")
	}
}

func run(t *testing.T, u lab.User, prefix []string, argv ...string) lab.Result {
	t.Helper()
	argv = append(append([]string{}, prefix...), argv...)
	return u.MustRun(t, argv[0], argv[1:]...)
}

// doMainJob has each real client fetch from the forge, outside the home.
func (l laptop) doMainJob(t *testing.T, prefix ...string) {
	t.Helper()
	repo, image := l.forge.AddRepo(t, "team/app", lab.Module()), l.forge.AddImage(t, "team/app")
	module := l.forge.AddModule(t, "team/net/aws")
	work := l.In(l.TempDir)
	run(t, work, prefix, "git", "clone", repo, "new")
	run(t, work.Old(t, "git"), prefix, "git", "clone", repo, "old")
	run(t, work, prefix, "crane", "manifest", image)
	run(t, work, prefix, "docker", "manifest", "inspect", image)
	for _, tool := range []string{"tofu", "terraform"} {
		run(t, l.In(lab.RootModule(module, "git::"+repo).Write(t, filepath.Join(l.TempDir, tool))), prefix, tool, "init")
	}
}

// snapshot describes every file, link and folder under dir.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	lab.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		text, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			text = lab.ReadFile(t, path)
		}
		files[strings.TrimPrefix(path, dir)] = info.Mode().String() + " " + text
		return nil
	}))
	return files
}

func mustBeUnchanged(t *testing.T, before map[string]string, dir, after string) {
	t.Helper()
	now := snapshot(t, dir)
	if cmp.Equal(before, now) {
		return
	}
	for _, files := range []map[string]string{before, now} {
		for path, text := range files {
			files[path] = lab.Redact(text) // a diff would cut a secret into pieces that Redact misses
		}
	}
	t.Fatalf("files differ after %s:\n%s", after, cmp.Diff(before, now))
}
