package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// git starts its helper twice for each command, and pays each time for what that links.
func TestGitsHelperLinksNothingThatIsSlowToStart(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "credd/cmd/git-credential-vault").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	for _, slow := range []string{"net", "os/exec", "encoding/json", "regexp", "crypto/rand"} {
		if slices.Contains(strings.Fields(string(out)), slow) {
			t.Errorf("it links %s", slow)
		}
	}
}
