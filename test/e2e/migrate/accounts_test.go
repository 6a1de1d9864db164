//go:build e2e

package migrate

import (
	"fmt"
	"strings"
	"testing"

	"credd/test/lab"
)

// In each of these homes two logins compete for one host. The clients send the same
// one before and after, and the loser is never deleted.
func TestCompetingLogins(t *testing.T) {
	t.Parallel()
	one, two := lab.Canary(), lab.Canary()
	const host = "HOST"
	for name, tt := range map[string]struct {
		files lab.Files
		uses  []use
		says  string
		gone  bool // the first password leaves the disk
	}{
		"an older line in the store": {
			lab.Files{".git-credentials": storeLine("a", one, host), ".config/git/credentials": storeLine("a", two, host)},
			[]use{{client: "git", user: "a", password: one}}, ".git-credentials:1 is used in its place", true,
		},
		"a store with a file of its own": {
			lab.Files{
				".gitconfig": "[credential]\n\thelper = store --file ~/tokens\n",
				"tokens":     storeLine("a", one, host), ".git-credentials": storeLine("a", two, host),
			},
			[]use{{client: "git", user: "a", password: one}}, "tokens:1 is used in its place", true,
		},
		"a store for each repository": {
			lab.Files{
				".gitconfig":       "[credential]\n\thelper = store\n\tuseHttpPath = true\n",
				".git-credentials": storeLine("a", two, host+"/other.git") + storeLine("a", one, host+"/team/app.git"),
			},
			[]use{{client: "git", user: "a", password: one}}, "", true,
		},
		"a helper that makes its own tokens": {
			lab.Files{
				".gitconfig":       "[credential]\n\thelper = !cat ~/minted && :\n\thelper = store\n",
				"minted":           "username=a\npassword=" + one + "\n",
				".git-credentials": storeLine("b", two, host),
			},
			[]use{{client: "git", user: "a", password: one}}, "or renew this one", false,
		},
		"a store for one group of repositories": {
			lab.Files{
				".gitconfig": "[credential]\n\thelper = store\n" +
					"[credential \"https://" + host + "/team\"]\n\thelper =\n\thelper = store --file ~/work\n",
				"work": storeLine("a", one, host), ".git-credentials": storeLine("b", two, host),
			},
			[]use{{client: "git", user: "a", password: one}}, "some repositories", false,
		},
		"a store behind an includeIf": {
			lab.Files{
				".gitconfig": "[credential]\n\thelper = store\n[includeIf \"gitdir:~/work/\"]\n\tpath = work.inc\n",
				"work.inc":   "[credential]\n\thelper =\n\thelper = store --file ~/tokens\n",
				"tokens":     storeLine("a", one, host), ".git-credentials": storeLine("a", two, host),
			},
			[]use{{client: "git at work", user: "a", password: one}, {client: "git", user: "a", password: two}},
			"some repositories", false,
		},
		"another helper behind an includeIf": {
			lab.Files{
				".gitconfig": "[credential]\n\thelper = store\n[includeIf \"gitdir:~/work/\"]\n\tpath = ~/work.inc\n",
				"work.inc":   "[credential]\n\thelper =\n\thelper = !cat ~/minted && :\n",
				"minted":     "username=a\npassword=" + one + "\n", ".git-credentials": storeLine("b", two, host),
			},
			[]use{{client: "git at work", user: "a", password: one}, {client: "git", user: "b", password: two}},
			"some repositories", false,
		},
		"an includeIf whose store is for other hosts": {
			lab.Files{
				".gitconfig": "[credential]\n\thelper = store\n[includeIf \"gitdir:~/work/\"]\n\tpath = work.inc\n",
				"work.inc":   "[credential]\n\thelper = store\n\thelper = store --file ~/tokens\n",
				"tokens":     storeLine("b", two, "work.test"), ".git-credentials": storeLine("a", one, host),
			},
			[]use{{client: "git at work", user: "a", password: one}}, "b at work.test", true,
		},
		"a token as the username": {
			lab.Files{".git-credentials": storeLine(one, "", host) + storeLine("b", two, host)},
			[]use{{client: "git", user: one}}, "", true,
		},
		".netrc before the store": {
			lab.Files{".netrc": "machine 127.0.0.1 login a password " + one + "\n", ".git-credentials": storeLine("a", two, host)},
			[]use{{client: "git", user: "a", password: one}}, "remove the one that is out of date", false,
		},
		"an older key in docker's config": {
			lab.Files{dockerFile: auths("https://"+host, auth("a", two), host, auth("a", one))},
			[]use{{client: "docker", user: "a", password: one}, {client: "skopeo", user: "a", password: one}},
			"is used in its place", true,
		},
		"a key for one repository": {
			lab.Files{dockerFile: auths(host, auth("a", one), host+"/team/app", auth("b", two))},
			[]use{{client: "docker", user: "a", password: one}, {client: "crane", user: "b", password: two}},
			"a rule for this host would hide the login", false,
		},
		"docker and podman": {
			lab.Files{dockerFile: auths(host, auth("a", one)), podmanFile: auths(host, auth("a", two))},
			[]use{{client: "docker", user: "a", password: one}, {client: "skopeo", user: "a", password: two}, {client: "tofu from a registry", user: "a", password: two}},
			"which tofu's oci:// modules use", false,
		},
		"docker, and another user for podman and tofu": {
			lab.Files{dockerFile: auths(host, auth("a", one)), podmanFile: auths(host, auth("b", two))},
			[]use{{client: "docker", user: "a", password: one}, {client: "tofu from a registry", user: "b", password: two}},
			"which tofu's oci:// modules use", false,
		},
		"a keychain that this host has dropped": {
			lab.Files{
				".gitconfig":       "[credential]\n\thelper = manager\n[credential \"https://" + host + "\"]\n\thelper =\n\thelper = store\n",
				".git-credentials": storeLine("a", one, host) + storeLine("b", two, "other.test"),
			},
			[]use{{client: "git", user: "a", password: one}}, "", true,
		},
		"podman's two files": {
			lab.Files{podmanFile: auths(host, auth("a", one)), ".config/containers/auth.json": auths(host, auth("a", two))},
			[]use{{client: "skopeo", user: "a", password: one}}, "would be used; remove that first", false,
		},
		"podman and docker's keyring": {
			lab.Files{
				dockerFile: `{"credsStore": "keyring", "auths": {"` + host + `": {}}}`,
				podmanFile: auths(host, auth("a", one)), ".config/containers/auth.json": auths(host, auth("a", two)),
			},
			[]use{{client: "skopeo", user: "a", password: one}}, "would replace docker-credential-keyring", false,
		},
		"an older token in the rc file": {
			lab.Files{tofuFile: tokenJSON(host, one), ".terraformrc": tokenBlock(host, two)},
			[]use{{client: "tofu", password: one}, {client: "terraform", password: one}},
			"would be used; remove that first", false,
		},
		"two blocks in one file": {
			lab.Files{".terraformrc": tokenBlock(host, two) + tokenBlock(host, one)},
			[]use{{client: "tofu", password: one}}, ".terraformrc:4 is used in its place", false,
		},
		"tofu and terraform": {
			lab.Files{".tofurc": tokenBlock(host, one), ".terraformrc": tokenBlock(host, two)},
			[]use{{client: "tofu", password: one}, {client: "terraform", password: two}}, "it differs from", true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, s := newHome(t), newSite(t)
			write := func() {
				for name, text := range tt.files {
					h.WriteFile(t, name, strings.ReplaceAll(text, host, s.Host))
				}
			}
			for i := range tt.uses {
				tt.uses[i].site = s
			}
			write()
			h.mustLogInAs(t, tt.uses...)
			write() // git's store has reordered its lines

			result := h.mustImport(t, "--remove")
			lab.MustContain(t, result.Stdout, tt.says)
			if lab.Reveals(result.Stdout+result.Stderr, one) {
				t.Fatal("a secret was printed")
			}
			if onDisk, _ := lab.Search(t, h.Root, one); (len(onDisk) == 0) != tt.gone {
				lab.Fatalf(t, "the first password is in %q, after:\n%s", onDisk, result.Stdout)
			}
			onDisk, _ := lab.Search(t, h.Root, two)
			inVault := func() bool { return lab.Reveals(fmt.Sprint(h.Vault.Get(t, h.prefix+"/"+s.Host+"/git")), two) }
			if len(onDisk) == 0 && !inVault() {
				t.Fatal("the second password is lost")
			}
			after := h.snapshot(t)
			h.mustImport(t, "--remove")
			h.mustBeAsBefore(t, after)
			h.mustLogInAs(t, tt.uses...)
		})
	}
}

