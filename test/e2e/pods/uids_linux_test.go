//go:build e2e && root

package pods

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"credd/test/lab"
)

const daemonUID = 65532

// A host is a machine on which several uids share one daemon.
type host struct {
	lab.User
	config string
	daemon *lab.Process
}

func newHost(t *testing.T, env []string, config string, args ...string) host {
	t.Helper()
	dir := lab.Dir(t)
	lab.Must(t, os.Chown(dir, daemonUID, daemonUID))
	h := host{User: lab.NewUser(t).In(dir).Env("CREDD_SOCKET=" + dir + "/credd.sock"), config: lab.TempFile(t, "credd.hcl", config)}
	h.daemon = lab.Start(t, as(daemonUID, h.Env(env...).Command(t, "credd", append([]string{"serve", "--config", h.config}, args...)...)))
	h.MustRun(t, "credd", "ready", "--wait=60s")
	return h
}

func as(uid uint32, cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	return cmd
}

func (h host) credd(t *testing.T, uid uint32, args ...string) lab.Result {
	t.Helper()
	return lab.Run(t, as(uid, h.Command(t, "credd", args...)))
}

func (h host) helper(t *testing.T, uid uint32, stdin, name string, args ...string) lab.Result {
	t.Helper()
	return lab.Run(t, as(uid, h.Stdin(stdin).Command(t, name, args...)))
}

func TestARuleExistsOnlyForItsUIDs(t *testing.T) {
	t.Parallel()
	vault := lab.SharedVault(t)
	kv := vault.MountKV(t, 2)
	everyones, hidden := put(t, vault, kv+"/open"), put(t, vault, kv+"/hidden")
	h := newHost(t, vault.Env(vault.Reader(t, kv)), "socket { allow_uids = [2000, 2001] }\n"+
		lab.Rule("open.example.test", kv+"/open")+
		lab.Rule("hidden.example.test", kv+"/hidden", "allow_uids = [2000, 3000]")+
		lab.Rule("hidden-broken.example.test", kv+"/hidden-missing", "allow_uids = [2000]")+
		lab.Rule("open.example.test/team", kv+"/hidden", `clients = ["git"]`, "allow_uids = [2000]"))

	mustGet(t, h.credd(t, 2000, "get", "hidden.example.test"), hidden)
	mustGet(t, h.credd(t, 2000, "get", "open.example.test/team/app"), hidden)
	h.credd(t, 2000, "get", "hidden-broken.example.test")
	lab.MustContain(t, h.credd(t, 2000, "status", "--json").Must(t).Stdout, "hidden.example.test", kv+"/hidden", "hidden-missing")
	lab.MustContain(t, h.credd(t, 2000, "explain", "hidden.example.test").Must(t).Stdout, kv+"/hidden")

	others := []uint32{2001, daemonUID, 0}
	for _, uid := range others {
		mustGet(t, h.credd(t, uid, "get", "open.example.test/team/app"), everyones)
		for what, result := range map[string]lab.Result{
			"status":  h.credd(t, uid, "status", "--json"),
			"explain": h.credd(t, uid, "explain", "--json", "open.example.test/team/app"),
			"list":    h.helper(t, uid, "", "docker-credential-vault", "list"),
		} {
			lab.MustContain(t, result.Must(t).Stdout, "open.example.test")
			shown := strings.Replace(result.Stdout, `"hidden_rules": 3`, "", 1) // only their number
			if strings.Contains(shown, "hidden") || strings.Contains(shown, "test/team\"") {
				t.Errorf("%s shows uid %d another's rule: %v", what, uid, result)
			}
		}
	}
	// These come last, since status lists the hosts that were asked about in vain.
	for _, uid := range others {
		if result := h.credd(t, uid, "get", "hidden.example.test"); result.Code != 1 || result.Stdout != "" {
			t.Errorf("uid %d: %v", uid, result)
		}
		for _, url := range []string{"hidden.example.test", "hidden.example.test:8443", "hidden-broken.example.test"} {
			if result := h.credd(t, uid, "explain", "--json", url); strings.Contains(result.Stdout, kv) || strings.Contains(result.Stdout, "credd.hcl") {
				t.Errorf("explain shows uid %d another's rule: %v", uid, result)
			}
		}
	}
	// A rule narrows the socket's list, and never widens it.
	lab.MustContain(t, h.credd(t, 3000, "get", "hidden.example.test").Stderr, "allow_uids")
}

func TestOnlyTheOwnerAndRootMayStopOrFlush(t *testing.T) {
	t.Parallel()
	h := newHost(t, nil, "", "--remember=1h", "--allow-uid=*")
	password := lab.Canary()
	h.helper(t, 2000, fmt.Sprintf(`{"token":%q}`, password), "tofu-credentials-vault", "store", "tf.example.test").Must(t)
	for _, command := range []string{"flush", "stop"} {
		if result := h.credd(t, 2000, command); result.Code != 1 {
			t.Errorf("want a refusal: %v", result)
		}
	}
	mustGet(t, h.credd(t, 2000, "get", "--client=tofu", "tf.example.test"), password)

	h.credd(t, daemonUID, "flush").Must(t)
	if result := h.credd(t, 2000, "get", "--client=tofu", "tf.example.test"); result.Code != 1 {
		t.Errorf("the flush left it: %v", result)
	}
	h.credd(t, 0, "stop").Must(t)
	h.daemon.Wait(t).Must(t)
}

