package socket

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"credd/internal/failure"
)

func TestOnlyASidecarsRefusalNamesTheAnnotation(t *testing.T) {
	p := Path{File: filepath.Join(t.TempDir(), Name)}
	if hint := failure.From(p.Refusal(2000)).Hint; !strings.Contains(hint, "allow_uids") || strings.Contains(hint, "credd/allow-uids") {
		t.Errorf("outside a pod: %s", hint)
	}
	if err := os.WriteFile(filepath.Join(filepath.Dir(p.File), SidecarMarker), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if hint := failure.From(p.Refusal(2000)).Hint; !strings.Contains(hint, "allow_uids") || !strings.Contains(hint, "credd/allow-uids") {
		t.Errorf("in a pod: %s", hint)
	}
}
