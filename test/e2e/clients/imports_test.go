package clients

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// A helper starts anew for every request, and pays for all that it links.
func TestHelpersImportNoVaultHCLOrHTTP(t *testing.T) {
	heavy := regexp.MustCompile(`(?m)^(github\.com/hashicorp/.*|net|net/http.*|crypto/tls|.*/publicsuffix|credd/internal/(vault|config))$`)
	heavyImports := func(program string) []string {
		out, err := exec.Command("go", "list", "-deps", "credd/cmd/"+program).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", program, err)
		}
		return heavy.FindAllString(string(out), -1)
	}
	if heavyImports("credd") == nil {
		t.Fatal("the check misses even the daemon's imports")
	}
	for _, helper := range []string{"git-credential-vault", "docker-credential-vault", "tofu-credentials-vault"} {
		if found := heavyImports(helper); found != nil {
			t.Errorf("%s imports %s", helper, strings.Join(found, ", "))
		}
	}
}
