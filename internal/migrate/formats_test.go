package migrate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/rule"
)

// Each has the password "one" for a.test, and then "two" for b.test.
var samples = map[string]string{
	"store": "# mine\nhttps://me:one@a.test\nhttps://me:two@b.test\n",
	"netrc": "machine a.test\n  login me\n  password one\n\nmachine b.test login me password two\n",
	"docker": `{"auths": {
		"a.test": {"auth": "bWU6b25l"},
		"marker.test": {},
		"https://b.test/v1/": {"username": "me", "password": "two"}}, "x": 1}`,
	"dockercfg": "{\"a.test\": {\"auth\": \"bWU6b25l\"},\n\"b.test\": {\"auth\": \"bWU6dHdv\"}}",
	"tofurc":    "# mine\ncredentials \"a.test\" {\n  token = \"one\"\n}\ncredentials \"B.test\" { token = \"two\" }\n",
	"tfrc.json": "{\"credentials\": {\n\"a.test\": {\"token\": \"one\"},\n\"b.test\": {\"token\": \"two\"}}}",
}

func read(t *testing.T, text string) *credfile.File {
	t.Helper()
	format := recognise("", []byte(text))
	if format == nil {
		t.Fatalf("no format fits %q", text)
	}
	return load(format, "file", []byte(text))
}

func summary(file *credfile.File) string {
	var words []string
	for _, l := range file.Logins {
		words = append(words, l.Pattern, l.Credential.Password.Reveal()+l.Unused+l.Unfit)
	}
	return strings.ToLower(strings.Join(words, " "))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, clean := range samples {
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		for _, text := range []string{clean, crlf, "\ufeff" + crlf, strings.TrimSpace(clean), clean + "\n\n"} {
			file := read(t, text)
			if got := summary(file); got != "a.test one b.test two" {
				t.Fatalf("%s: read %q from %q", name, got, text)
			}
			before, after, err := file.Without(file.Logins[:1])
			if err != nil || string(before) != text || summary(read(t, string(after))) != "b.test two" {
				t.Fatalf("%s: %q became %q, %v", name, text, after, err)
			}
			if !isOneCut(text, string(after)) {
				t.Errorf("%s: more than the entry changed in %q", name, after)
			}
		}

		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		if file := read(t, wide); summary(file) != "a.test one b.test two" || file.Logins[0].Keep == "" {
			t.Errorf("%s: a file in UTF-16 is not read, or would be edited", name)
		}
	}
}

// isOneCut reports whether after is before, less one run of bytes.
func isOneCut(before, after string) bool {
	same := 0
	for same < len(after) && before[same] == after[same] {
		same++
	}
	return strings.HasSuffix(before[same:], after[same:])
}

func TestAnEntryWithASecondSecretStays(t *testing.T) {
	for text, stays := range map[string]bool{
		`{"auths": {"a.test": {"auth": "bWU6", "identitytoken": "t"}}}`:                        false,
		`{"auths": {"a.test": {"auth": "bWU6b25l", "identitytoken": "t"}}}`:                    true,
		`{"auths": {"a.test": {"auth": "bWU6b25l", "registrytoken": "t"}}}`:                    true,
		`{"auths": {"a.test": {"auth": "bWU6b25l", "password": "one", "email": "me@a.test"}}}`: false,
		`{"auths": {"a.test": {"auth": "bWU6b25l", "password": "two"}}}`:                       true,
		`{"auths": {"a.test": {"auth": "bWU6dHdv", "auth": "bWU6b25l"}}}`:                      true,
		`{"auths": {"a.test": {"auth": "bWU6b25l", "old": "bWU6dHdv"}}}`:                       true,
		`{"credentials": {"a.test": {"//": "two", "token": "one"}}}`:                           true,
		"credentials \"a.test\" {\ntoken = \"two\"\ntoken = \"one\"\n}":                        true,
		"machine a.test password two password one login me":                                    true,
		"machine a.test login me password one account two":                                     true,
	} {
		if got := read(t, text).Logins[0].Keep != ""; got != stays {
			t.Errorf("%s: stays is %t", text, got)
		}
	}
}

func TestRemovalUncoversNoOlderEntry(t *testing.T) {
	file := read(t, `{"auths": {"a.test": {"auth": "bWU6dHdv"}, "a.test": {"auth": "bWU6b25l"}}}`)
	if _, _, err := file.Without(file.Logins); err == nil {
		t.Error("the key's earlier value would take its place")
	}
}

func TestNothingThatIsShownHoldsASecret(t *testing.T) {
	const token = "c4n4ry0123456789c4n4ry"
	for _, line := range []string{
		"https://%s:@a.test", "https://%s:x@a.test", "https://%s:x-oauth-basic@a.test", "https://%s:%[1]s@a.test",
		"https://me:x@%s/x@a.test", "https://me:%s@a b", "https://me:x@a.test\n%s", "https://me:x@a.test\nhttps://%s@a.test",
	} {
		file := read(t, fmt.Sprintf(line, token))
		for _, l := range file.Logins {
			if strings.Contains(l.User()+l.Pattern+l.Unused+l.Unfit, "c4n4ry") {
				t.Errorf("%s shows it", line)
			}
		}
	}
}