func TestARememberedLoginIsOneUIDsOwn(t *testing.T) {
	t.Parallel()
	h := newHost(t, nil, "", "--remember=1h", "--allow-uid=2000,2001")
	password := lab.Canary()
	const git = "protocol=https\nhost=own.example.test\n"
	for _, c := range []struct {
		helper, login, ask, erase string
		host                      []string
	}{
		{"git-credential-vault", git + "username=ci\npassword=" + password + "\n", git, "erase", nil},
		{"docker-credential-vault", fmt.Sprintf(`{"ServerURL":"own.example.test","Username":"ci","Secret":%q}`, password), "own.example.test", "erase", nil},
		{"tofu-credentials-vault", fmt.Sprintf(`{"token":%q}`, password), "", "forget", []string{"own.example.test"}},
	} {
		call := func(uid uint32, op, stdin string) lab.Result {
			return h.helper(t, uid, stdin, c.helper, append([]string{op}, c.host...)...)
		}
		call(2000, "store", c.login).Must(t)
		for _, uid := range []uint32{2001, daemonUID, 0} {
			if lab.Reveals(call(uid, "get", c.ask).Stdout, password) {
				t.Errorf("%s gave uid %d the login of uid 2000", c.helper, uid)
			}
			call(uid, c.erase, c.ask)
		}
		if !lab.Reveals(call(2000, "get", c.ask).Must(t).Stdout, password) {
			t.Errorf("%s lost the login of uid 2000", c.helper)
		}
	}
	lab.MustContain(t, h.helper(t, 2000, "", "docker-credential-vault", "list").Must(t).Stdout, "own.example.test")
	if listed := h.helper(t, 2001, "", "docker-credential-vault", "list").Must(t).Line(); listed != "{}" {
		t.Errorf("uid 2001 is told of %s", listed)
	}
}

func TestAReloadAdmitsAndDismissesAUID(t *testing.T) {
	t.Parallel()
	const closed = "cache { remember = \"1h\" }\n"
	h := newHost(t, nil, closed)
	admitted := func() bool { return h.credd(t, 2000, "ready").Code == 0 }
	if admitted() {
		t.Fatal("uid 2000 is admitted by default")
	}
	lab.WriteFile(t, h.config, closed+"socket { allow_uids = [2000] }")
	lab.Eventually(t, "uid 2000 to be admitted", admitted)
	lab.WriteFile(t, h.config, closed+"socket { allow_uids = [2001] }")
	lab.Eventually(t, "uid 2000 to be refused", func() bool { return !admitted() })
	h.credd(t, 2001, "ready").Must(t)
}

func TestInstallRefusesAnotherUIDsFolder(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"bin", "run", "docker", "share"} {
		dir := lab.Dir(t)
		lab.Must(t, os.Mkdir(dir+"/"+name, 0o755))
		lab.Must(t, errors.Join(os.Chmod(dir, 0o777), os.Chmod(dir+"/"+name, 0o777), os.Chown(dir+"/"+name, 2000, 2000)))
		result := lab.Run(t, as(daemonUID, lab.NewUser(t).In(dir).Command(t, "credd", "serve", "--install", dir, "--config", lab.TempFile(t, "credd.hcl", ""), "--remember=1h")))
		if entries, _ := os.ReadDir(dir + "/" + name); result.Code != 1 || len(entries) > 0 {
			t.Errorf("%s holds %v after %v", name, entries, result)
		}
		lab.MustContain(t, result.Stderr, name+" is there already")
	}
}

// Someone else's daemon at the default socket would be told every login that
// the user stores.
func TestAHelperRefusesAnotherUsersDaemonAtTheDefaultSocket(t *testing.T) {
	t.Parallel()
	const user = 2000
	h := newHost(t, nil, "cache { remember = \"1h\" }", "--allow-uid=*")
	h.credd(t, user, "ready").Must(t) // by name, it may be anyone's

	runtime := lab.Dir(t)
	lab.Must(t, os.Mkdir(runtime+"/credd", 0o700))
	lab.Must(t, errors.Join(os.Chown(runtime, user, user), os.Chown(runtime+"/credd", user, user)))
	lab.Must(t, os.Link(h.Getenv("CREDD_SOCKET"), runtime+"/credd/credd.sock"))
	h.User = h.Unset("CREDD_SOCKET").Env("XDG_RUNTIME_DIR=" + runtime)
	result := h.helper(t, user, `{"token": "t"}`, "tofu-credentials-vault", "store", "h.example.test")
	lab.MustContain(t, result.Stderr, "another user")
	if strings.Contains(h.daemon.Log(), "h.example.test") {
		t.Fatalf("the helper spoke to the daemon: %v", result)
	}
}
