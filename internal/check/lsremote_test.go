package check

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReadTrace(t *testing.T) {
	const (
		repository = "https://git.test/a.git"
		get        = "=> Send header: GET /a.git/info/refs?service=git-upload-pack HTTP/2\n"
		login      = "=> Send header: Authorization: Basic <redacted>\n"
		askCredd   = "trace: run_command: '/bin/git-credential-vault get'\n"
	)
	answer := func(status string, headers ...string) string {
		return "<= Recv header: " + strings.Join(append([]string{"HTTP/2 " + status}, headers...), "\n<= Recv header: ") + "\n"
	}
	for name, c := range map[string]struct {
		trace  string
		want   transcript
		onPage bool
	}{
		"credd's login": {
			trace: get + answer("401", "content-type: text/html") + askCredd + get + login + answer("200"),
			want:  transcript{url: repository, status: 200, askedCredd: true, helper: creddHelper, sent: true},
		},
		"an extraHeader": {
			trace: get + login + answer("401") + askCredd + get + login + answer("401"),
			want:  transcript{url: repository, status: 401, askedCredd: true, sent: true},
		},
		"a repository that has moved": {
			trace: get + answer("301", "location: https://new.test/b.git/info/refs?service=git-upload-pack") + get + answer("401"),
			want:  transcript{url: "https://new.test/b.git", movedTo: "https://new.test/b.git/info/refs", status: 401},
		},
		"a page to sign in on": {
			trace: get + answer("302", "Location: https://sso.test/start?state=1") + get + answer("302", "Location: login") +
				get + answer("401"),
			want:   transcript{url: repository, movedTo: "https://sso.test/login", status: 401},
			onPage: true,
		},
		"a page in the repository's place": {
			trace:  get + answer("200", "Content-Type: text/html; charset=utf-8"),
			want:   transcript{url: repository, status: 200, isPage: true},
			onPage: true,
		},
		"a host that imitates the trace": {
			trace: get + answer("404") + "remote: " + answer("200"),
			want:  transcript{url: repository, status: 404},
		},
		"no connection": {
			trace: "fatal: unable to access '" + repository + "/': Could not resolve host: git.test\n",
			want:  transcript{url: repository, connectionError: "Could not resolve host: git.test"},
		},
	} {
		got := readTrace(c.trace, repository)
		if diff := cmp.Diff(c.want, got, cmp.AllowUnexported(transcript{})); diff != "" || got.endedOnPage() != c.onPage {
			t.Errorf("%s: ended on a page: %t\n%s", name, got.endedOnPage(), diff)
		}
	}
}

func TestJudgeRef(t *testing.T) {
	l := listing{verdict{status: OK}, map[string]bool{"refs/heads/dev": true, "refs/tags/v1": true}}
	for ref, want := range map[string][2]Status{ // of a whole clone, and of a shallow one
		"dev": {OK, OK}, "v1": {OK, OK}, "v2": {NotFound, NotFound},
		"refs/tags/v1": {OK, NotFound}, "origin/dev": {OK, NotFound}, "0123abc": {OK, NotFound},
		"dev~2": {Skipped, NotFound}, "refs/heads/dev": {Skipped, NotFound}, "v1-3-g0123abc": {Skipped, NotFound},
	} {
		if got := [2]Status{l.judgeRef(ref, false).status, l.judgeRef(ref, true).status}; got != want {
			t.Errorf("%s: got %v, want %v", ref, got, want)
		}
	}
}