// In each of these homes a rule for the named file's login would change the login
// that some client gets from elsewhere.
func TestANamedFileCostsTheOthersNothing(t *testing.T) {
	t.Parallel()
	alice, bob := storeLine("alice", lab.Canary(), "h.test"), storeLine("bob", lab.Canary(), "h.test")
	registry := auths("h.test", auth("bob", lab.Canary()))
	for name, tt := range map[string]struct {
		named, text string
		files       lab.Files
		says        string
	}{
		"git's store": {
			"backup", bob, lab.Files{".git-credentials": alice}, "would hide the login at ~/.git-credentials:1",
		},
		"git's default account": {
			"backup", bob + alice, lab.Files{".git-credentials": alice}, "would hide the login at ~/.git-credentials:1",
		},
		"git's other helper": {
			"backup", bob, lab.Files{".gitconfig": "[credential]\n\thelper = manager\n"}, `the helper "manager"`,
		},
		"git's keychain": {
			".netrc", "machine h.test login bob password " + lab.Canary(),
			lab.Files{".gitconfig": "[credential]\n\thelper = libsecret\n"}, `the helper "libsecret"`,
		},
		"docker's keyring": {
			"backup", registry, lab.Files{dockerFile: `{"credsStore": "pass", "auths": {"h.test": {}}}`},
			"docker-credential-pass",
		},
		"a credsStore that needs no docker login": {
			podmanFile, registry, lab.Files{dockerFile: `{"credsStore": "ecr-login"}`}, "docker-credential-ecr-login",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t)
			tt.files.Write(t, h.Home)
			named := h.WriteFile(t, tt.named, tt.text)
			before := h.snapshot(t)
			lab.MustContain(t, h.mustImport(t, "--remove", named).Stdout, tt.says)
			h.mustBeAsBefore(t, before)
		})
	}
}

