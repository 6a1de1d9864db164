//go:build e2e

package git

import (
	"slices"
	"testing"

	"credd/test/lab"
)

func TestARepositorysOwnUsernameNeverGoesOutAsVaults(t *testing.T) {
	t.Parallel()
	for _, version := range []string{lab.GitVersions[0], newest} {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, version)
			r.wireByHand(t)
			clone := r.cloneWithoutObjects(t)
			scoped := "credential." + r.forge.URL + "/team.username=bob"
			for _, setting := range []string{"credential.username=bob", scoped} {
				lab.MustContain(t, clone.MustFail(t, "git", "-c", setting, "fetch").Stderr, "credential.username in -c")
			}
			clone.MustRun(t, "git", "config", "credential.username", "bob")
			for _, args := range [][]string{{"fetch"}, {"lfs", "fetch"}} {
				lab.MustContain(t, clone.MustFail(t, "git", args...).Stderr, "credential.username in "+r.Path("app/.git/config"))
			}
			if attempts := r.forge.Attempts(); len(attempts) > 0 {
				t.Errorf("a login went out: %v", attempts)
			}

			// git goes on to bob's own helper.
			r.forge.Accept(func(lab.Attempt) bool { return true })
			clone.MustRun(t, "git", "-c", "credential.helper=!echo password=own #", "fetch")
			if slices.ContainsFunc(r.forge.Attempts(), func(a lab.Attempt) bool { return a.Username != "bob" || a.Password != "own" }) {
				t.Errorf("want only bob's own login: %v", r.forge.Attempts())
			}

			// Neither the secret's own user nor a global one is another account.
			clone.MustRun(t, "git", "config", "credential.username", "CI")
			clone.MustRun(t, "git", "fetch")
			clone.MustRun(t, "git", "config", "--unset", "credential.username")
			clone.MustRun(t, "git", "config", "--global", "credential.username", "bob")
			clone.MustRun(t, "git", "fetch")
		})
	}
}

func TestUnderRunARuleWithAPathLeavesTheRestOfTheHostToTheUser(t *testing.T) {
	t.Parallel()
	for _, version := range []string{lab.GitVersions[0], newest} {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, version)
			own, inVault := lab.Canary(), r.forge.Password()
			passwords := map[string]string{"me/notes": own, "acme/app": inVault, "ACME/app": inVault}
			r.forge.Accept(func(a lab.Attempt) bool { return a.Password == passwords[a.Repo] })
			list := func(repo string) {
				t.Helper()
				r.MustRun(t, "credd", "run", "--rule", r.forge.Host+"/acme="+r.path, "--",
					"git", "ls-remote", r.forge.AddRepo(t, repo, nil))
			}
			// With no helper to displace, any spelling of the path reaches credd.
			list("ACME/app")

			r.WriteFile(t, ".gitconfig", usesStore)
			r.WriteFile(t, ".git-credentials", "https://me:"+own+"@"+r.forge.Host+"\n")
			list("me/notes")
			list("acme/app")
			r.MustNotLeak(t, inVault)
		})
	}
}

func TestAHostWithAnUnderscoreIsWiredForEveryGit(t *testing.T) {
	r := newRig(t, newest)
	r.WriteFile(t, ".gitconfig", usesStore)
	r.MustRun(t, "credd", "setup", "--rule", "a_b.test="+r.path)
	for _, version := range lab.GitVersions {
		answer := r.Git(t, version).Stdin("url=https://a_b.test/app\n").MustRun(t, "git", "credential", "fill")
		if password, _ := field(answer.Stdout, "password"); password != r.forge.Password() {
			t.Errorf("git %s got no password", version)
		}
	}
}
