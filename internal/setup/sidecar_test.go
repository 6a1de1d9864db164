package setup

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/tool/wiring"
)

const (
	sidecarPlugins = "share/opentofu/plugins"
	sidecarDocker  = "docker/config.json"
)

// errOnlyNotes marks an install that went on around something.
var errOnlyNotes = errors.New("it left notes")

// A volume is a sidecar's folder, beside one that it must never touch.
type volume struct {
	*testing.T
	dir, bin, outside string
}

func newVolume(t *testing.T) volume {
	v := volume{t, t.TempDir(), t.TempDir(), t.TempDir()}
	for _, name := range wiring.Programs {
		v.must(os.WriteFile(filepath.Join(v.bin, name), []byte(name), 0o700))
	}
	const private = `{"private":true}`
	v.must(os.WriteFile(v.outside+"/file", []byte(private), 0o600))
	t.Cleanup(func() {
		entries, _ := os.ReadDir(v.outside)
		if text, _ := os.ReadFile(v.outside + "/file"); len(entries) != 1 || string(text) != private {
			t.Errorf("outside the volume there is now %v, and %q", entries, text)
		}
	})
	return v
}

func (v volume) must(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

// path returns a path in the volume, having made the folders above it.
func (v volume) path(name string) string {
	path := filepath.Join(v.dir, name)
	v.must(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func (v volume) read(name string) string {
	v.Helper()
	text, err := os.ReadFile(v.path(name))
	v.must(err)
	return string(text)
}

func (v volume) install(patterns ...string) error {
	var needs wiring.Needs
	for _, text := range patterns {
		pattern, err := rule.ParsePattern(text)
		v.must(err)
		needs.Add(pattern, credential.Clients)
	}
	sidecar, err := OpenSidecar(SidecarOptions{Dir: v.dir, GitScope: WholeHost}, v.bin)
	if err != nil {
		return err
	}
	notes, err := sidecar.Wire(needs)
	if err == nil && len(notes) > 0 {
		return errors.Join(errOnlyNotes, errors.Join(notes...))
	}
	return err
}

func TestSidecarFilesServeOtherUIDsUnderAnyUmask(t *testing.T) {
	v := newVolume(t)
	v.dir = filepath.Join(v.dir, "new")
	defer syscall.Umask(syscall.Umask(0o077))
	v.must(v.install("git.example.test"))
	for name, want := range map[string]fs.FileMode{
		".": fs.ModeDir | 0o755, "bin": fs.ModeDir | 0o755, "run": fs.ModeDir | 0o755, "docker": fs.ModeDir | 0o777,
		"bin/credd": 0o755, "bin/" + wiring.TofuHelperLink: 0o755, sidecarPlugins + "/" + wiring.TofuHelperLink: 0o755,
		"gitconfig": 0o644, "tofurc": 0o644, sidecarDocker: 0o666,
	} {
		info, err := os.Stat(v.path(name))
		if v.must(err); info.Mode() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
		}
	}
}

func TestSidecarRefusesALinkInPlaceOfAFolder(t *testing.T) {
	for _, name := range []string{"bin", "run", "docker", "share", sidecarPlugins} {
		for _, within := range []bool{false, true} {
			v := newVolume(t)
			target := v.outside
			if within {
				target = "."
			}
			v.must(os.Symlink(target, v.path(name)))
			if err := v.install("git.example.test"); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("with %s linked to %s: %v", name, target, err)
			}
		}
	}
}

func TestSidecarReplacesWhatIsPlantedInPlaceOfAFile(t *testing.T) {
	for kind, plant := range map[string]func(outside, path string) error{
		"link": os.Symlink,
		"pipe": func(_, path string) error { return syscall.Mkfifo(path, 0o666) },
	} {
		for _, name := range []string{"gitconfig", "tofurc", sidecarDocker, "bin/credd", "bin/" + wiring.TofuHelperLink, sidecarPlugins + "/" + wiring.TofuHelperLink} {
			v := newVolume(t)
			v.must(plant(v.outside+"/file", v.path(name)))
			v.must(v.install("git.example.test"))
			if strings.Contains(v.read(name), "private") {
				t.Errorf("a %s at %s shows a file from outside the volume", kind, name)
			}
		}
	}
}

func TestSidecarChangesOnlyItsOwnDockerKeys(t *testing.T) {
	const theirs = `"auths":{"own.example.test":{"auth":"YTpi"}},"future":[12345678901234567890]`
	for _, test := range []struct {
		name, before, after string
		patterns            []string
	}{
		{
			"a host comes and one goes",
			`{` + theirs + `,"credHelpers":{"ecr.example.test":"ecr-login","old.example.test":"vault"}}`,
			`{` + theirs + `,"credHelpers":{"ecr.example.test":"ecr-login","new.example.test":"vault"}}`,
			[]string{"new.example.test"},
		},
		{"a wildcard comes", `{` + theirs + `}`, `{` + theirs + `,"credsStore":"vault"}`, []string{"*.example.test"}},
		{"a wildcard goes", `{` + theirs + `,"credsStore":"vault"}`, `{` + theirs + `}`, nil},
		{"another store stays", `{"credsStore":"pass"}`, `{"credsStore":"pass"}`, []string{"*.example.test"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			v := newVolume(t)
			v.must(os.WriteFile(v.path(sidecarDocker), []byte(test.before), 0o644))
			v.must(v.install(test.patterns...))
			keys := func(text string) (keys map[string]json.RawMessage) {
				v.must(json.Unmarshal([]byte(strings.Join(strings.Fields(text), "")), &keys))
				return keys
			}
			if diff := cmp.Diff(keys(test.after), keys(v.read(sidecarDocker))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSidecarWiresTheRestAroundASpoiledDockerConfig(t *testing.T) {
	for kind, spoil := range map[string]func(path string) error{
		"not JSON":      func(path string) error { return os.WriteFile(path, []byte("{"), 0o644) },
		"a wrong shape": func(path string) error { return os.WriteFile(path, []byte(`{"credHelpers":1}`), 0o644) },
		"a folder":      func(path string) error { return os.MkdirAll(path+"/full", 0o755) },
	} {
		v := newVolume(t)
		v.must(spoil(v.path(sidecarDocker)))
		if err := v.install("git.example.test"); !errors.Is(err, errOnlyNotes) {
			t.Errorf("%s: got %v", kind, err)
		}
		if !strings.Contains(v.read("gitconfig"), "git.example.test") {
			t.Errorf("%s: git was not wired", kind)
		}
	}
}

func TestSidecarKeepsTheModeOfDockersConfig(t *testing.T) {
	for _, mode := range []fs.FileMode{0o600, 0o640, 0o666} {
		v := newVolume(t)
		v.must(v.install("old.example.test"))
		v.must(os.Chmod(v.path(sidecarDocker), mode))
		v.must(v.install("new.example.test"))
		info, err := os.Stat(v.path(sidecarDocker))
		v.must(err)
		if info.Mode() != mode || !strings.Contains(v.read(sidecarDocker), "new.example.test") {
			t.Errorf("a file of mode %v now has %v, and holds %s", mode, info.Mode(), v.read(sidecarDocker))
		}
	}
}

func TestSidecarRestartReplacesOnlyWhatDiffers(t *testing.T) {
	v := newVolume(t)
	v.must(v.install("git.example.test"))
	before, err := os.Stat(v.path("bin/" + wiring.GitHelper))
	v.must(err)
	v.must(os.WriteFile(filepath.Join(v.bin, "credd"), []byte("newer"), 0o700))
	v.must(v.install("git.example.test"))

	after, err := os.Stat(v.path("bin/" + wiring.GitHelper))
	v.must(err)
	if !os.SameFile(before, after) || v.read("bin/credd") != "newer" {
		t.Errorf("the helper was kept: %t; credd holds %q", os.SameFile(before, after), v.read("bin/credd"))
	}
}
