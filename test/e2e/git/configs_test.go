//go:build e2e

package git

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	toolgit "credd/internal/tool/git"
	"credd/test/lab"
)

var configsPerGit = flag.Int("configs", 5, "how many configs with other helpers to try with each git")

// A gitSetup is what a user has in git's config beside the wiring of `credd setup`.
type gitSetup struct {
	before, after, local string   // the first two are global
	args                 []string // -c
	anyHost              bool     // the rule is for *
}

// newGitSetup never turns credd off: a reset that comes after it lists it again.
func newGitSetup(random *rand.Rand, url, keychain string) gitSetup {
	other := func() string { return pick(random, "store", keychain, keychain) }
	sections := func(count int) string {
		var text strings.Builder
		for range count {
			scope := pick(random, "", "", url, url+"/team", "https://", "https://other.test",
				strings.Replace(url, "//", "//ci@", 1))
			text.WriteString(strings.Replace("[credential "+toolgit.Quote(scope)+"]\n", ` ""`, "", 1))
			theirs, reset := "\thelper = "+toolgit.Quote(other())+"\n", "\thelper =\n\thelper = vault\n"
			text.WriteString(pick(random, theirs, theirs, theirs, reset, reset+theirs, theirs+reset))
			text.WriteString(pick(random, "", "", "", "\tuseHttpPath = true\n"))
		}
		return text.String()
	}
	s := gitSetup{
		before: sections(random.IntN(3)), after: sections(random.IntN(2)), local: sections(random.IntN(2)),
		anyHost: random.IntN(2) == 0,
	}
	if random.IntN(5) == 0 {
		s.args = []string{"-c", "credential.helper=" + other()}
	}
	return s
}

// callers each get a login in a clone, and tell git's helpers how it went. Each is a
// script whose arguments are git's options.
var callers = []struct{ name, script string }{
	{"git", `git "$@" fetch`},
	{"git-lfs", `rm -rf .git/lfs; git "$@" lfs fetch`},
	{"git-lfs 3.2", `rm -rf .git/lfs; PATH=$OLD_LFS:$PATH; git lfs version | grep -F /3.2.; git "$@" lfs fetch`},
	{"git credential", `login=$(echo "url=$(git remote get-url origin)" | git "$@" credential fill)
		echo "$login" | git "$@" credential "$VERDICT"; test "$VERDICT" = approve`},
}

func TestOtherHelpersGetNothingAndEachRefusalsFixWorks(t *testing.T) {
	t.Parallel()
	var served, mended atomic.Int32
	t.Cleanup(func() {
		if !t.Failed() && served.Load()+mended.Load() >= 20 && min(served.Load(), mended.Load()) < 4 {
			t.Errorf("the cases are one-sided: %d served at once, and %d mended", served.Load(), mended.Load())
		}
	})
	for seed, version := range lab.GitVersions {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, version)
			r.Vault.Put(t, r.KV+"/"+r.forge.Host, lab.Data{"username": "ci", "password": r.forge.Password()})
			app := r.forge.AddLFSRepo(t, "team/app", lab.Files{"model.bin": "weights\n"})
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			for range *configsPerGit {
				t.Run("config", func(t *testing.T) {
					keychain := newKeychain(t)
					setup := newGitSetup(random, r.forge.URL, keychain.helper)
					t.Logf("%+v", setup)
					clone := r.cloneWith(t, setup, version, app)
					if r.tryAndMend(t, clone, setup.args) {
						mended.Add(1)
					} else {
						served.Add(1)
					}
					keychain.mustBeUntouched(t, r.forge.Password())
					clone.MustNotLeak(t, r.forge.Password())
				})
			}
		})
	}
}

// cloneWith returns a new user, in a clone, who has this setup.
func (r rig) cloneWith(t *testing.T, s gitSetup, version, app string) lab.User {
	t.Helper()
	user := lab.NewUser(t).Env(r.Proxy.Env("")...).Git(t, version)
	oldLFS, _, _ := strings.Cut(user.Old(t, "git-lfs").Getenv("PATH"), ":")
	user.WriteFile(t, ".vault-token", lab.ReadFile(t, r.Path(".vault-token")))
	pattern := r.forge.Host
	if s.anyHost {
		pattern = "*"
	}
	user.MustRun(t, "credd", "setup", "--rule", pattern+"="+r.KV+"/${host}")
	user.MustRun(t, "git", "clone", app)
	user.WriteFile(t, ".gitconfig", s.before+lab.ReadFile(t, user.Path(".gitconfig"))+s.after)
	user.WriteFile(t, "app/.git/config", lab.ReadFile(t, user.Path("app/.git/config"))+s.local)
	return user.In("app").Env("OLD_LFS=" + oldLFS)
}

// tryAndMend runs each caller against a host that refuses the login, and then one that
// takes it. It follows credd's hint where there is one, and reports whether there was.
func (r rig) tryAndMend(t *testing.T, clone lab.User, args []string) (mended bool) {
	t.Helper()
	run := func(script, verdict string) lab.Result {
		return clone.Env("VERDICT="+verdict).Run(t, "sh", slices.Concat([]string{"-ec", script, "sh"}, args)...)
	}
	r.forge.Accept(func(lab.Attempt) bool { return false })
	for _, caller := range callers {
		if result := run(caller.script, "reject"); result.Code == 0 {
			t.Errorf("%s needed no login: %v", caller.name, result)
		}
	}
	r.forge.Accept(nil)

	hints := func() (found []string) {
		for _, caller := range callers {
			result := run(caller.script, "approve")
			if result.Code == 0 {
				continue
			}
			_, refusal, _ := strings.Cut(result.Stderr, "git would hand that to ")
			_, hint, _ := strings.Cut(refusal, "\nhint: ")
			if hint, _, _ = strings.Cut(hint, "\n"); hint == "" {
				t.Fatalf("%s failed with no fix: %v", caller.name, result)
			}
			found = append(found, hint)
		}
		return found
	}
	found := hints()
	mended = len(found) > 0
	if mended && strings.HasPrefix(found[0], "take that helper out of -c") {
		args = nil
		found = hints()
	}
	if len(found) > 0 {
		clone.MustRun(t, "sh", "-ec", found[0])
		if again := hints(); len(again) > 0 {
			t.Errorf("after `%s`, credd still refuses: %q", found[0], again)
		}
	}
	return mended
}
