//go:build e2e

package git

import (
	"os"
	"strings"
	"testing"

	"credd/test/lab"
)

// A wiring returns a user whose git gets its logins from credd, and the command
// line that starts a shell for them.
type wiring func(*testing.T, rig) (lab.User, []string)

// Each but the first starts from a home that has a `store` helper of its own.
var wirings = map[string]wiring{
	"by hand": func(t *testing.T, r rig) (lab.User, []string) {
		r.wireByHand(t)
		return r.User, []string{"sh"}
	},
	"setup": func(t *testing.T, r rig) (lab.User, []string) {
		r.WriteFile(t, ".gitconfig", usesStore)
		r.WriteConfig(t, r.config())
		r.MustRun(t, "credd", "setup")
		return r.User, []string{"sh"}
	},
	"run": func(t *testing.T, r rig) (lab.User, []string) {
		r.WriteFile(t, ".gitconfig", usesStore)
		r.WriteConfig(t, r.config())
		return r.User, []string{"credd", "run", "--", "sh"}
	},
	"sidecar": func(t *testing.T, r rig) (lab.User, []string) {
		r.WriteFile(t, ".gitconfig", usesStore)
		r.WriteConfig(t, r.config())
		volume := lab.Dir(t)
		user := r.Env("CREDD_SOCKET=" + volume + "/run/credd.sock")
		user.Serve(t, "--install", volume)
		return user.Env("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=include.path",
			"GIT_CONFIG_VALUE_0="+volume+"/gitconfig"), []string{"sh"}
	},
}

const usesStore = "[credential]\n\thelper = store\n"

// dailyWork is one shell session, so that under `credd run` one daemon serves all
// of it. It stops for the test to rotate the password.
const dailyWork = `
git lfs install --skip-repo
git clone "$APP" app
cd app
git submodule add "$LIBRARY" library
cp ../large large
echo changed >model.bin
git add .
git commit --message=Work
git push
cd ..
git clone --recurse-submodules "$APP" again

touch rotate
until test -e rotated; do sleep 0.2; done
cd again
git fetch || { test "$HEALS" = no && git fetch; }
`

func TestDailyWorkWithEveryGitAndWiring(t *testing.T) {
	t.Parallel()
	for _, version := range lab.GitVersions {
		for name, wire := range wirings {
			t.Run(version+"/"+name, func(t *testing.T) {
				r := newRig(t, version)
				heals := map[bool]string{false: "no", true: "yes"}[version != lab.GitVersions[0]]
				user, shell := wire(t, r)
				user = user.Env("HEALS="+heals,
					"APP="+r.forge.AddLFSRepo(t, "team/app", lab.Files{"model.bin": "first\n"}),
					"LIBRARY="+r.forge.AddRepo(t, "team/library", nil))
				large, first := largeText(), r.forge.Password()
				user.WriteFile(t, "large", large)

				session := user.Start(t, shell[0], append(shell[1:], "-ec", dailyWork)...)
				session.Await(t, func() bool {
					_, err := os.Stat(user.Path("rotate"))
					return err == nil
				})
				if r.refusals() > 0 {
					t.Errorf("a login was refused before the rotation: %v", r.forge.Attempts())
				}
				r.rotate(t)
				user.WriteFile(t, "rotated", "")
				session.Wait(t).Must(t)

				if r.refusals() != 1 {
					t.Errorf("want the old password to be tried once: %v", r.forge.Attempts())
				}
				if lab.ReadFile(t, user.Path("again/large")) != large {
					t.Error("the large push did not arrive")
				}
				lab.MustContain(t, lab.ReadFile(t, user.Path("again/library/README.md")), "private")
				if lab.ReadFile(t, user.Path("again/model.bin")) != "changed\n" || !r.forge.HasLFSObject("changed\n") {
					t.Error("the LFS object did not go there and back")
				}
				user.MustNotLeak(t, first, r.forge.Password())
			})
		}
	}
}

func TestARotationHealsInsideALargePush(t *testing.T) {
	t.Parallel()
	for _, version := range newerGits {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, version)
			r.wireByHand(t)
			r.MustRun(t, "git", "clone", r.forge.AddRepo(t, "team/app", nil))
			commitLargeFile(t, r.User)

			// The new login is another user's, whom the second answer must not hide.
			password := lab.Canary()
			r.Vault.Put(t, r.path, lab.Data{".git-credentials": strings.Join([]string{
				"https://new:" + password + "@" + r.forge.Host,
				"https://ci:" + r.forge.Password() + "@" + r.forge.Host,
			}, "\n")})
			r.forge.Accept(func(a lab.Attempt) bool { return a.Username == "new" && a.Password == password })
			r.In("app").MustRun(t, "git", "push")
		})
	}
}
