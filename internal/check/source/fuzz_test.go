package source

import (
	"net/url"
	"strings"
	"testing"
)

// mustBeSafe holds what those who ask a host rely on.
func mustBeSafe(t *testing.T, s Source) {
	t.Helper()
	if s.Local() {
		if s.Reason == "" {
			t.Fatalf("no reason: %+v", s)
		}
		return
	}
	if _, isUnfit := unfit(s.URL); isUnfit && len(s.URL) <= maxAddress {
		t.Fatalf("%q would be handed to a client", s.URL)
	}
	if _, err := url.Parse(s.URL); s.Kind != Git && (err != nil || !hasHost(s.URL)) {
		t.Fatalf("%q is not a URL", s.URL)
	}
}

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{
		"r.test/a/b/c//d", "git::https://h.test/a.git//b?ref=c", "oci://r.test/a?tag=b", "git@h.test:a.git",
		"https://h.test/a/-/tree/main/b", "tfr://r.test/a/b/c?version=1", "github.com/a/b", "r.test/a:1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range []Source{ParseModule(text, ""), parseProvider(text, ""), parseTerragrunt(text), parseImage(text), parseGit(text, "")} {
			mustBeSafe(t, s)
		}
		if s, err := ParseArgument(text, ""); err == nil {
			mustBeSafe(t, s)
		}
	})
}

func FuzzAPasswordIsNeverShown(f *testing.F) {
	f.Add("", "", "/a.git")
	f.Add("1/", "?x", "/a/-/tree/b?ref=c@d")
	f.Fuzz(func(t *testing.T, before, after, path string) {
		const password = "hunter2"
		if strings.Contains(path, password) {
			return
		}
		for _, prefix := range []string{"https://", "git::https://", "oci://"} {
			s := ParseModule(prefix+"me:"+before+password+after+"@h.test/"+path, "")
			if strings.Contains(s.Text+s.Reason+s.Fix, password) {
				t.Fatalf("%+v", s)
			}
		}
	})
}

func FuzzDockerfile(f *testing.F) {
	f.Add("# syntax=a/b\nARG A=r.test B\nFROM ${B:-$A}/c AS d\nCOPY --from=e/f . .\nRUN --mount=from=g:1 <<X\nX\n")
	f.Fuzz(func(t *testing.T, text string) {
		mentions, _ := imagesIn([]byte(text))
		for _, m := range mentions {
			mustBeSafe(t, m.Source)
		}
	})
}

func FuzzHCL(f *testing.F) {
	f.Add("module \"a\" {\n source = \"a/b/c\"\n}\nterraform {\n required_providers {\n p = { source = \"a/b\" }\n}\n}\n")
	f.Add(`{"module": {"a": {"source": "a/b/c"}}, "terraform": {"source": "x", "required_providers": {"p": {"source": "a/b"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.tf", "a.tf.json"} {
			body, _, _ := parseHCL([]byte(text), name)
			if body == nil {
				continue
			}
			for _, c := range append(moduleCalls(body), call{source: unitSource(body)}) {
				source, _ := literal(c.source)
				constraint, _ := literal(c.version)
				mustBeSafe(t, ParseModule(source, constraint))
			}
		}
	})
}
