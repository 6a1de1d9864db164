//go:build e2e

package logins

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"credd/test/lab"
)

// newWriter returns a rig whose user may write its mount, with these rules.
func newWriter(t *testing.T, rules func(kv string) string) *lab.Rig {
	t.Helper()
	t.Parallel()
	r := lab.NewRig(t)
	r.Allow(t)
	r.VaultLogin(t)
	r.WriteConfig(t, r.Proxy.HCL(), rules(r.KV))
	return r
}

func byHost(kv string) string { return lab.Rule("*", kv+"/${host}") }

func mustHold(t *testing.T, r *lab.Rig, name string, want lab.Data) {
	t.Helper()
	if got := r.Vault.Get(t, r.KV+"/"+name); !reflect.DeepEqual(got, want) {
		t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func TestSetChangesTheLoginAndNothingElse(t *testing.T) {
	r := newWriter(t, byHost)
	file := func(text string) lab.Data { return lab.Data{".git-credentials": text, "note": "kept"} }
	encoded := func(text string) lab.Data { return file(base64.StdEncoding.EncodeToString([]byte(text))) }
	const others = "# mine\r\nhttps://bob:b@two.test\r\nnot a login\r\n"
	for _, c := range []struct {
		command       string
		before, after lab.Data
	}{
		{"fields.test", lab.Data{"user": "me", "Password": "old", "more": lab.Data{"a": "b"}},
			lab.Data{"user": "me", "Password": "n@w", "more": map[string]any{"a": "b"}}},
		{"token.test", lab.Data{"token": "old"}, lab.Data{"token": "n@w"}},
		{"same.test", lab.Data{"password": "old", "token": "old"}, lab.Data{"password": "n@w", "token": "n@w"}},
		{"differ.test", lab.Data{"password": "old", "token": "own"}, lab.Data{"password": "n@w", "token": "own"}},
		{"tofu.test --client tofu", lab.Data{"password": "own", "token": "old"}, lab.Data{"password": "own", "token": "n@w"}},
		{"user.test --username you", lab.Data{"login": "me", "pat": "old"}, lab.Data{"login": "you", "pat": "n@w"}},
		{"first.test --username me", nil, lab.Data{"username": "me", "password": "n@w"}},
		{"two.test --username al", file(others + "https://al:old@two.test\r\n"), file(others + "https://al:n%40w@two.test\r\n")},
		{"added.test --username al", file("https://bob:b@added.test"), file("https://bob:b@added.test\nhttps://al:n%40w@added.test\n")},
		{"host.test", file(others), file(others + "https://oauth2:n%40w@host.test\r\n")},
		{"coded.test", encoded(others + "https://al:old@coded.test"), encoded(others + "https://al:n%40w@coded.test")},
		{"all.test", file("https://al:old@all.test/a\nhttps://al:own@all.test/b\nhttps://al:old@all.test/c\n"),
			file("https://al:n%40w@all.test/a\nhttps://al:own@all.test/b\nhttps://al:n%40w@all.test/c\n")},
		{"one.test/c", file("https://al:old@one.test/a\nhttps://al:old@one.test/c\n"),
			file("https://al:old@one.test/a\nhttps://al:n%40w@one.test/c\n")},
	} {
		args := strings.Fields(c.command)
		host, _, _ := strings.Cut(args[0], "/")
		if c.before != nil {
			r.Vault.Put(t, r.KV+"/"+host, c.before)
		}
		r.Stdin("n@w").MustRun(t, "credd", append([]string{"set"}, args...)...)
		mustHold(t, r, host, c.after)
	}
}

func TestSetTakesAValueAsPeopleSaveIt(t *testing.T) {
	r := newWriter(t, byHost)
	for _, form := range []string{"%s", "%s\n", "%s\r\n", "\ufeff\r\n%s\r\n \r\n"} {
		password := lab.Canary()
		r.Stdin(fmt.Sprintf(form, password)).MustRun(t, "credd", "set", "HTTPS://Forge.test/")
		mustHold(t, r, "forge.test", lab.Data{"password": password})
		if r.MustRun(t, "credd", "get", "forge.test").Line() != password {
			t.Errorf("after %q the daemon gives another password", form)
		}
		r.MustNotLeak(t, password)
	}
}

func TestSetRefusesAndChangesNothing(t *testing.T) {
	vault := lab.SharedVault(t)
	engine, readOnly := vault.Mount(t, "totp"), vault.MountKV(t, 2)
	r := newWriter(t, func(kv string) string {
		return lab.Rule("a.test", kv+"/a") + lab.Rule("file.test", kv+"/file") + lab.Rule("*.github.io", kv+"/a") +
			lab.Rule("engine.test", engine+"/code/a") + lab.Rule("params.test", kv+"/a", `params = { a = "b" }`) +
			lab.Rule("old.test", readOnly+"/old") + lab.Rule("new.test", readOnly+"/new")
	})
	lab.ReplaceFile(t, r.Path(".vault-token"), vault.Token(t,
		lab.Grant{Policies: []string{r.Policy, vault.ReadPolicy(t, readOnly, engine)}, TTL: time.Hour}))
	login := lab.Data{"password": "old"}
	file := lab.Data{
		".git-credentials":  "https://al:a@file.test\nhttps://bob:b@file.test\n",
		".dockerconfigjson": `{"auths": {"file.test": {"username": "al", "password": "d"}}}`,
	}
	vault.Put(t, r.KV+"/a", login)
	vault.Put(t, readOnly+"/old", login)
	vault.Put(t, r.KV+"/file", file)
	secret := lab.Canary()
	for _, c := range []struct{ command, stdin, want string }{
		{"a.test", "", "empty"},
		{"a.test", " \r\n", "empty"},
		{"a.test", secret + " \n", "ends with a space"},
		{"a.test", secret + "\xff", "not UTF-8"},
		{"a.test", secret + "\nmore", "line break"},
		{"a.test", strings.Repeat("a", 1<<20+1), "limit of 1 MiB"},
		{"a.test", strings.Repeat("\x01", 200<<10), "limit of 1 MiB"}, // as JSON
		{"engine.test", secret, "mints"},
		{"params.test", secret, "mints"},
		{"old.test", secret, `capability "update"`},
		{"new.test", secret, `capability "create"`},
		{"file.test", secret, "--username"},
		{"file.test --client docker", secret, "whole credentials file"},
		{"strangers.github.io", secret, "a rule of its own"},
		{"unruled.test", secret, "--path"},
		{"a.test --path " + r.KV + "/b", secret, "is for this URL already"},
		{"https://me:pw@a.test", secret, "stdin"},
		{"a.test pw", secret, "stdin"},
	} {
		mustFailWith(t, r.Stdin(c.stdin).Run(t, "credd", append([]string{"set"}, strings.Fields(c.command)...)...), c.want)
	}
	mustFailWith(t, r.Stdin(secret).Run(t, "credd", "run", "--", "credd", "set", "a.test"), "credd run")
	mustHold(t, r, "a", login)
	mustHold(t, r, "file", file)
	r.MustNotLeak(t, secret)
}

func TestSetWritesTheFirstPathUnlessThatHidesAnotherLogin(t *testing.T) {
	r := newWriter(t, func(kv string) (rules string) {
		for pattern, name := range map[string]string{"one.test": "one", "two.test": "two", "*.corp.test": "file"} {
			rules += fmt.Sprintf(`rule %q { path = ["%[2]s/my-%[3]s", "%[2]s/%[3]s"] }`+"\n", pattern, kv, name)
		}
		return rules
	})
	teams := r.Put(t, "one")
	r.Vault.Put(t, r.KV+"/two", lab.Data{"password": "gits", "token": "tofus"})
	r.Vault.Put(t, r.KV+"/file", lab.Data{".git-credentials": "https://al:a@a.corp.test\nhttps://al:b@b.corp.test\n"})
	r.Stdin("new").MustRun(t, "credd", "set", "one.test")
	mustHold(t, r, "my-one", lab.Data{"username": "ci", "password": "new"})
	mustHold(t, r, "one", lab.Data{"username": "ci", "password": teams})
	for _, host := range []string{"two.test", "a.corp.test"} {
		mustFailWith(t, r.Stdin("new").Run(t, "credd", "set", host), "would hide")
	}
}

func TestTheFixNamesTheAccountAndTheRepositoryOfAStoredLine(t *testing.T) {
	forge := lab.NewForge(t)
	r := newWriter(t, func(kv string) string { return lab.Rule(forge.Host, kv+"/file") })
	repo := forge.AddRepo(t, "team/app", nil)
	forge.SetPassword(lab.Canary())
	file := func(password string) lab.Data {
		return lab.Data{".git-credentials": fmt.Sprintf(
			"https://ci:a@%[1]s\nhttps://al:b@%[1]s\nhttps://ci:%[2]s@%[1]s/team/app.git\n", forge.Host, password)}
	}
	r.Vault.Put(t, r.KV+"/file", file("old"))
	r.MustRun(t, "credd", "setup")
	fix := "credd set " + forge.Host + "/team/app.git --username ci"
	mustFailWith(t, r.Run(t, "git", "-c", "credential.useHttpPath=true", "ls-remote", repo), fix)
	r.Stdin(forge.Password()).MustRun(t, "sh", "-ec", fix)
	mustHold(t, r, "file", file(forge.Password()))
}

// Each daemon's first write waits for the other's, so both have read the same version.
func TestTwoSetsAtOnceLoseNothing(t *testing.T) {
	r := newWriter(t, func(kv string) string { return lab.Rule("*.test", kv+"/file") })
	r.Vault.Put(t, r.KV+"/file", lab.Data{".git-credentials": "https://al:old@a.test\nhttps://bob:old@b.test\n"})
	arrived, both := make(chan struct{}, 100), make(chan struct{})
	release := sync.OnceFunc(func() { close(both) })
	r.Intercept(t, map[string]http.HandlerFunc{r.KV + "/data/file": func(w http.ResponseWriter, call *http.Request) {
		if call.Method != http.MethodGet {
			if arrived <- struct{}{}; len(arrived) >= 2 {
				release()
			}
			select {
			case <-both:
			case <-call.Context().Done():
			}
		}
		r.Proxy.Forward(w, call)
	}})
	users := map[string]lab.User{"a.test": r.User, "b.test": r.Env("CREDD_SOCKET=" + r.RuntimeDir + "/second/credd.sock")}
	for _, user := range users {
		user.Serve(t)
	}
	var sets []*lab.Process
	for host, user := range users {
		sets = append(sets, user.Stdin("new").Start(t, "credd", "set", host))
	}
	for _, set := range sets {
		set.Wait(t).Must(t)
	}
	mustHold(t, r, "file", lab.Data{".git-credentials": "https://al:new@a.test\nhttps://bob:new@b.test\n"})
	if len(arrived) != 3 {
		t.Errorf("want two writes and one made again, got %d", len(arrived))
	}
}

func TestSetLeavesAnotherClientsOwnLoginAndNamesItsFix(t *testing.T) {
	forge := lab.NewForge(t)
	r := newWriter(t, func(kv string) string {
		return lab.Rule(forge.Host, kv+"/git", `clients = ["git"]`) + lab.Rule(forge.Host, kv+"/docker", `clients = ["docker"]`)
	})
	r.Put(t, "git")
	dockers := r.Put(t, "docker")
	fix := "credd set " + forge.Host + " --client docker"
	lab.MustContain(t, r.Stdin("gits").MustRun(t, "credd", "set", forge.Host).Stderr, fix)
	mustHold(t, r, "docker", lab.Data{"username": "ci", "password": dockers})

	image := forge.AddImage(t, "team/app")
	forge.SetPassword(lab.Canary())
	r.MustRun(t, "credd", "setup")
	mustFailWith(t, r.Run(t, "credd", "check", image), "fix: "+fix)
	login := r.Stdin(forge.Password())
	mustFailWith(t, login.Run(t, "docker", "login", "--username=ci", "--password-stdin", forge.Host), fix)
	login.MustRun(t, "sh", "-ec", fix)
	r.MustRun(t, "credd", "check", image)
	mustHold(t, r, "git", lab.Data{"username": "ci", "password": "gits"})
}

func TestSetWithAPathAddsTheRuleAndWiresIt(t *testing.T) {
	r := newRig(t) // with no config at all
	r.Allow(t)
	r.VaultLogin(t)
	r.WriteFile(t, ".gitconfig", "[credential]\n\thelper = store\n")
	set := func(path string) lab.Result {
		return r.Stdin(r.forge.Password()).Run(t, "credd", "set", r.forge.Host, "--username", "ci", "--path", path)
	}
	mustFailWith(t, set("mistyped/mine"), "mistyped/mine")
	for range 2 {
		set(r.KV + "/mine").Must(t)
		r.clone(t).Must(t)
	}
	if config := lab.ReadFile(t, r.Path(personalConfig)); strings.Count(config, "rule ") != 1 {
		t.Errorf("want one rule:\n%s", config)
	}
	r.MustRun(t, "credd", "doctor")
	r.MustNotLeak(t, r.forge.Password())
}

func TestThePolicyOfAWritableRuleAllowsSet(t *testing.T) {
	r := newWriter(t, func(kv string) string {
		return lab.Rule("mine.test", kv+"/mine", "writable = true") + lab.Rule("team.test", kv+"/team")
	})
	r.Vault.SetPolicy(t, r.Policy, r.MustRun(t, "credd", "policy").Stdout)
	for range 2 {
		r.Stdin("new").MustRun(t, "credd", "set", "mine.test")
	}
	mustFailWith(t, r.Stdin("new").Run(t, "credd", "set", "team.test"), "writable = true")
}

func TestSetTakesAValueUpToTheLimit(t *testing.T) {
	r := newWriter(t, byHost)
	value := strings.Repeat("a", 1<<20-len(`{"password": ""}`))
	r.Stdin(value).MustRun(t, "credd", "set", "big.test")
	mustFailWith(t, r.Stdin(strings.Repeat("b", 1<<20)).Run(t, "credd", "set", "big.test"), "limit of 1 MiB")
	if r.MustRun(t, "credd", "get", "big.test").Line() != value {
		t.Error("the daemon gives another value")
	}
}

func TestSetOnKVVersion1(t *testing.T) {
	vault := lab.SharedVault(t)
	kv := vault.MountKV(t, 1)
	r := newWriter(t, func(string) string { return byHost(kv) })
	r.Vault.SetPolicy(t, r.Policy, fmt.Sprintf(`path "%s/*" { capabilities = ["read", "create", "update"] }`, kv))
	vault.Put(t, kv+"/old.test", lab.Data{"username": "me", "password": "old", "note": "kept"})
	for host, want := range map[string]lab.Data{
		"old.test": {"username": "me", "password": "new", "note": "kept"},
		"new.test": {"password": "new"},
	} {
		r.Stdin("new").MustRun(t, "credd", "set", host)
		if got := vault.Get(t, kv+"/"+host); !reflect.DeepEqual(got, want) {
			t.Errorf("%s holds %q, want %q", host, got, want)
		}
	}
}

func TestSetKeepsTheUsernameOfAnotherClientsSecret(t *testing.T) {
	r := newWriter(t, func(kv string) string {
		return lab.Rule("a.test", kv+"/git", `clients = ["git"]`) + lab.Rule("a.test", kv+"/docker", `clients = ["docker"]`)
	})
	r.Vault.Put(t, r.KV+"/git", lab.Data{"username": "token", "password": "old"})
	r.Vault.Put(t, r.KV+"/docker", lab.Data{"username": "alice", "password": "old"})
	r.Stdin("new").MustRun(t, "credd", "set", "a.test", "--username", "token")
	mustHold(t, r, "docker", lab.Data{"username": "alice", "password": "new"})
}

func TestSetPutsNoOwnLoginInTheTeamsSecret(t *testing.T) {
	r := newWriter(t, func(kv string) string {
		return fmt.Sprintf("rule \"a.test\" {\npath = [\"%[1]s/mine\", \"%[1]s/team\"]\nclients = [\"git\"]\n}\n", kv) +
			lab.Rule("a.test", kv+"/team", `clients = ["docker"]`)
	})
	teams := r.Put(t, "team")
	lab.MustContain(t, r.Stdin("own").MustRun(t, "credd", "set", "a.test").Stderr, "--client docker")
	mustHold(t, r, "mine", lab.Data{"username": "ci", "password": "own"})
	mustHold(t, r, "team", lab.Data{"username": "ci", "password": teams})
}
