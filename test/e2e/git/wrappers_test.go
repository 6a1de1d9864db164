//go:build e2e

package git

import (
	"os"
	"strings"
	"testing"

	"credd/test/lab"
)

// Each of these scripts shows credd another list of helpers than the one that git has.
var wrappers = map[string]string{
	"its own list": `[ "$1" = get ] || exit 0; git -c credential.helper= -c credential.helper=vault credential fill; exit`,
	"exec":         `[ "$1" = get ] || exit 0; exec git -c credential.helper= -c credential.helper=vault credential fill`,
	"no config":    `GIT_CONFIG_GLOBAL=/dev/null git-credential-vault "$1"; exit`,
}

func TestAWrapperDoesNotHideGitsOtherHelpers(t *testing.T) {
	t.Parallel()
	for _, version := range []string{lab.GitVersions[0], newest} {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, version)
			r.wireByHand(t)
			app := r.forge.AddRepo(t, "team/app", nil)
			const fill = `login=$(echo "url=$0" | git credential fill) && echo "$login" | git credential approve`
			for name, script := range wrappers {
				wrapper := r.WriteFile(t, "wrapper", "#!/bin/sh\n"+script+"\n")
				lab.Must(t, os.Chmod(wrapper, 0o755))
				alone := "[credential]\n\thelper = " + wrapper + "\n"
				r.WriteFile(t, ".gitconfig", alone)
				r.MustRun(t, "git", "ls-remote", app)
				r.MustRun(t, "sh", "-c", fill, app)

				r.WriteFile(t, ".gitconfig", alone+usesStore)
				listed := r.Run(t, "git", "ls-remote", app)
				if takesHeader := version == newest; takesHeader != (listed.Code == 0) {
					t.Errorf("%s: %v", name, listed)
				}
				lab.MustContain(t, r.MustFail(t, "sh", "-c", fill, app).Stderr, `the helper "store"`)
				r.MustNotLeak(t, r.forge.Password())
			}
		})
	}
}

// The helper knows the git above a wrapper by its command line.
func TestALongCommandLineDoesNotHideGitsOtherHelpers(t *testing.T) {
	r := newRig(t, lab.GitVersions[0])
	r.wireByHand(t)
	wrapper := r.WriteFile(t, "wrapper", "#!/bin/sh\n"+wrappers["no config"]+"\n")
	lab.Must(t, os.Chmod(wrapper, 0o755))
	r.WriteFile(t, ".gitconfig", "[credential]\n\thelper = "+wrapper+"\n"+usesStore)
	fill := r.Stdin("url="+r.forge.AddRepo(t, "team/app", nil)+"\n").
		MustFail(t, "git", "-c", "user.name="+strings.Repeat("x", 3000), "credential", "fill")
	lab.MustContain(t, fill.Stderr, `the helper "store"`)
}

func TestARefusalNamesTheRepositoryThatAWrapperHasLeft(t *testing.T) {
	r := newRig(t, lab.GitVersions[0])
	r.wireByHand(t)
	wrapper := r.WriteFile(t, "wrapper", "#!/bin/sh\ncd / && git-credential-vault \"$1\"; exit\n")
	lab.Must(t, os.Chmod(wrapper, 0o755))
	r.WriteFile(t, ".gitconfig", "[credential]\n\thelper = "+wrapper+"\n")
	r.MustRun(t, "git", "init", r.Path("app"))
	r.MustRun(t, "git", "-C", r.Path("app"), "config", "credential.helper", "store")
	listed := r.MustFail(t, "git", "-C", r.Path("app"), "ls-remote", r.forge.AddRepo(t, "team/app", nil))
	lab.MustContain(t, listed.Stderr, r.Path("app/.git/config"))
}
