package check

import (
	"context"
	"net/url"
	"os"
	"strconv"
	"strings"

	"credd/internal/check/source"
	"credd/internal/tool/git"
)

// creddHelper stands for credd's own in transcript.helper.
const creddHelper = "credd"

// urlHelper gives git the login that was written in a URL.
const urlHelper = `!f() { printf 'username=%s\npassword=%s\n' "$URL_USERNAME" "$URL_PASSWORD"; }; f`

// A transcript is what one `git ls-remote` did, from git's own trace.
type transcript struct {
	refs map[string]bool // nil if git failed
	url  string          // after any redirect, and without a login

	status          int    // of the last HTTP response
	connectionError string // in curl's words

	askedCredd bool
	helper     string // the last that was asked, whose login git then used
	sent       bool   // the last request had a login
}

// listRemote asks for a repository with the user's logins, and changes none that
// is stored.
func listRemote(ctx context.Context, config git.Config, address, contacted string) transcript {
	var env []string
	overrides := config.ReadOnlyHelpers()
	if hasLogin(address) {
		parsed, _ := url.Parse(address) // hasLogin has parsed it
		// On the command line it would be visible, and git would offer it to the user's helpers.
		password, _ := parsed.User.Password()
		env = append(env, "URL_USERNAME="+parsed.User.Username(), "URL_PASSWORD="+password)
		overrides = []git.Override{{Key: "credential.helper"}, {
			Key:   "credential." + parsed.Scheme + "://" + parsed.Host + ".helper",
			Value: urlHelper,
		}}
		address = withoutLogin(address)
	}
	return lsRemote(ctx, address, contacted, append(env, git.OverrideVariable(overrides))...)
}

// listAnonymously asks for a repository with no helper.
func listAnonymously(ctx context.Context, address, contacted string) transcript {
	return lsRemote(ctx, address, contacted, git.OverrideVariable([]git.Override{{Key: "credential.helper"}}))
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

// hasLogin reports whether a web URL has a password or token before its host.
func hasLogin(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.User != nil && hostOf(address) != "" && source.HasLogin(address)
}

// readTrace follows git's requests. What a host says can appear in the trace
// only after a prefix of git's own, such as "remote:".
func readTrace(trace, contacted string) transcript {
	t := transcript{url: contacted}
	var location string
	unasked := false // git sent a login before it asked any helper, or was challenged
	for line := range strings.Lines(trace) {
		line = strings.TrimSpace(line)
		direction, header, _ := strings.Cut(line, " header: ")
		isSent, isReceived := direction == "=> Send", direction == "<= Recv"
		name, value, _ := strings.Cut(header, ": ")
		switch {
		case isSent && (strings.HasPrefix(header, "GET ") || strings.HasPrefix(header, "POST ")):
			t.url, t.sent, location = redirected(t.url, location), false, ""
		case isSent && strings.EqualFold(name, "Authorization"):
			t.sent, unasked = true, unasked || t.status == 0 && t.helper == ""
		case isReceived && strings.HasPrefix(header, "HTTP/"):
			_, status, _ := strings.Cut(header, " ")
			status, _, _ = strings.Cut(status, " ")
			t.status, _ = strconv.Atoi(status)
		case isReceived && strings.EqualFold(name, "Location") && t.status/100 == 3:
			location = value
		case strings.HasPrefix(line, git.HelperMark):
			t.helper = strings.TrimPrefix(line, git.HelperMark)
		case strings.HasPrefix(line, "trace: run_command: ") && isCreddGet(line):
			t.askedCredd, t.helper = true, creddHelper
		case strings.HasPrefix(line, "fatal: unable to access '") &&
			!strings.Contains(line, "returned error"):
			_, t.connectionError, _ = strings.Cut(line, "/': ")
			t.url = redirected(t.url, location)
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

// redirected returns the repository that a Location header names.
func redirected(from, location string) string {
	base, err := url.Parse(from + "/info/refs")
	if err != nil || location == "" {
		return from
	}
	to, err := base.Parse(location)
	if err != nil || hostOf(to.String()) == "" {
		return from
	}
	return strings.TrimSuffix(withoutLogin(to.String()), "/info/refs")
}
