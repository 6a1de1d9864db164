//go:build e2e

package laptop

import (
	"os"
	"path/filepath"
	"testing"

	"credd/internal/tool/wiring"
	"credd/test/lab"
)

// install copies the programs from one folder to another, as a package manager does.
func install(t *testing.T, u lab.User, from, to string) {
	t.Helper()
	lab.Must(t, os.MkdirAll(to, 0o755))
	for _, name := range wiring.Programs {
		u.MustRun(t, "cp", filepath.Join(from, name), filepath.Join(to, "new"))
		lab.Must(t, os.Rename(filepath.Join(to, "new"), filepath.Join(to, name)))
	}
}

func TestHomeSetUpByTheFirstRelease(t *testing.T) {
	t.Parallel()
	for _, setUpAgain := range []bool{false, true} {
		l := newLaptop(t)
		stillWorks := l.liveIn(t)
		stillWorks() // git rewrites its stored logins the first time
		before, bin := snapshot(t, l.Home), lab.Dir(t)
		l.User = l.OnPath(bin)
		install(t, l.User, lab.ReleasedBin(t), bin)
		l.MustRun(t, "credd", "setup", "--rule", l.rule)
		l.MustRun(t, "credd", "get", l.forge.Host) // the old daemon stays up through the upgrade
		install(t, l.User, lab.Bin(t), bin)

		if setUpAgain {
			l.MustRun(t, "credd", "setup")
			l.MustRun(t, "credd", "stop")
			stillWorks()
			l.MustRun(t, "credd", "doctor")
		}
		l.doMainJob(t)
		l.MustRun(t, "credd", "stop")
		l.MustRun(t, "git", "ls-remote", l.forge.URL+"/team/app.git") // which starts today's daemon
		l.MustRun(t, "credd", "setup", "--undo")
		mustBeUnchanged(t, before, l.Home, "undo")
		l.MustFail(t, "credd", "ready")
	}
}

func TestFirstReleaseUndoesTodaysSetup(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.liveIn(t)
	before := snapshot(t, l.Home)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.MustRun(t, filepath.Join(lab.ReleasedBin(t), "credd"), "setup", "--undo")
	mustBeUnchanged(t, before, l.Home, "undo")
}

// Homebrew, Nix and stow link the programs from a folder that names the version.
func TestWiringSurvivesAnUpgradeThroughLinks(t *testing.T) {
	t.Parallel()
	l, prefix := newLaptop(t), lab.Dir(t)
	install(t, l.User, lab.Bin(t), prefix+"/1.0")
	link := func(version string) {
		l.MustRun(t, "sh", "-ec", `mkdir -p "$0/bin"; ln -sf "$0/$1"/* "$0/bin"`, prefix, version)
	}
	link("1.0")
	l.User = l.OnPath(prefix + "/bin")
	// Under run, a folder that will soon be gone comes first on PATH.
	l.MustRun(t, "credd", "run", "--remember", "1m", "--", "credd", "setup", "--rule", l.rule)
	wired := snapshot(t, l.Home)
	l.Env("PATH=/usr/bin:/bin").MustRun(t, prefix+"/1.0/credd", "setup")
	mustBeUnchanged(t, wired, l.Home, "a setup by the real path")

	lab.Must(t, os.Rename(prefix+"/1.0", prefix+"/1.1"))
	link("1.1")
	l.doMainJob(t)
}
