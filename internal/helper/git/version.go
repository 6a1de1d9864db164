package git

import (
	"fmt"
	"strings"

	"credd/internal/failure"
)

// Versions of git, each as 100 times its first number and then its second.
const (
	firstWithHeader  = 246
	firstKeepsHeader = 254 // on a large push
)

// parseVersion reads "2.47.1", or what `git version` prints. Anything else is 0.
func parseVersion(text string) int {
	var major, minor int
	_, err := fmt.Sscanf(strings.TrimPrefix(text, "git version "), "%d.%d", &major, &minor)
	if err != nil {
		return 0
	}
	return 100*major + minor
}

// TakesHeader reports whether a git that prints this version takes a ready-made header.
func TakesHeader(version string) bool { return parseVersion(version) >= firstWithHeader }

// takesHeader reports whether the caller takes a ready-made header. git does so without
// saying it when the first 401 is to a POST. Its version costs a process, so this is
// for where a header is wanted.
func (r invocation) takesHeader(q query, from caller) bool {
	return q.takesHeader || from.isTransport && TakesHeader(r.gitVersion())
}

// dropsHeader reports whether a git of this version leaves a ready-made header off a
// push that is larger than http.postBuffer.
func dropsHeader(version string) bool {
	v := parseVersion(version)
	return firstWithHeader <= v && v < firstKeepsHeader
}

// explainRefusedPush names a cause that git would report as a wrong password. It
// remains where no password can follow the header: the host takes only Bearer, or
// wanted no login before the push itself.
func (r invocation) explainRefusedPush(q query, from caller) {
	passwordCouldFollow := q.state.form == basicHeader
	if passwordCouldFollow || !from.isPushing() || !dropsHeader(r.gitVersion()) {
		return
	}
	r.Fail(failure.Fault.
		Failf("the login for %q went as a ready-made header, which this git leaves off a push "+
			"of over 1 MiB", q.request.Address.Host).
		WithHint("if this push is that large, use git 2.54 or later, or set http.postBuffer above its size"))
}
