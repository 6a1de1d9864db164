//go:build e2e

package migrate

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"credd/test/lab"
)

func TestALoginStaysIfVaultWillDeleteItsCopy(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	uses := h.moveIn(t, s)
	h.Vault.Write(t, h.KV+"/config", lab.Data{"delete_version_after": "720h"})
	before := h.snapshot(t)

	result := h.MustFail(t, "credd", h.importArgs("--remove")...)
	if strings.Count(result.Stdout, "delete_version_after") != len(uses) {
		lab.Fatalf(t, "not every login has the reason: %v", result)
	}
	h.mustBeAsBefore(t, before)
	piped := h.Stdin(h.read(t, dockerFile)).MustFail(t, "credd", h.importArgs("-")...)
	if lab.MustContain(t, piped.Stderr, "delete_version_after"); piped.Stdout != "" {
		t.Fatal("a rule was printed for a secret that will go")
	}

	// The same holds under a rule of the user's own, before the wiring and after it.
	h.WriteConfig(t, h.Proxy.HCL(), lab.Rule(s.Host, h.prefix+"/"+s.Host+"/git", `clients = ["git"]`))
	elsewhere := []string{"import", "--to", h.KV + "/other", "--remove", ".git-credentials"}
	lab.MustContain(t, h.MustFail(t, "credd", elsewhere...).Stderr, "would hide the login", "delete_version_after")
	h.mustHold(t, before)
	h.MustRun(t, "credd", "setup")
	lab.MustContain(t, h.MustRun(t, "credd", elsewhere...).Stdout, "delete_version_after")
	h.mustHold(t, lab.Files{".git-credentials": before[h.Path(".git-credentials")]})
}

// onRead calls change before Vault sees a read of a secret, for as long as it
// returns false.
func (h *home) onRead(t *testing.T, change func() (done bool)) {
	t.Helper()
	var (
		mu   sync.Mutex
		done bool
	)
	h.Proxy.Handle(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if !done && r.Method == http.MethodGet && strings.Contains(r.URL.Path, h.KV+"/data/") {
			done = change()
		}
		mu.Unlock()
		h.Proxy.Forward(w, r)
	})
}

func TestAPasswordThatChangesBeforeTheWiringIsTheOneThatMoves(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	uses := h.moveIn(t, s)
	uses[0].password, uses[1].password = lab.Canary(), lab.Canary()
	h.onRead(t, func() bool {
		h.WriteFile(t, ".git-credentials", storeLine("alice", uses[0].password, s.Host))
		h.WriteFile(t, dockerFile, auths(s.Host, auth("dora", uses[1].password)))
		return true
	})
	h.mustFinish(t, uses)
}

func TestNothingIsWiredWhileAPasswordKeepsChanging(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	change := func() bool {
		h.WriteFile(t, ".git-credentials", storeLine("alice", lab.Canary(), "git.test"))
		return false
	}
	change()
	wiring := lab.Files{".gitconfig": h.read(t, ".gitconfig")}
	h.onRead(t, change)
	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stderr, "keep changing")
	h.mustHold(t, wiring)
}

// The wiring has been made by then, so only the exit code can tell.
func TestAPasswordThatChangesAfterTheWiringStaysAndIsNamed(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.WriteFile(t, ".git-credentials", storeLine("alice", lab.Canary(), "git.test"))
	newer := lab.Files{".git-credentials": storeLine("alice", lab.Canary(), "git.test")}
	// import runs git to find the stores, and this one changes the password once it is wired.
	wrapper := `#!/bin/sh
grep -q credd ~/.gitconfig && cp ~/newer ~/.git-credentials
PATH=${PATH#*:} exec git "$@"
`
	h.WriteFile(t, "newer", newer[".git-credentials"])
	h.MustRun(t, "chmod", "+x", h.WriteFile(t, "bin/git", wrapper))

	result := h.OnPath(h.Path("bin")).MustFail(t, "credd", h.importArgs("--remove")...)
	lab.MustContain(t, result.Stderr, "is newer than the one that credd serves")
	h.mustHold(t, newer)
}

func TestManyLoginsOfOneHostCostNoMoreCallsThanTwo(t *testing.T) {
	t.Parallel()
	reads := func(logins int) int {
		h := newHome(t)
		var lines strings.Builder
		for range logins {
			lines.WriteString(storeLine(lab.Unique("user"), "password", "git.test"))
		}
		h.WriteFile(t, ".git-credentials", lines.String())
		h.mustImport(t, "--remove")
		h.mustHold(t, lab.Files{".git-credentials": ""})
		return h.Reads()
	}
	if few, many := reads(2), reads(200); many > few {
		t.Errorf("Vault got %d calls for 2 logins, and %d for 200", few, many)
	}
}
