//go:build e2e

package git

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// newerGits take a ready-made header, and can ask a helper twice.
var newerGits = lab.GitVersions[1:]

var newest = newerGits[len(newerGits)-1]

// A rig is a user with one version of git, and a forge whose login is in Vault.
type rig struct {
	*lab.Rig
	forge *lab.Forge
	path  string // of the forge's secret
}

// newRig makes t parallel. No daemon runs yet, and git is not wired.
func newRig(t *testing.T, version string) rig {
	t.Helper()
	t.Parallel()
	r := rig{Rig: lab.NewRig(t), forge: lab.NewForge(t)}
	r.User, r.path = r.Git(t, version), r.KV+"/forge"
	r.VaultLogin(t)
	r.rotate(t)
	return r
}

// rotate changes the password in Vault and at the forge.
func (r rig) rotate(t *testing.T) {
	t.Helper()
	r.forge.SetPassword(r.Put(t, "forge"))
}

// config keeps a value cached, so that only a refusal replaces it.
func (r rig) config() string {
	return r.Proxy.HCL() + "cache { ttl = \"1h\" }\n" + lab.Rule(r.forge.Host, r.path, `clients = ["git"]`)
}

// wireByHand starts a daemon, and makes credd git's helper for every host.
func (r rig) wireByHand(t *testing.T) {
	t.Helper()
	r.WriteConfig(t, r.config())
	r.WriteFile(t, ".gitconfig", "[credential]\n\thelper = vault\n")
	r.Serve(t)
}

// A keychain stands in for osxkeychain and libsecret, which need a desktop. It has no
// login to give, and records all that git tells it.
type keychain struct{ helper, log string }

func newKeychain(t *testing.T) keychain {
	t.Helper()
	log := lab.TempFile(t, "log", "")
	return keychain{"!f() { { echo op=$1; cat; echo; } >>" + log + "; }; f", log}
}

// mustBeUntouched fails if git told the keychain a password, let it keep a header, or
// had it erase a real user's login. With no user, a keychain erases them all. It
// returns the number of erases.
func (k keychain) mustBeUntouched(t *testing.T, passwords ...string) (erases int) {
	t.Helper()
	for call := range strings.SplitSeq(lab.ReadFile(t, k.log), "\n\n") {
		op, _ := field(call, "op")
		user, _ := field(call, "username")
		_, hasPassword := field(call, "password")
		_, isEphemeral := field(call, "ephemeral")
		if hasPassword || slices.ContainsFunc(passwords, func(p string) bool { return strings.Contains(call, p) }) {
			t.Errorf("another helper got a password with %s", op)
		}
		if op == "store" && !isEphemeral {
			t.Error("another helper was told to keep a login")
		}
		if op == "erase" {
			erases++
			if !strings.HasPrefix(user, "credd-header:") {
				t.Errorf("another helper was told to erase the login of %q", user)
			}
		}
	}
	return erases
}

// commitLargeFile commits, in the clone ~/app, more than fits in http.postBuffer.
func commitLargeFile(t *testing.T, user lab.User) {
	t.Helper()
	user.WriteFile(t, "app/large", largeText())
	user.In("app").MustRun(t, "git", "add", "large")
	user.In("app").MustRun(t, "git", "commit", "--message=Add a large file")
}

// largeText is 2 MiB that does not compress.
func largeText() string {
	text := make([]byte, 2<<20)
	_, _ = rand.Read(text) // it never fails
	return string(text)
}

func (r rig) refusals() int {
	count := 0
	for _, attempt := range r.forge.Attempts() {
		if !attempt.Accepted {
			count++
		}
	}
	return count
}

// field returns a value in git's credential protocol, and whether it is there.
func field(answer, key string) (string, bool) {
	for line := range strings.SplitSeq(answer, "\n") {
		if value, found := strings.CutPrefix(line, key+"="); found {
			return value, true
		}
	}
	return "", false
}
