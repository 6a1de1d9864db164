package gitconfig

import (
	"fmt"
	"strings"
)

// CurlVersion returns the version of the libcurl that git was built with. It is zero
// for a git that does not say, as 2.39 does not.
func CurlVersion(env []string) (major, minor int) {
	printed, _ := git{env: env}.run("version", "--build-options")
	_, version, _ := strings.Cut(printed, "\nlibcurl: ")
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	return major, minor
}