func TestPodmansLoginLeavesDockerItsWiderRule(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	company, own := h.Put(t, s.Host), lab.Canary()
	h.WriteConfig(t, h.Proxy.HCL(), lab.Rule("*", h.KV+"/${host}"))
	h.MustRun(t, "credd", "setup")
	h.WriteFile(t, podmanFile, auths(s.Host, auth("pod", own)))

	result := h.mustImport(t, "--remove")
	h.mustLogInAs(t, use{s, "crane", "ci", company}, use{s, "skopeo", "pod", own})
	lab.MustContain(t, result.Stdout, "skip", "the rule at")
}

func TestNetrcKeepsTheEntryThatHidesItsDefault(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	text := "machine git.test login a password " + lab.Canary() + "\ndefault login anonymous password me@\n"
	result := h.mustImport(t, "--remove", h.WriteFile(t, ".netrc", text))
	lab.MustContain(t, result.Stdout, "sent to every host", "the other login at ~/.netrc:2 would be used")
	h.mustHold(t, lab.Files{".netrc": text})
}

func TestRulesThatAreThereAlready(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	config := "\ufeff# Mine.\r\n" + strings.ReplaceAll(h.Proxy.HCL()+
		lab.Rule("same.test", h.KV+"/same")+lab.Rule("other.test", h.KV+"/other"), "\n", "\r\n")
	h.WriteFile(t, configFile, config)
	same, stale := h.Put(t, "same"), storeLine("ci", lab.Canary(), "other.test")
	h.Put(t, "other")
	h.WriteFile(t, ".git-credentials", storeLine("ci", same, "same.test")+stale+storeLine("me", lab.Canary(), "new.test"))
	h.WriteFile(t, dockerFile, auths("same.test", auth("ci", same)))

	// Wiring the user's own rule would change git's login, and that is for setup to do.
	wiring := lab.Files{".gitconfig": h.read(t, ".gitconfig"), ".git-credentials": h.read(t, ".git-credentials")}
	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stderr, "would hide", "credd setup")
	h.mustHold(t, wiring)

	h.MustRun(t, "credd", "setup")
	h.mustImport(t, "--remove")
	h.mustHold(t, lab.Files{".git-credentials": stale})
	h.MustNotLeak(t, same)
	added := fmt.Sprintf("\nrule \"new.test\" {\n  clients = [\"git\"]\n  path    = \"%s/new.test/git\"\n}\n", h.prefix)
	h.mustHold(t, lab.Files{configFile: config + strings.ReplaceAll(added, "\n", "\r\n")})
	if h.writes() != 1 {
		t.Fatalf("%d secrets were written", h.writes())
	}
}

