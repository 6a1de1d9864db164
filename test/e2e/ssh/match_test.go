//go:build e2e

package ssh

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"credd/internal/tool/wiring"
	"credd/test/lab"
)

// followSetup runs `credd setup`, and returns a user whose ssh has the lines that it
// printed for a server, and no SSH_AUTH_SOCK.
func followSetup(t *testing.T, user lab.User, r remote) lab.User {
	t.Helper()
	printed := user.MustRun(t, "credd", "setup").Stderr
	_, lines, found := strings.Cut(printed, "\nMatch host HOST ")
	if !found {
		t.Fatalf("setup printed no Match line:\n%s", printed)
	}
	config := lab.TempFile(t, "config", r.Config(t)+"Match host other.test,127.0.0.1 "+lines)
	return user.Unset("SSH_AUTH_SOCK").Env("GIT_SSH_COMMAND=ssh -F " + config)
}

func TestTheLineThatSetupPrintsStartsTheDaemon(t *testing.T) {
	t.Parallel()
	w, server, key := newWorld(t), newRemote(t), lab.NewSSHKey(t)
	server.Authorize(t, key.Public)
	w.VaultLogin(t)
	w.WriteConfig(t, w.Proxy.HCL(), w.store(t, "deploy", key.Private))
	bin := lab.Dir(t) + "/100% my $bin"
	lab.Must(t, os.Mkdir(bin, 0o755))
	for _, name := range wiring.Programs {
		lab.Must(t, os.Symlink(lab.Bin(t)+"/"+name, bin+"/"+name))
	}
	user := followSetup(t, w.Unset("VAULT_TOKEN").OnPath(bin), server)

	for range 2 {
		if result := user.MustRun(t, "git", "ls-remote", server.url); result.Stderr != "" {
			t.Errorf("the line was not quiet: %v", result)
		}
		w.MustRun(t, "credd", "stop")
	}

	// The agent still has its key in an outage, though the line's check of the login fails.
	user.MustRun(t, "git", "ls-remote", server.url)
	w.Proxy.Fail(t, http.StatusServiceUnavailable)
	user.MustRun(t, "git", "ls-remote", server.url)
	w.Proxy.Restore(t)

	w.MustRun(t, "credd", "stop")
	lab.Must(t, os.Remove(w.Path(".vault-token")))
	lab.MustContain(t, user.MustFail(t, "git", "ls-remote", server.url).Stderr, "no Vault token")
}

func TestTheLineThatSetupPrintsLogsInThroughTheBrowser(t *testing.T) {
	t.Parallel()
	w, server, key, browser := newWorld(t), newRemote(t), lab.NewSSHKey(t), lab.NewBrowser(t)
	server.Authorize(t, key.Public)
	oidc := w.Vault.OIDCAuth(t, w.Grant(time.Hour, 0))
	w.WriteConfig(t, w.Proxy.HCL(), oidc.HCL(), w.store(t, "deploy", key.Private))
	user := followSetup(t, w.Unset("VAULT_TOKEN").Env("BROWSER="+browser.Path), server)

	git := user.Start(t, "git", "ls-remote", server.url)
	oidc.SignIn(t, browser.Next(t, git))
	git.Wait(t).Must(t)
	user.MustRun(t, "git", "ls-remote", server.url)
	if opened := browser.Opened(t); len(opened) != 1 {
		t.Errorf("%d pages were opened", len(opened))
	}
}