// Whatever a file holds, a host that moves gives back each of its logins that were
// in use and would be displaced, and taking a login out only ever drops bytes.
func FuzzPlan(f *testing.F) {
	for _, text := range samples {
		f.Add([]byte(text))
	}
	f.Add([]byte("https://a:1@h.test/x\nhttps://b:2@H.test\nhttps://a:3@h.test:443\n"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		format := recognise("", raw)
		if format == nil {
			return
		}
		file := load(format, "file", raw)
		items := foreignItems(file)
		for _, h := range plan(items, nil, Options{Prefix: "kv/me"}, new(rule.Set)) {
			for _, item := range h.items {
				if item.needsSecret() && !h.secret.gives(item.Login) {
					t.Errorf("%s would lose its login", item.Where())
				}
			}
			checkRule(t, h)
		}
		for _, item := range items {
			if item.Outcome != Imported || item.Keep != "" {
				continue
			}
			_, after, err := file.Without([]*credfile.Login{item.Login})
			if err == nil && !isWithin(after, raw) {
				t.Errorf("taking out %s wrote new bytes", item.Where())
			}
		}
	})
}

// checkRule tests that a config takes the host's rule, and that this is under the
// prefix and answers the host's logins.
func checkRule(t *testing.T, h *host) {
	t.Helper()
	c, err := config.Source{}.Parse(config.FormatRules(h.rule))
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range h.moving {
		r := matchOf(c.Rules, item.Login).Rule
		if r == nil || r.Paths[0].String() != h.path() || !strings.HasPrefix(h.path(), "kv/me/") ||
			!slices.Equal(r.Clients, []credential.Client{item.Client}) {
			t.Errorf("the rule for %s does not answer it from %s", item.Where(), h.path())
		}
	}
}

// isWithin reports whether part is whole with some bytes left out.
func isWithin(part, whole []byte) bool {
	for _, c := range whole {
		if len(part) > 0 && part[0] == c {
			part = part[1:]
		}
	}
	return len(part) == 0
}

func TestABrokenFileGetsItsOwnFormatsError(t *testing.T) {
	file := read(t, "{\"auths\": {\n\"a.test\": {},\n}}")
	if file.Err == nil || file.Err.Error() != "line 3 is not valid JSON" {
		t.Errorf("got %v", file.Err)
	}
}

func TestAFileThatWouldBeMisreadNamesTheCause(t *testing.T) {
	causes := map[string]string{
		"machine a.test login me password one\nmachine\u00a0b.test login me password two": "line 2 has a non-breaking",
		"machine\u00a0a.test login me password one":                                       "line 1 has a non-breaking",
		"machine a.test login me\u00a0password one":                                       "line 1 has a non-breaking",
		"machine a.test login me password #one\nmachine b.test login me password two":     "starts with #",
	}
	for _, name := range []string{"store", "netrc", "tofurc"} {
		causes[strings.ReplaceAll(samples[name], "\n", "\r")] = "end in a CR"
	}
	for text, want := range causes {
		file := load(recognise(".netrc", []byte(text)), "file", []byte(text))
		if len(file.Logins) > 0 || !strings.Contains(fmt.Sprint(file.Err), want) {
			t.Errorf("%q: %d logins, and %v", text, len(file.Logins), file.Err)
		}
	}

	for text, want := range map[string]string{
		strings.ReplaceAll(samples["docker"], "\n", "\r"): "a.test one b.test two",
		"machine a.test login me password o\u00a0ne":      "a.test o\u00a0ne",
		`machine a.test login me password "#one" # mine`:  "a.test #one",
	} {
		if got := summary(read(t, text)); got != want {
			t.Errorf("read %q from %q", got, text)
		}
	}
}

func TestASecretWhosePasswordHasNoHostSaysHowToGiveOne(t *testing.T) {
	for _, beside := range []string{"uri: 'postgres://me:one@db.test/app'", "url: 'git@a.test:team/app.git'"} {
		secret := "kind: Secret\nstringData: {username: me, password: one, " + beside + "}"
		read := func(host string) (*Report, error) {
			report := new(Report)
			return report, Input{Reader: strings.NewReader(secret), Host: host}.read(report)
		}
		if report, _ := read(""); !strings.Contains(fmt.Sprint(report.Failures), "names no host") {
			t.Errorf("%s: got %v", beside, report.Failures)
		}
		report, err := read("a.test")
		if err != nil || !slices.ContainsFunc(report.Logins, func(i *Item) bool { return i.Pattern == "a.test" }) {
			t.Errorf("%s: --host was not taken: %v", beside, err)
		}
		if _, err := read("a b"); err == nil {
			t.Errorf("%s: a --host that is no host was taken", beside)
		}
	}
}
