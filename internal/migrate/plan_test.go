package migrate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"credd/internal/config"
)

// outcomes plans the import of items into a config, and returns a line for each.
func outcomes(t *testing.T, items []*Item, rules string) []string {
	t.Helper()
	c, err := config.Source{File: "credd.hcl"}.Parse([]byte(rules))
	if err != nil {
		t.Fatal(err)
	}
	plan(items, nil, Options{Prefix: "kv"}, c.Rules)
	var lines []string
	for _, item := range items {
		lines = append(lines, fmt.Sprintf("%s %s: %s", item.Outcome, item.Pattern, item.Detail))
	}
	return lines
}

func TestPlan(t *testing.T) {
	for name, tt := range map[string]struct {
		file, rules string
		want        []string
	}{
		"each scheme and port has a secret": {
			file: "https://me:1@a.test\nhttp://me:2@a.test\nhttps://me:3@a.test%3a8443\n",
			want: []string{
				"import a.test: kv/a.test/git",
				"import http://a.test: kv/a.test/git-http",
				"import a.test:8443: kv/a.test:8443/git",
			},
		},
		"accounts share one": {
			file: "https://me:1@a.test/x\nhttps://you:2@a.test\nhttps://me:3@a.test\nhttps://me:4@a.test/y\n",
			want: []string{
				"import a.test: kv/a.test/git",
				"import a.test: kv/a.test/git",
				"skip a.test: file:1 is used in its place",
				"import a.test: kv/a.test/git",
			},
		},
		"the logins of git send-email stay": {
			file: "smtp://me:1@mail.test%3a587\nimaps://me:2@mail.test\nhttps://me:3@a.test\n",
			want: []string{
				"skip : only https and http are answered",
				"skip : only https and http are answered",
				"import a.test: kv/a.test/git",
			},
		},
		"the user's rule stands": {
			file:  "https://me:1@a.test\n",
			rules: `rule "a.test" { path = "kv/team" }`,
			want:  []string{"skip a.test: "},
		},
		"tofu takes the last token": {
			file: "credentials \"a.test\" { token = \"1\" }\ncredentials \"a.test\" { token = \"2\" }\n",
			want: []string{"skip a.test: file:2 is used in its place", "import a.test: kv/a.test/tofu"},
		},
		"a docker key is shown without its secrets": {
			file: `{"auths": {"https://me:c4n4ry@a.test/v1/?token=c4n4ry": {"auth": "bWU6b25l"}}}`,
			want: []string{"import a.test: kv/a.test/docker"},
		},
	} {
		got := outcomes(t, foreignItems(read(t, tt.file)), tt.rules)
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestANetrcKeywordWithNoValueIsNotTakenForALogin(t *testing.T) {
	const good = "machine a.test login me password one\n"
	for _, broken := range []string{
		"machine a.test login me password\n",
		"machine other.test login me password \r\n",
		"machine other.test login me password ",
		"machine other.test\nlogin\npassword two\n",
		"machine other.test login password two\n",
		"machine other.test login me password \n two\n",
	} {
		text := []byte("machine first.test login me password 1st\n" + broken + good + "machine last.test login me password 3rd\n")
		file := load(recognise(".netrc", text), "file", text)
		var fit []string
		for _, l := range file.Logins {
			switch {
			case l.Unfit == "":
				fit = append(fit, l.Host()+" "+l.Credential.Password.Reveal())
			case !strings.Contains(l.Unfit, "with no value after it") || l.Keep == "":
				t.Errorf("%q: %s is left since %s", broken, l.Host(), l.Unfit)
			}
		}
		want := []string{"first.test 1st", "last.test 3rd"}
		if strings.Contains(broken, "password two") {
			want = slices.Insert(want, 1, "a.test one") // every curl is back in step by then
		}
		if file.Err != nil || !slices.Equal(fit, want) {
			t.Errorf("%q: %q can move, and %v", broken, fit, file.Err)
		}
	}
	for text, want := range map[string]string{
		"machine a.test login me password\n  one\n":        "a.test one",
		"machine a.test login default password password\n": "a.test password",
	} {
		if got := summary(read(t, text)); got != want {
			t.Errorf("read %q from %q", got, text)
		}
	}
}
