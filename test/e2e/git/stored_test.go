//go:build e2e

package git

import (
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"credd/test/lab"
)

var generated = flag.Int("generated", 40, "how many `cases` each generated test tries")

// serveDocument starts a daemon that answers every host from the rig's secret, and
// reads that for each request.
func (r rig) serveDocument(t *testing.T) {
	t.Helper()
	r.WriteConfig(t, r.Proxy.HCL(), `cache { ttl = "0s" }`, lab.Rule("*", r.path), lab.Rule("http://*", r.path))
	r.Serve(t)
}

// store puts a file into Vault in one of the ways that people do.
func (r rig) store(t *testing.T, random *rand.Rand, field, file string) {
	t.Helper()
	file = pick(random, "", "", "\ufeff") + strings.ReplaceAll(file, "\n", pick(random, "\n", "\n", "\r\n"))
	r.Vault.Put(t, r.path, lab.Data{field: pick(random, file, file, base64.StdEncoding.EncodeToString([]byte(file)))})
}

// gitCredentials returns a file in which no two lines have the same password,
// unless it is empty.
func gitCredentials(random *rand.Rand) string {
	var file strings.Builder
	for i := range 2 + random.IntN(24) {
		password := fmt.Sprint("p", i)
		password = pick(random, password, password, password, password, "",
			password+pick(random, "%40%2f%3A", "%40:%40", "%", "%00", "+ é", "@x", "#x", "/x"))
		line := pick(random, "https", "https", "https", "https", "https", "http", "HTTPS") + "://" +
			pick(random, "alice", "alice", "bob", "bob", "me%40corp.test", "me@corp.test", "") + ":" + password + "@" +
			pick(random, "h.test", "h.test", "h.test", "h.test", "H.test", "h.test:443", "h.test%3a8443", "h.test:8443") +
			pick(random, "", "", "", "/", "/team", "/team/app.git", "/team/app.git/", "/Team/App", "/my%20team/app", "?x")
		file.WriteString(pick(random, line, line, line, line, line, line, " "+line, line+" ", "#"+line,
			pick(random, "", "https://h.test", "https://token@h.test", "h.test", "password=x")) + "\n")
	}
	return strings.TrimSuffix(file.String(), pick(random, "", "\n"))
}

func gitRequest(random *rand.Rand) string {
	return "protocol=" + pick(random, "https", "https", "https", "https", "http") + "\n" +
		"host=" + pick(random, "h.test", "h.test", "h.test", "H.test", "h.test:443", "h.test:8443") + "\n" +
		pick(random, "", "", "", "", "path=team/app.git\n", "path=team/app.git\n", "path=Team/App\n", "path=my team/app\n") +
		pick(random, "", "", "", "username=alice\n", "username=bob\n", "username=me@corp.test\n")
}

func TestAStoredGitCredentialsFileAnswersAsGitDoes(t *testing.T) {
	r := newRig(t, newerGits[len(newerGits)-1])
	r.serveDocument(t)
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range *generated {
		file := gitCredentials(random)
		r.WriteFile(t, ".git-credentials", file)
		r.store(t, random, pick(random, ".git-credentials", "git-credentials"), file)
		for range 3 {
			request := gitRequest(random)
			want := r.Stdin(request).MustRun(t, "git", "credential-store", "get").Stdout
			if want == "" {
				continue
			}
			compared++
			// git sends no login that has an empty user.
			want = strings.Replace(want, "username=\n", "username=oauth2\n", 1)
			if got := r.Stdin(request).Run(t, "git-credential-vault", "get"); got.Stdout != want {
				t.Fatalf("the file\n%s\nand the request\n%sgive git\n%sbut %v", file, request, want, got)
			}
		}
	}
	if compared < *generated/2 {
		t.Errorf("git found only %d logins", compared)
	}
}
