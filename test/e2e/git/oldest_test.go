//go:build e2e

package git

import (
	"strings"
	"testing"

	"credd/test/lab"
)

// git 2.25 is Ubuntu 20.04's. It lists no scopes, and takes a section's URL literally.
func TestAGitWithoutScopesIsServedAndKeepsTheRule(t *testing.T) {
	r := newRig(t, "2.25")
	app := r.forge.AddRepo(t, "team/app", nil)
	r.WriteConfig(t, r.config())
	r.WriteFile(t, ".gitconfig", usesStore)
	r.MustRun(t, "credd", "setup")
	r.MustRun(t, "git", "clone", app)
	clone := r.In("app")

	clone.MustRun(t, "git", "config", "credential.helper", "store")
	_, hint, _ := strings.Cut(clone.MustFail(t, "git", "fetch").Stderr, "\nhint: ")
	hint, _, _ = strings.Cut(hint, "\n")
	clone.MustRun(t, "sh", "-ec", hint)
	clone.MustRun(t, "git", "fetch")

	clone.MustRun(t, "git", "config", "credential.username", "bob")
	lab.MustContain(t, clone.MustFail(t, "git", "fetch").Stderr, "asks for another user")

	// A newer git would apply this reset.
	wildcard := strings.Replace(r.forge.URL, "//127.", "//*.", 1)
	r.WriteFile(t, ".gitconfig", usesStore+"[credential \""+wildcard+"\"]\n\thelper =\n[credential]\n\thelper = vault\n")
	lab.MustContain(t, r.MustFail(t, "git", "ls-remote", app).Stderr, `the helper "store"`)
	r.MustNotLeak(t, r.forge.Password())
}