func TestARuleThatPutsAnotherAccountFirstIsNotWired(t *testing.T) {
	t.Parallel()
	h, alice := newHome(t), storeLine("alice", lab.Canary(), "git.test")
	h.Vault.Put(t, h.KV+"/team", lab.Data{".git-credentials": storeLine("bot", lab.Canary(), "git.test") + alice})
	h.WriteConfig(t, h.Proxy.HCL(), lab.Rule("git.test", h.KV+"/team"))
	h.WriteFile(t, ".git-credentials", alice)
	before := h.snapshot(t)
	lab.MustContain(t, h.MustFail(t, "credd", h.importArgs("--remove")...).Stderr, "would hide the login at")
	h.mustHold(t, before)
}

func TestABrokenFileIsNamedAndLeft(t *testing.T) {
	t.Parallel()
	h, secret := newHome(t), lab.Canary()
	broken := lab.Files{podmanFile: "{\n\"auths\": " + secret, ".netrc": "machine a password \"" + secret}
	broken.Write(t, h.Home)
	h.WriteFile(t, ".git-credentials", "\ufeff"+storeLine("me", lab.Canary(), "git.test"))

	result := h.MustFail(t, "credd", h.importArgs("--remove")...)
	lab.MustContain(t, result.Stderr, "auth.json: line 2", ".netrc: line 1")
	if lab.Reveals(result.Stdout+result.Stderr, secret) {
		t.Fatal("a secret was printed")
	}
	broken[".git-credentials"] = "\ufeff"
	h.mustHold(t, broken)
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.WriteFile(t, ".git-credentials", storeLine("me", lab.Canary(), "git.test"))
	h.WriteFile(t, "notes", "milk\n")
	before := h.snapshot(t)
	for args, want := range map[string]string{
		"":                          "--to must say",
		"--to a/../b":               "not a Vault path",
		"--to a/${host}":            "takes no variables",
		"--to a --remove -":         "not with --remove",
		"--to a --host h":           "for a Secret on stdin",
		"--to a missing":            "cannot read missing",
		"--to a notes":              "not a credentials file",
		"--to a -":                  "no login",
		"--to cubbyhole/a --remove": "not in a KV mount",
	} {
		lab.MustContain(t, h.MustFail(t, "credd", strings.Fields("import "+args)...).Stderr, want)
	}
	h.mustBeAsBefore(t, before)
}
