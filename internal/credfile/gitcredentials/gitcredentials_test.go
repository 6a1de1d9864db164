package gitcredentials

import (
	"regexp"
	"strings"
	"testing"

	"credd/internal/credential"
)

const file = `https://alice:1@h.test/team/app.git
https://alice:2@h.test
https://bob:3@H.test:443/team
https://bob:4@h.test/team/app
 https://carol:5@spaced.test
https://carol:6@spaced.test
https://me@corp.test:7#@one.test/team
https://token@broken.test
http://alice:9@h.test
https://token:@parts.test/team
https://token:@parts.test/own/app
https://bob:12@parts.test/team
https://:13@parts.test/team
`

// The tests in test/e2e/git compare with git itself. These are the differences.
func TestLookup(t *testing.T) {
	entries := Parse([]byte(file))
	line := func(i int) int {
		if i < 0 {
			return 0
		}
		return entries[i].Line
	}
	for _, tt := range []struct {
		url, user  string
		git, credd int // the line that each picks, or 0
	}{
		{"h.test", "", 1, 1},
		{"h.test", "bob", 4, 4},
		{"h.test", "nobody", 0, 0},
		{"http://h.test", "", 9, 9},
		{"h.test/team/app", "", 4, 4},
		{"h.test/Team/App", "", 0, 1},
		{"h.test/team/other", "", 0, 3},
		{"h.test/team/other", "alice", 0, 2},
		{"h.test/other", "bob", 0, 0},
		{"h.test/other", "nobody", 0, 2},
		{"h.test/team/other", "nobody", 0, 3},
		{"h.test/team/app", "nobody", 0, 0},
		{"H.TEST.", "", 0, 2},
		{"spaced.test", "", 6, 6},
		{"one.test", "", 0, 7},
		{"one.test/team/app", "nobody", 0, 7},
		{"one.test/team/../other", "", 0, 0},
		{"parts.test/team/app", "", 0, 12},
		{"parts.test/team/app", "nobody", 0, 13},
		{"parts.test/own/app.git", "", 0, 11},
		{"broken.test", "", 0, 8},
		{"other.test", "", 0, 0},
	} {
		r := Request{Username: tt.user}
		r.Scheme, r.Host, r.Path = credential.SplitURL(tt.url)
		git, credd := line(LookupAsGit(entries, r)), line(Lookup(entries, r))
		if indexed := line(Index(entries)(r)); indexed != credd {
			t.Errorf("%s as %q: the index picks line %d, and not %d", tt.url, tt.user, indexed, credd)
		}
		if git != tt.git || credd != tt.credd {
			t.Errorf("%s as %q: git picks line %d and credd line %d", tt.url, tt.user, git, credd)
		}
	}
}

// An erase has the user of the answer, where the get had another or none.
func TestAPasswordLeadsBackToItsLine(t *testing.T) {
	entries := Parse([]byte(file))
	for password, want := range map[string]int{"2": 1, "3": 2, "6": 0, "unknown": 0} {
		r := Request{Scheme: "https", Host: "h.test", Username: "alice", Password: credential.NewSecret(password)}
		if got := Lookup(entries, r); got != want {
			t.Errorf("%s: got entry %d, want %d", password, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(file, "me@corp", "p:%40/ #", "team/my app")
	f.Add("://@\r\nhttps://:@?@/\n", "", "", "")
	quotesNothing := regexp.MustCompile(
		`^line \d+ (is not of the form https://user:password@host|has a user but no password|` +
			`has a CR that no LF follows)$`)
	f.Fuzz(func(t *testing.T, text, user, password, path string) {
		for _, e := range Parse([]byte(text)) {
			if e.Err != nil && !quotesNothing.MatchString(e.Err.Error()) {
				t.Error("the error is not one of those that quote nothing")
			}
		}
		if strings.Contains(user+password+path, "\x00") {
			return // git leaves %00 as it is
		}
		want := Entry{
			Scheme: "https", Host: "h.test:8443", Path: strings.Trim(path, "/"),
			Username: user, Password: credential.NewSecret(password),
		}
		entries := Parse([]byte(Render(want).Reveal()))
		i := LookupAsGit(entries, Request{Scheme: want.Scheme, Host: want.Host, Path: want.Path, Username: user})
		if len(entries) != 1 || i != 0 || !entries[0].Password.Equal(want.Password) {
			t.Error("a rendered login did not come back")
		}
	})
}
