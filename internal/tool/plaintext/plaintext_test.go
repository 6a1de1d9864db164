package plaintext

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// emptyHome also unsets each variable that could lead out of it.
func emptyHome(t *testing.T) string {
	for _, k := range kinds {
		for _, path := range k.paths {
			name, _, _ := strings.Cut(path[1:], "/")
			t.Setenv(name, "")
		}
	}
	return t.TempDir()
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyALineWithASecretIsFound(t *testing.T) {
	for _, c := range []struct {
		file, text string
		line       int
	}{
		{".npmrc", "fund=false\n//r.test/:_authToken=abc\n", 2},
		{".npmrc", "//r.test/:_password = \"YWJj\"\n", 1},
		{".npmrc", "; _auth=sample\n//r.test/:_authToken=${NPM_TOKEN}\n_auth=\nfund=false\n", 0},
		{".config/pip/pip.conf", "[global]\nextra-index-url =\n  https://me:abc@r.test/simple\n", 3},
		{".pip/pip.conf", "[global]\nindex-url = https://" + strings.Repeat("t", 20) + "@r.test/\n", 2},
		{".pip/pip.conf", "[global]\nindex-url = https://me@r.test:8443/a@b\n# https://me:sample@r.test\n", 0},
		{".pypirc", "[pypi]\nusername = __token__\npassword = abc\n", 3},
		{".pypirc", "[pypi]\npassword =\nusername = me\n", 0},
		{".cargo/credentials.toml", "[registries.a]\ntoken = \"Bearer abc\"\n", 2},
		{".cargo/config.toml", "[registries.a]\ncredential-provider = \"cargo:token-from-stdout credd get r.test\"\n", 0},
		{".m2/settings.xml", "<server>\n<password>abc</password>\n", 2},
		{".m2/settings.xml", "<name>Private-Token</name>\n<value>abc</value>\n", 1},
		{".m2/settings.xml", "<!--\n<password>sample</password>\n-->\n<password>${env.T}</password><password>{COQ=}</password>\n", 0},
		{".config/gh/hosts.yml", "r.test:\n    oauth_token: abc\n", 2},
		{".config/gh/hosts.yml", "r.test:\n    user: me\n", 0},
		{".config/glab-cli/config.yml", "hosts:\n  r.test:\n    token: !!null abc\n", 3},
		{".config/glab-cli/config.yml", "hosts:\n  r.test:\n    token: abc\n", 3},
		{".config/glab-cli/config.yml", "hosts:\n  r.test:\n    # token: sample\n    token:\n    job_token: !!null\n    user: me\n", 0},
		{".config/helm/repositories.yaml", "repositories:\n- name: a\n  password: abc\n", 3},
		{".config/helm/repositories.yaml", "repositories:\n- name: a\n  password: \"\"\n  url: https://r.test\n", 0},
		{".aws/credentials", "[default]\nAWS_SECRET_ACCESS_KEY = abc\n", 2},
		{".aws/config", "[default]\ncredential_process = credd aws dev\n", 0},
		{".netrc", "machine r.test\n login me password abc\n", 2},
		{".netrc", "# machine r.test password sample\nmachine r.test login me\n", 0},
	} {
		for _, text := range []string{
			c.text, strings.TrimSpace(c.text),
			"\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n"), strings.ReplaceAll(c.text, "\n", "\r"),
		} {
			home := emptyHome(t)
			write(t, filepath.Join(home, c.file), text)
			line := 0
			for _, find := range Search(home) {
				line += find.Line
			}
			if line != c.line {
				t.Errorf("%s with %q: found line %d, want %d", c.file, text, line, c.line)
			}
		}
	}
}

func TestAVariableNamesAFurtherFile(t *testing.T) {
	home, elsewhere := emptyHome(t), t.TempDir()
	for _, dir := range []string{home + "/.cargo", elsewhere} {
		write(t, dir+"/credentials.toml", `token = "abc"`)
	}
	for dir, want := range map[string]int{elsewhere: 2, home + "/.cargo": 1} {
		t.Setenv("CARGO_HOME", dir)
		if finds := Search(home); len(finds) != want {
			t.Errorf("with CARGO_HOME=%s, want %d: %v", dir, want, finds)
		}
	}
}

func TestEachRecipeIsInTheManual(t *testing.T) {
	for _, k := range kinds {
		page, anchor, _ := strings.Cut(k.page, "#")
		text, err := os.ReadFile("../../../docs/" + page)
		if err != nil || !regexp.MustCompile("(?im)^#+ "+strings.ReplaceAll(anchor, "-", " ")+"$").Match(text) {
			t.Errorf("the manual has no %s: %v", k.page, err)
		}
	}
}
