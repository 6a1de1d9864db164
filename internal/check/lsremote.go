package check

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"credd/internal/credential"
	"credd/internal/tool/git"
)

// creddHelper stands for credd's own in transcript.helper.
const creddHelper = "credd"

// listPath is what git adds to a repository's URL in its first request.
const listPath = "/info/refs"

// urlHelper gives git the login that was written in a URL.
const urlHelper = `!f() { printf 'username=%s\npassword=%s\n' "$URL_USERNAME" "$URL_PASSWORD"; }; f`

// A transcript is what one `git ls-remote` did, from git's own trace.
type transcript struct {
	refs map[string]bool // nil if git failed
	url  string          // after any redirect, and without a login

	status          int    // of the last HTTP response
	isPage          bool   // that response was HTML
	movedTo         string // where the last redirect led
	connectionError string // in curl's words

	askedCredd bool
	helper     string // the last that was asked, whose login git then used
	sent       bool   // the last request had a login
}

// listRemote asks for a repository with the user's logins, and changes none that
// is stored.
func listRemote(ctx context.Context, config *git.Model, address, contacted string) transcript {
	var env []string
	overrides := config.ReadOnlyHelpers()
	if a := credential.ParseAddress(address); a.HasLogin() {
		// On the command line it would be visible, and git would offer it to the user's helpers.
		user, password, _ := strings.Cut(a.Login(), ":")
		user, _ = url.PathUnescape(user) // it was checked with the source
		password, _ = url.PathUnescape(password)
		env = append(env, "URL_USERNAME="+user, "URL_PASSWORD="+password)
		overrides = []git.Override{
			{Key: "credential.helper"},
			{Key: "credential." + a.Scheme + "://" + a.NormalHost() + ".helper", Value: urlHelper},
		}
		address = a.WithoutLogin()
	}
	return lsRemote(ctx, address, contacted, append(env, git.OverrideVariable(overrides))...)
}

// listAnonymously asks for a repository with no helper.
func listAnonymously(ctx context.Context, address string) transcript {
	return lsRemote(ctx, address, address, git.OverrideVariable([]git.Override{{Key: "credential.helper"}}))
}

// lsRemote runs the real git, from outside any repository. It may use http and
// https alone, and it never prompts.
func lsRemote(ctx context.Context, address, contacted string, env ...string) transcript {
	env = append(env,
		"GIT_DIR="+os.DevNull, "GIT_ALLOW_PROTOCOL=https:http",
		"GIT_ASKPASS=", "GCM_INTERACTIVE=never",
		// The trace goes to stderr, in English, with no secret and no body.
		"GIT_TRACE=2", "GIT_TRACE_CURL=2", "GIT_TRACE_BARE=1",
		"LC_ALL=C", "GIT_TRACE_REDACT=1", "GIT_TRACE_CURL_NO_DATA=1",
	)
	argv := []string{"git", "ls-remote", "--heads", "--tags", "--refs", "--", address}
	stdout, stderr, err := run(ctx, argv, "", env...)

	t := readTrace(stderr, contacted)
	if err == nil {
		t.refs = map[string]bool{}
		for line := range strings.Lines(stdout) {
			_, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
			t.refs[ref] = true
		}
	}
	return t
}

// readTrace follows git's requests. What a host says can appear in the trace
// only after a prefix of git's own, such as "remote:".
func readTrace(trace, contacted string) transcript {
	t := transcript{url: contacted}
	unasked := false // git sent a login before it asked any helper, or was challenged
	for line := range strings.Lines(trace) {
		line = strings.TrimSpace(line)
		direction, header, _ := strings.Cut(line, " header: ")
		isSent, isReceived := direction == "=> Send", direction == "<= Recv"
		name, value, _ := strings.Cut(header, ": ")
		switch {
		case isSent && (strings.HasPrefix(header, "GET ") || strings.HasPrefix(header, "POST ")):
			t.sent = false
		case isSent && strings.EqualFold(name, "Authorization"):
			t.sent, unasked = true, unasked || t.status == 0 && t.helper == ""
		case isReceived && strings.HasPrefix(header, "HTTP/"):
			_, status, _ := strings.Cut(header, " ")
			status, _, _ = strings.Cut(status, " ")
			t.status, _ = strconv.Atoi(status)
			t.isPage = false
		case isReceived && strings.EqualFold(name, "Content-Type"):
			t.isPage = isHTML(value)
		case isReceived && strings.EqualFold(name, "Location") && t.status/100 == 3:
			t.redirect(value)
		case strings.HasPrefix(line, git.HelperMark):
			t.helper = strings.TrimPrefix(line, git.HelperMark)
		case strings.HasPrefix(line, "trace: run_command: ") && isCreddGet(line):
			t.askedCredd, t.helper = true, creddHelper
		case strings.HasPrefix(line, "fatal: unable to access '") &&
			!strings.Contains(line, "returned error"):
			_, t.connectionError, _ = strings.Cut(line, "/': ")
		}
	}
	if unasked {
		t.helper = "" // an extraHeader takes the place of whatever a helper gives
	}
	return t
}

func isCreddGet(line string) bool {
	return strings.Contains(line, "credential-vault") &&
		strings.HasSuffix(strings.TrimSuffix(line, "'"), " get") &&
		!strings.Contains(line, git.HelperMark)
}

// redirect follows a Location header. Only one that leads to a repository's list
// of refs changes which repository is asked for.
func (t *transcript) redirect(location string) {
	from, err := url.Parse(cmp.Or(t.movedTo, t.url+listPath))
	if err != nil {
		return
	}
	to, err := from.Parse(location)
	if err != nil || credential.ParseAddress(to.String()).NormalHost() == "" {
		return
	}
	t.movedTo = credential.ParseAddress(to.String()).WithoutLogin()
	if repository, found := strings.CutSuffix(t.movedTo, listPath); found {
		t.url = repository
	}
}

// endedOnPage reports whether git was led to something other than a repository. It
// takes some pages for a repository that is empty.
func (t transcript) endedOnPage() bool {
	leftRepository := t.movedTo != "" && !strings.HasSuffix(t.movedTo, listPath)
	return len(t.refs) == 0 && (leftRepository || t.isPage && t.status == http.StatusOK)
}
