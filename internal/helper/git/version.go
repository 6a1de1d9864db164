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

// TakesHeader reports whether a git of this version takes a ready-made header, and
// not only a password.
func TakesHeader(version string) bool { return parseVersion(version) >= firstWithHeader }

// DropsHeader reports whether a git of this version, such as "2.47.1" or what
// `git version` prints, leaves a ready-made header off a push that is larger than
// http.postBuffer.
func DropsHeader(version string) bool {
	v := parseVersion(version)
	return firstWithHeader <= v && v < firstKeepsHeader
}

// explainRefusedPush names a cause that git would report as a wrong password.
func (r invocation) explainRefusedPush(q query, from caller) {
	if !from.isPushing() || !DropsHeader(r.gitVersion()) {
		return
	}
	fix := "use git 2.54 or later, or set http.postBuffer above the size of the push"
	if q.state.form != bearerHeader {
		fix += ", or make credd this host's only credential helper"
	}
	r.Fail(failure.Fault.
		Failf("the login for %q went as a ready-made header, which this git leaves off a push "+
			"of over 1 MiB", q.request.Address.Host).
		WithHint("if this push is that large, %s", fix))
}
