//go:build e2e

package git

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestAStoreHelperGetsNothingToWrite(t *testing.T) {
	t.Parallel()
	for _, version := range newerGits {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, version)
			app := r.forge.AddLFSRepo(t, "team/app", lab.Files{"model.bin": "weights\n"})
			r.WriteConfig(t, r.config())
			r.MustRun(t, "credd", "setup")
			r.MustRun(t, "git", "clone", app)
			wired := lab.ReadFile(t, r.Path(".gitconfig"))
			local := lab.ReadFile(t, r.Path("app/.git/config"))
			scoped := func(url string) string { return "[credential \"" + url + "\"]\n\thelper = store\n" }

			for name, tt := range map[string]struct {
				global, local string
				args, env     []string
			}{
				"global":            {global: usesStore},
				"in the repository": {local: usesStore},
				"scoped to a path":  {global: scoped(r.forge.URL + "/team")},
				"given with -c":     {args: []string{"-c", "credential.helper=store"}},
				"behind GIT_CONFIG": {local: usesStore, env: []string{"GIT_CONFIG=" + r.Path(".config/credd/gitconfig")}},
			} {
				r.WriteFile(t, ".gitconfig", wired+tt.global)
				r.WriteFile(t, "app/.git/config", local+tt.local)
				lab.Must(t, os.RemoveAll(r.Path("app/.git/lfs")))
				user := r.In("app").Env(tt.env...)
				user.MustRun(t, "git", append(tt.args, "fetch")...)
				r.In("app").MustRun(t, "git", append(tt.args, "lfs", "fetch")...)
				if _, err := os.Stat(r.Path(".git-credentials")); err == nil {
					t.Fatalf("%s: store wrote a file", name)
				}

				// The helper is in git's list, so git 2.39, which takes no header, is refused.
				refused := user.Git(t, lab.GitVersions[0]).MustFail(t, "git", append(tt.args, "fetch")...)
				lab.MustContain(t, refused.Stderr, `the helper "store"`)
			}

			r.WriteFile(t, ".gitconfig", wired)
			r.MustRun(t, "git", "clone", "--config", "credential.helper=store", app, "again")
			r.MustNotLeak(t, r.forge.Password())
		})
	}
}

// git then asks as if it could not take a header.
func TestAStoreHelperGetsNothingWhenTheFirstRefusalIsOfAPost(t *testing.T) {
	t.Parallel()
	for _, version := range newerGits {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, version)
			r.wireByHand(t)
			r.WriteFile(t, ".gitconfig", lab.ReadFile(t, r.Path(".gitconfig"))+usesStore)
			app := r.forge.AddRepo(t, "team/app", nil)

			// git forgets its login after a redirect that ends in a success.
			r.forge.Redirect("team/old", app)
			r.MustRun(t, "git", "-c", "http.proactiveAuth=basic", "ls-remote", r.forge.URL+"/team/old.git")

			r.forge.ListRefsToAnyone()
			r.MustRun(t, "git", "clone", app)
			commitLargeFile(t, r.User)
			push := r.In("app").Run(t, "git", "push")
			if push.Code != 0 {
				lab.MustContain(t, push.Stderr, "over 1 MiB")
				r.In("app").MustRun(t, "git", "-c", "http.postBuffer=10m", "push")
			}
			r.MustNotLeak(t, r.forge.Password())
		})
	}
}

