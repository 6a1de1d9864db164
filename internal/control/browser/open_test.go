package browser

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestBrowserVariable(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"firefox", "Google Chrome"} {
		err := os.WriteFile(filepath.Join(dir, name), nil, 0o755)
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)

	const page = "https://sso.test/?state=a&b=$(c) %s"
	for choices, want := range map[string][]string{
		"firefox":                  {"firefox", page},
		"firefox --new-window":     {"firefox", "--new-window", page},
		"firefox --url=%s -P work": {"firefox", "--url=" + page, "-P", "work"},
		`firefox "%s"`:             {"firefox", page},
		"lynx::firefox":            {"firefox", page},
		dir + "/Google Chrome":     {dir + "/Google Chrome", page},
		`firefox -a "My Browser"`:  {"firefox", "-a", "My Browser", page},
		`"Google Chrome" --new %s`: {"Google Chrome", "--new", page},
		`firefox -c 'open "%s"'`:   nil,
		`firefox "unclosed`:        nil,
		"lynx":                     nil,
		" ":                        nil,
	} {
		got := browserCommand(choices, page)
		if !slices.Equal(got, want) {
			t.Errorf("BROWSER=%q gives %q, want %q", choices, got, want)
		}
	}
}

func TestOnlyAWebPageWithAStateIsOpened(t *testing.T) {
	for page, want := range map[string]string{
		"https://sso.test/auth?state=st_1%2Cns%3Da": "st_1,ns=a",
		"http://localhost:8200/auth?state=st_1":     "st_1",
		"https://sso.test/device":                   "",
		"file:///bin/sh?state=st_1":                 "",
		"--flag?state=st_1":                         "",
		"https://sso.test/\x1b[2J?state=st_1":       "",
		"https://sso.test/?state=st_1#\x1b[2J":      "",
		"https://sso.test/?state=st_1&a=\u009b2J":   "",
		"https://sso.test/?state=st_1&a= --flag":    "",
	} {
		got, err := stateOf(page)
		if got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v, want %q", page, got, err, want)
		}
	}
}

func TestProviderErrorIsShownOnlyIfItIsAWord(t *testing.T) {
	for code, shown := range map[string]bool{"access_denied": true, "\x1b[2J": false, "run this\n": false} {
		message := providerRefusal(code).Error()
		if strings.Contains(message, code) != shown {
			t.Errorf("%q gives %q", code, message)
		}
	}
}

// Any web page can post to the callback, and net/http would spool a large form to disk.
func TestTheCallbackReadsNoLargeForm(t *testing.T) {
	for size, want := range map[int]int{1: http.StatusOK, maxReplyBytes: http.StatusBadRequest} {
		c := &callback{
			outcome: make(chan error, 1), state: "st_1",
			finish: func(url.Values) error { return nil }, warn: func() {},
		}
		form := url.Values{"state": {c.state}, "id_token": {strings.Repeat("x", size)}}
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		reply := httptest.NewRecorder()
		c.ServeHTTP(reply, request)
		if reply.Code != want {
			t.Errorf("an ID token of %d bytes got %d, want %d", size, reply.Code, want)
		}
	}
}

// Whatever $BROWSER holds, the page stays within one argument.
func FuzzBrowserVariable(f *testing.F) {
	for _, seed := range []string{"sh", "sh %s %s", ":sh '%s'", "%s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, choices string) {
		const page = "https://sso.test/?a=b c&d=%s"
		argv := browserCommand(choices, page)
		hasPage := func(arg string) bool { return strings.Contains(arg, page) }
		if argv != nil && !slices.ContainsFunc(argv[1:], hasPage) {
			t.Errorf("BROWSER=%q gives %q", choices, argv)
		}
	})
}
