//go:build e2e

package packages

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"credd/test/lab"
)

const platform = "linux_" + runtime.GOARCH

// pack makes a target for this machine's platform alone, since the others take
// minutes. It returns what make printed, and a function that packs the same
// programs again as if on another day.
func pack(t *testing.T, target, dist string) (printed string, again func(*testing.T) string) {
	t.Helper()
	args := []string{target, "VERSION=" + version, "DIST=" + dist, "PLATFORMS=" + platform, "SOURCE_DATE_EPOCH=1700000000"}
	return runMake(t, lab.Checkout(t), args...), func(t *testing.T) string {
		programs, _ := filepath.Glob(dist + "/build/*/*")
		for _, program := range programs {
			lab.Must(t, os.Chtimes(program, time.Unix(1, 0), time.Unix(1, 0)))
		}
		// Archives record whole seconds.
		began := time.Now().Unix()
		lab.Eventually(t, "the next second", func() bool { return time.Now().Unix() > began })
		return runMake(t, lab.Checkout(t), append(args, "--assume-old="+dist+"/build/"+platform)...)
	}
}

const (
	archiveName = "credd_1.2.3-rc1_" + platform
	chartName   = "credd-1.2.3-rc1.tgz"
)

// A release is what `make dist` wrote, and the checksums of two runs of it.
type release struct {
	sync.Mutex
	dir, sums, sumsAgain string
}

var sharedRelease release

// lasting keeps a folder for the tests that follow. The lab removes it at the end.
type lasting struct{ *testing.T }

func (lasting) Cleanup(func()) {}

func packedRelease(t *testing.T) *release {
	t.Helper()
	r := &sharedRelease
	r.Lock()
	defer r.Unlock()
	if r.dir == "" {
		dir := lab.Dir(lasting{t})
		sums, repack := pack(t, "dist", dir)
		r.dir, r.sums, r.sumsAgain = dir, sums, repack(t)
	}
	return r
}

func TestChecksumsCoverEveryFileAndRepeat(t *testing.T) {
	t.Parallel()
	r := packedRelease(t)
	checked := lab.NewUserWithoutCredd(t).In(r.dir).MustRun(t, "sha256sum", "--check", "--strict", "SHA256SUMS")
	lab.MustContain(t, checked.Stdout, archiveName+".tar.gz", archiveName+".deb", archiveName+".rpm", chartName)
	if r.sumsAgain != r.sums {
		t.Errorf("first:\n%s\nthen:\n%s", r.sums, r.sumsAgain)
	}
}

func TestArchive(t *testing.T) {
	t.Parallel()
	user := lab.NewUserWithoutCredd(t)
	user.MustRun(t, "tar", "xzf", filepath.Join(packedRelease(t).dir, archiveName+".tar.gz"))
	dir := user.Path(archiveName)
	mustDoTheMainJob(t, dir+"/bin")
	mustComplete(t, dir+"/bin", dir+"/completions/credd.bash", dir+"/completions/_credd", dir+"/completions/credd.fish")
	lab.MustContain(t, lab.ReadFile(t, dir+"/LICENSE"), "Apache License")
	lab.MustContain(t, lab.ReadFile(t, dir+"/credd.service"), "[Service]")
}

func TestPackedChart(t *testing.T) {
	t.Parallel()
	user, packed := lab.NewUserWithoutCredd(t), filepath.Join(packedRelease(t).dir, chartName)
	render := func(chart string) string {
		return user.MustRun(t, "helm", "template", "credd", chart, "--set=image=credd",
			"--set-file=config="+lab.Checkout(t)+"/packaging/kubernetes/common/credd.hcl",
			"--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy").Stdout
	}
	if render(packed) != render(lab.Checkout(t)+"/packaging/helm/credd") {
		t.Error("the packed chart differs from its source")
	}
	lab.MustContain(t, user.MustRun(t, "helm", "show", "chart", packed).Stdout, "\nversion: 1.2.3-rc1")
}

func mustComplete(t *testing.T, bin, bash, zsh, fish string) {
	t.Helper()
	user := lab.NewUserWithoutCredd(t).OnPath(bin)
	lab.MustContain(t, user.MustRun(t, "bash", "-ec", `source "$0"; complete -p credd`, bash).Stdout, "credd")
	lab.MustContain(t, user.MustRun(t, "zsh", "-fc", `fpath=(${0:h} $fpath); autoload compinit; compinit -uD; print $_comps[credd]`, zsh).Stdout, "_credd")
	lab.MustContain(t, user.MustRun(t, "fish", "--no-config", "-c", `source $argv[1]; complete -C "credd poli"`, fish).Stdout, "policy")
}