func TestALargePushBesideAnotherHelperStoresNothing(t *testing.T) {
	t.Parallel()
	for _, version := range newerGits {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, version)
			r.wireByHand(t)
			// The secret has no user, so each answer has to keep the one that git asked for.
			first, keychain := r.forge.Password(), newKeychain(t)
			r.Vault.Put(t, r.path, lab.Data{"token": first})
			r.forge.Accept(func(a lab.Attempt) bool { return a.Username == "bob" && a.Password == r.forge.Password() })
			r.MustRun(t, "git", "clone", "--config", "credential.helper=store", "--config", "credential.helper="+keychain.helper,
				"--config", "credential.username=bob", r.forge.AddRepo(t, "team/app", nil))
			clone := r.In("app")
			commitLargeFile(t, r.User)
			clone.MustRun(t, "git", "push")

			// The header that works is now the second answer.
			second := r.forge.Rotate()
			r.Vault.Put(t, r.path, lab.Data{"token": second})
			commitLargeFile(t, r.User)
			clone.MustRun(t, "git", "push")

			// The host takes the header, and then refuses the password.
			r.forge.Accept(func(a lab.Attempt) bool { return strings.HasSuffix(a.Path, "/info/refs") })
			commitLargeFile(t, r.User)
			clone.MustFail(t, "git", "push")

			r.forge.Accept(func(lab.Attempt) bool { return false })
			if push := clone.MustFail(t, "git", "push"); strings.Contains(push.Stderr, "1 MiB") {
				t.Errorf("a wrong password was blamed on the header: %v", push)
			}
			clone.MustFail(t, "git", "fetch")
			if keychain.mustBeUntouched(t, first, second) == 0 {
				t.Error("git told the keychain of no refusal")
			}
			r.MustNotLeak(t, first, second)
		})
	}
}

func TestALargePushToAHostThatTakesOnlyBearerSaysWhyItFails(t *testing.T) {
	r := newRig(t, newerGits[0])
	r.wireByHand(t)
	r.forge.Offer(lab.Bearer)
	r.MustRun(t, "git", "clone", r.forge.AddRepo(t, "team/app", nil))
	commitLargeFile(t, r.User)
	lab.MustContain(t, r.In("app").MustFail(t, "git", "push").Stderr, "over 1 MiB", "http.postBuffer")
}

// The helper works out which sections git applies. git itself is the judge.
func TestNoGeneratedConfigHandsAPasswordToAnotherHelper(t *testing.T) {
	r := newRig(t, newerGits[0])
	r.WriteConfig(t, r.Proxy.HCL(), lab.Rule("*", r.KV+"/${host}"))
	for _, host := range []string{"a.h.test", "a.h.test:8443", "xn--bcher-kva.test"} {
		r.Put(t, host)
	}
	r.Serve(t)

	random := rand.New(rand.NewPCG(1, 1))
	host := func() string {
		return pick(random, "a.h.test", "a.h.test", "A.h.test.", "a.h.test:443", "a.h.test:8443", "bücher.test")
	}
	path := func() string {
		return pick(random, "", "", "/", "/team", "/team/", "/team/app.git", "/Team/a+b", "/team/%2e%2e/x")
	}
	section := func() string {
		url := pick(random, "https://", "https://", "https://", "HTTPS://", "http://", "", "https://ci@") +
			pick(random, host(), host(), "*.h.test", "*.test", "%61.h.test", "") + path()
		return pick(random, "[credential]", "[credential \""+url+"\"]", "[credential \""+url+"\"]")
	}
	const spy = "!f() { grep ^password= >>spied; }; f"

	passwords, headers := 0, 0
	for range *generated {
		var config strings.Builder
		for range 1 + random.IntN(3) {
			fmt.Fprintf(&config, "%s\nhelper = %q\n", section(), spy)
			fmt.Fprintf(&config, "%s\nhelper =\n", section())
		}
		fmt.Fprintf(&config, "[credential]\nhelper = vault\nuseHttpPath = %s\n", pick(random, "true", "false"))
		r.WriteFile(t, ".gitconfig", config.String())
		url := "https://" + host() + path()

		request := "url=" + url + "\ncapability[]=authtype\n" // a url resets all before it
		answer := r.Stdin(request).MustRun(t, "git", "credential", "fill").Stdout
		if _, isPassword := field(answer, "password"); !isPassword {
			headers++
			continue
		}
		passwords++
		// git's transport keeps the helpers that it chose for the whole URL, while
		// git-lfs has it choose again from the answer.
		for _, approved := range []string{request + "password=x\nusername=x\n", answer} {
			r.Stdin(approved).MustRun(t, "git", "credential", "approve")
		}
		if spied, _ := os.ReadFile(r.Path("spied")); len(spied) > 0 {
			t.Fatalf("another helper got the password for %s under:\n%s", url, config.String())
		}
	}
	if min(passwords, headers) < *generated/10 {
		t.Errorf("the cases are one-sided: %d passwords and %d headers", passwords, headers)
	}
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }
