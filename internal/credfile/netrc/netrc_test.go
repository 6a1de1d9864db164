package netrc

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"credd/internal/credential"
)

// curlSends returns the user:password that curl sends to h.test, given this file.
func curlSends(t *testing.T, text string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_, _ = io.WriteString(w, user+":"+password)
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "netrc")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	curl := exec.Command("curl", "--disable", "--silent", "--netrc-file", file,
		"--connect-to", "::"+server.Listener.Addr().String(), "http://h.test/")
	curl.Env = []string{}
	sent, err := curl.Output()
	if err != nil {
		t.Fatalf("curl: %v", err)
	}
	return string(sent)
}

var samples = map[string]string{
	"one line":       "machine h.test login a password b\n",
	"several lines":  "machine o.test\n\tlogin x\n\tpassword y\nmachine h.test\n\tlogin a\n\tpassword b\n",
	"CRLF":           "machine h.test\r\nlogin a\r\npassword b\r\n",
	"letter case":    "MACHINE H.Test LOGIN a PASSWORD b\n",
	"password first": "machine h.test password b login a\n",
	"comments":       "# machine h.test login x password y\nmachine h.test login a # mine\npassword b#c\n",
	"quotes":         `machine h.test login "a b" password "c\"d\\e\tf"` + "\n",
	"bare backslash": `machine h.test login a password b\c"d` + "\n",
	"macro":          "macdef init\nmachine h.test login x password y\n\nmachine h.test login a password b\n",
	"twice":          "machine h.test login a password b\nmachine h.test login x password y\n",
	"default":        "machine o.test login x password y\ndefault login a password b\n",
	"default first":  "default login a password b\nmachine h.test login x password y\n",
	"two logins":     "machine h.test login a password b\nlogin x password y\n",
	"account":        "machine h.test login a account c password b\n",
}

func TestParseAgreesWithCurl(t *testing.T) {
	for name, text := range samples {
		entries, err := Parse([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		fits := func(e Entry) bool { return e.Default || strings.EqualFold(e.Machine, "h.test") }
		login := entries[slices.IndexFunc(entries, fits)].Credential
		got, want := login.Username+":"+login.Password.Reveal(), curlSends(t, text)
		if got != want {
			t.Errorf("%s: read %q, and curl sends %q", name, got, want)
		}
	}
}

func TestCurlReadsWhatIsWritten(t *testing.T) {
	for _, password := range []string{"plain", "two words", `"quoted"`, "#hash", `a\n`, "a\t\\", "pässwörd"} {
		line, err := Format("h.test", credential.Credential{Username: "a b", Password: credential.NewSecret(password)})
		if err != nil {
			t.Fatalf("%q: %v", password, err)
		}
		if got := curlSends(t, line.Reveal()); got != "a b:"+password {
			t.Errorf("wrote %q, and curl sends %q", password, got)
		}
	}
}

func TestFormatRefusesWithTheReason(t *testing.T) {
	for password, want := range map[string]string{
		"":                        "is empty",
		"a\nmachine x":            "line break",
		"a\x00":                   "control character",
		"Default":                 "keywords",
		strings.Repeat("a", 5000): "4 KiB",
	} {
		_, err := Format("h.test", credential.Credential{Username: "a", Password: credential.NewSecret(password)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAnOpenQuoteNamesItsLine(t *testing.T) {
	_, err := Parse([]byte("# one\nmachine h password \"c4n4ry\nlogin \"a\"\n"))
	if err == nil || err.Error() != "line 2 has a quote that is not closed" {
		t.Errorf("got %v", err)
	}
}

func TestWithoutKeepsEveryOtherByte(t *testing.T) {
	const other = "machine o.test login x password y"
	for text, want := range map[string]string{
		"# top\r\nmachine h\r\n  login a # mine\r\n  password b\r\n\r\n" + other: "# top\r\n   # mine\r\n\r\n" + other,
		"machine h login a password b " + other + "\n":                           " " + other + "\n",
		"machine h login a password b\nmacdef x\ncd /\n\n":                       "macdef x\ncd /\n\n",
		"machine h login a password b":                                           "",
	} {
		entries, _ := Parse([]byte(text))
		if got := string(Without([]byte(text), entries[:1])); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func sameEntry(a, b Entry) bool {
	return a.Machine == b.Machine && a.Default == b.Default &&
		a.Credential.Username == b.Credential.Username && a.Credential.Password.Equal(b.Credential.Password)
}

// Taking one entry out leaves the others as they were.
func FuzzWithout(f *testing.F) {
	for _, text := range samples {
		f.Add([]byte(text), uint(0))
	}
	f.Fuzz(func(t *testing.T, text []byte, pick uint) {
		entries, err := Parse(text)
		if err != nil || len(entries) == 0 || slices.ContainsFunc(entries, func(e Entry) bool { return e.Doubt != "" }) {
			return
		}
		i := int(pick % uint(len(entries)))
		if i+1 < len(entries) && entries[i+1].Continues {
			return
		}
		left, err := Parse(Without(text, entries[i:i+1]))
		if err != nil || !slices.EqualFunc(left, slices.Delete(entries, i, i+1), sameEntry) {
			t.Errorf("the other entries changed: %v", err)
		}
	})
}

func FuzzFormat(f *testing.F) {
	f.Add("h.test", "a b", `"c\`)
	f.Fuzz(func(t *testing.T, machine, user, password string) {
		login := credential.Credential{Username: user, Password: credential.NewSecret(password)}
		line, err := Format(machine, login)
		if err != nil {
			return
		}
		read, err := Parse([]byte(line.Reveal()))
		if err != nil || !slices.EqualFunc(read, []Entry{{Machine: machine, Credential: login}}, sameEntry) {
			t.Errorf("it reads back as another entry: %v", err)
		}
	})
}
