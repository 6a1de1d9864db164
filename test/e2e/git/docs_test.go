//go:build e2e

package git

import (
	"regexp"
	"strings"
	"testing"

	"credd/test/lab"
)

const page = "docs/git.md"

func TestTheWiringAndTheLargePushInTheDocs(t *testing.T) {
	r := newRig(t, newerGits[0])
	r.wireByHand(t)
	here := strings.NewReplacer("gitlab.example.com", r.forge.Host, "/usr/local/bin", lab.Bin(t))
	r.WriteFile(t, ".gitconfig", usesStore+here.Replace(lab.Examples(t, page, "gitconfig", 1)[0]))
	r.MustRun(t, "git", "clone", r.forge.AddRepo(t, "team/app", nil))
	commitLargeFile(t, r.User)
	clone := r.In("app")
	clone.MustRun(t, "git", "push")

	r.forge.Offer(lab.Bearer)
	commitLargeFile(t, r.User)
	clone.MustRun(t, "sh", "-ec", lab.Examples(t, page, "sh", 1)[0])
	r.MustNotLeak(t, r.forge.Password())
}

func TestTheStoredFileInTheDocs(t *testing.T) {
	r := newRig(t, newerGits[0])
	r.Vault.Put(t, r.path, lab.Data{".git-credentials": lab.Examples(t, page, "gitcredentials", 1)[0]})
	r.serveDocument(t)

	row := regexp.MustCompile("(?m)^\\| `(?:(\\w+)@)?git.example.com/?(.*)` \\| (?:`(\\w+)`|none) \\|$")
	rows := row.FindAllStringSubmatch(lab.ReadFile(t, lab.Checkout(t)+"/"+page), -1)
	if len(rows) != 4 {
		t.Fatalf("the table has %d rows", len(rows))
	}
	for _, cells := range rows {
		request := "protocol=https\nhost=git.example.com\nusername=" + cells[1] + "\npath=" + cells[2] + "\n"
		answer := r.Stdin(request).MustRun(t, "git-credential-vault", "get").Stdout
		if user, _ := field(answer, "username"); user != cells[3] {
			t.Errorf("%s: got %q", cells[0], user)
		}
	}
}
