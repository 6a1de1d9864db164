package git

import "testing"

func TestUseHTTPPathIsReadAsGitReadsABoolean(t *testing.T) {
	for value, want := range map[string]bool{"": true, "\n": false, "\ntrue": true, "\nOff": false} {
		if got := usesPath([]setting{parseSetting("file:config", "credential.usehttppath"+value)}); got != want {
			t.Errorf("%q: got %t", value, got)
		}
	}
}
