package gitconfig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestReadGivesEachSettingsScopeAndFile(t *testing.T) {
	home := t.TempDir()
	global := filepath.Join(home, ".gitconfig")
	if err := os.WriteFile(global, []byte("\ufeff[Credential \"https://H.test\"]\r\n\tuseHttpPath\r\n\thelper = \"a\\nb\"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	env := []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG=" + os.DevNull,
		"GIT_CONFIG_PARAMETERS='credential.username'='bob'",
	}
	for _, args := range []string{"init --quiet", "config --file .git/config credential.helper store"} {
		cmd := exec.Command("git", strings.Fields(args)...)
		cmd.Dir, cmd.Env = home, env[:3]
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
	}
	want := Config{
		{"credential", "https://H.test", "usehttppath", "", false, Global, global, false},
		{"credential", "https://H.test", "helper", "a\nb", true, Global, global, false},
		{"credential", "", "helper", "store", true, Local, ".git/config", false},
		{"credential", "", "username", "bob", true, Command, "", false},
	}
	got, err := Read(home, env)
	if got = got.Where(func(s Setting) bool { return s.Section == "credential" }); err != nil || !slices.Equal(got, want) {
		t.Errorf("in the repository: %v, %v", got, err)
	}
	got, err = Read(Outside, append(env, "GIT_DIR="+filepath.Join(home, ".git")))
	if err != nil || !slices.Equal(got, slices.Delete(want, 2, 3)) {
		t.Errorf("outside it: %v, %v", got, err)
	}
	if _, err := Read(Outside, []string{"PATH=" + home}); !errors.Is(err, ErrNoGit) {
		t.Errorf("with no git: %v", err)
	}
}

func TestParseNamesABadLineAndFollowsNoInclude(t *testing.T) {
	_, err := Parse([]byte("[a]\nb = c\n[d\n" + strings.Repeat("# more than a pipe holds\n", 1e4)))
	if bad, ok := errors.AsType[*SyntaxError](err); !ok || bad.Line != 3 {
		t.Errorf("got %v", err)
	}
	if got, err := Parse([]byte("[include]\npath = relative\n")); err != nil || len(got) != 1 || got[0].Key() != "include.path" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBool(t *testing.T) {
	for entry, want := range map[string]bool{"": true, "\n": false, "\nTrue": true, "\nOff": false, "\n2": true, "\n0": false} {
		if got := parseSetting("", "", "credential.usehttppath"+entry).Bool(); got != want {
			t.Errorf("%q: got %t", entry, got)
		}
	}
}

func TestTheLongestInsteadOfRewrites(t *testing.T) {
	config, _ := Parse([]byte("[url \"a:\"]\ninsteadOf = https://h/\n[url \"b:\"]\ninsteadOf = https://h/x/\npushInsteadOf = https://h/y/\n"))
	for url, want := range map[string]string{"https://h/x/r": "b:r", "https://h/y/r": "a:y/r", "https://i/r": "https://i/r"} {
		if got, by := config.Rewrite(url); got != want || by.IsSet() != (want != url) {
			t.Errorf("%s: got %s", url, got)
		}
	}
}

func TestWhichSettingsAreCredd(t *testing.T) {
	for value, want := range map[string]bool{
		"vault":                                      true,
		"vault --x=1":                                true,
		"/opt/bin/git-credential-vault":              true,
		`/my\ bin/git-credential-vault`:              true,
		`!'/it'\''s (x)/git-credential-vault'`:       true,
		`!"$HOME/bin/git-credential-vault"`:          true,
		"! git credential-vault":                     true,
		"store":                                      false,
		"vault-other":                                false,
		"store --file /tmp/git-credential-vault":     false,
		"vault get; git credential-store":            false,
		"!tee /tmp/log | git-credential-vault":       false,
		"!A=/git-credential-vault store":             false,
		`!"$(store)/git-credential-vault"`:           false,
		`!f() { git-credential-vault "$@"; }; f`:     false,
		"!git-credential-vault\ngit-credential-gone": false,
		"!": false,
	} {
		if (Setting{Value: value}).IsCredd() != want {
			t.Errorf("%q: want %t", value, want)
		}
	}
}

func helper(section, value string) Setting {
	return Setting{Section: "credential", Subsection: section, Name: "helper", Value: value}
}

func TestPossibleHelpers(t *testing.T) {
	store := helper("", "store")
	for name, tt := range map[string]struct {
		config Config
		path   string
		want   int
	}{
		"for another host":            {Config{helper("https://other.test", "store")}, "", 0},
		"for some path":               {Config{helper("https://h.test/team", "store")}, "", 1},
		"for another path":            {Config{helper("https://h.test/team", "store")}, "teams/app", 0},
		"for some user":               {Config{helper("https://ci@h.test", "store")}, "team/app", 1},
		"before a reset":              {Config{store, helper("https://h.test", "")}, "", 0},
		"after a reset":               {Config{helper("https://h.test", ""), store}, "", 1},
		"before some path's reset":    {Config{store, helper("https://h.test/team", "")}, "", 1},
		"before this path's reset":    {Config{store, helper("https://h.test/team", "")}, "team/app", 0},
		"before some user's reset":    {Config{store, helper("https://ci@h.test", "")}, "", 1},
		"before another host's reset": {Config{store, helper("https://other.test", "")}, "", 1},
	} {
		if got := tt.config.PossibleHelpers("https", "h.test", tt.path); len(got) != tt.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

// Whatever git runs for a URL is possible, whether or not it sends the path.
func FuzzPossibleHelpers(f *testing.F) {
	f.Add("https://*.h.test:443/a/", "https://u@a.h.test", "https://u@a.h.test/a/b")
	f.Add("://@/", "/a", "https://[::1]:/../%")
	f.Fuzz(func(t *testing.T, section, reset, url string) {
		config := Config{helper(section, "store"), helper(reset, "")}
		r := parseRequest(url)
		if _, ok := r.normalize(); !ok || len(config.Helpers(url)) == 0 {
			return
		}
		if len(config.PossibleHelpers(r.scheme, r.host, r.path)) == 0 || len(config.PossibleHelpers(r.scheme, r.host, "")) == 0 {
			t.Error("a helper that git runs is not among the possible ones")
		}
	})
}
