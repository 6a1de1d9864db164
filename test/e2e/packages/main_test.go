//go:build e2e

package packages

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"credd/test/lab"
)

func TestMain(m *testing.M) {
	syscall.Umask(0o022) // for the image, which runs as another uid
	lab.Main(m)
}

const version = "v1.2.3-rc1"

// runMake keeps this process's environment, which says where Go's caches are.
// It has no time limit of its own, since they may be cold.
func runMake(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "make", append([]string{"--silent"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MAKEFLAGS=")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// A job is a private forge whose password is in Vault.
type job struct {
	forge *lab.Forge
	env   []string
	rule  string
}

func newJob(t *testing.T) job {
	t.Helper()
	rig, forge := lab.NewRig(t), lab.NewForge(t)
	forge.SetPassword(rig.Put(t, "forge"))
	return job{forge, rig.Vault.Env(rig.Vault.Reader(t, rig.KV)), "--rule=" + forge.Host + "=" + rig.KV + "/forge"}
}

// mustDoTheMainJob has git, crane and tofu use the programs in bin, and no others.
func mustDoTheMainJob(t *testing.T, bin string) {
	t.Helper()
	j := newJob(t)
	repo := j.forge.AddRepo(t, "team/app", nil)
	user := lab.NewUserWithoutCredd(t).OnPath(bin).Env(j.env...).Project(t, lab.RootModule(j.forge.AddModule(t, "team/network/aws")))
	lab.MustContain(t, user.MustRun(t, "credd", "version").Stdout, version)
	lab.MustContain(t, user.MustRun(t, "credd", "run", j.rule, "--", "sh", "-ec",
		`git clone "$1"; crane digest "$2"; tofu init; terraform-credentials-vault get other.example.test`,
		"sh", repo, j.forge.AddImage(t, "team/app")).Stdout, "{}")
	user.MustNotLeak(t, j.forge.Password())
}

func TestMakeInstall(t *testing.T) {
	t.Parallel()
	// The copy stands for an unpacked archive. A repository made of it, unlike the
	// checkout's own, has what is not yet committed.
	const copySource = `mkdir credd; (cd "$1"; cp -R Makefile *.mk go.mod go.sum cmd internal scripts "$HOME/credd")`
	const cloneIt = `; mv credd origin; cd origin; git init; git add .; git commit -m release; git tag "$2"
		git clone --depth 1 "file://$PWD" "$HOME/credd"`
	for source, c := range map[string]struct {
		fetch string
		args  []string
	}{
		"a source archive": {copySource, []string{"VERSION=" + version}},
		"a git URL":        {copySource + cloneIt, nil}, // The version is the tag.
	} {
		t.Run("from "+source, func(t *testing.T) {
			t.Parallel()
			user, prefix := lab.NewUserWithoutCredd(t), lab.Dir(t)
			user.MustRun(t, "sh", "-ec", c.fetch, "sh", lab.Checkout(t), version)
			runMake(t, user.Path("credd"), append(c.args, "install", "PREFIX="+prefix)...)
			lab.Must(t, os.RemoveAll(user.Home))
			mustDoTheMainJob(t, prefix+"/bin")
		})
	}
}
