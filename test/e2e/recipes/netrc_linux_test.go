//go:build e2e

package recipes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"credd/test/lab"
)

func TestTofuAndTerraformFetchPrivateArchives(t *testing.T) {
	r := newRig(t)
	module := lab.RootModule(r.addArchive(t, "network"), r.addArchive(t, "storage"))
	// tofu takes the first of a machine's entries, and the last would hide a missing one.
	r.WriteFile(t, ".netrc", "machine "+r.gitea.Host+" login stale password stale\ndefault login any password any\n")
	for _, program := range []string{"tofu", "terraform"} {
		project := r.Project(t, module)
		lab.MustContain(t, project.MustFail(t, program, "init").Stderr, "401")
		mustRun(t, project, strings.Replace(r.recipe(t, "sh", "--netrc forge.example.com -- tofu"), "tofu", program, 1))
	}
	r.MustNotLeak(t, r.token)
}

func TestTheFixThatCheckPrintsForAnArchiveWorks(t *testing.T) {
	r := newRig(t)
	r.MustRun(t, "credd", "setup")
	project := r.Project(t, lab.RootModule(r.addArchive(t, "network")))
	report := project.MustFail(t, "credd", "check").Stdout
	start := strings.Index(report, "credd run --netrc")
	if start < 0 {
		t.Fatalf("check has no such fix:\n%s", report)
	}
	fix, _, _ := strings.Cut(report[start:], "\n")
	mustRun(t, project, fix)

	under, _, _ := strings.Cut(fix, " -- ")
	mustRun(t, project, under+" -- credd check")
	lab.MustContain(t, mustRun(t, project, under+" -- credd doctor").Stdout, "0 warnings, 0 failed")
	r.MustNotLeak(t, r.token)
}

// newLocalRig has no forge. Its config has a rule for a.test, and these.
func newLocalRig(t *testing.T, rules func(path string) string) (r *lab.Rig, password string) {
	t.Helper()
	t.Parallel()
	r = lab.NewRig(t)
	password = r.Put(t, "a")
	r.Put(t, "other")
	r.WriteConfig(t, r.Proxy.HCL(), lab.Rule("a.test", r.KV+"/a"), rules(r.KV+"/other"))
	r.VaultLogin(t)
	return r, password
}

func noRules(string) string { return "" }

func TestTheHolderLivesAsLongAsRun(t *testing.T) {
	r, password := newLocalRig(t, noRules)
	name, args := withoutCapabilities(`exec credd run --netrc a.test -- sh -ec '
		if cat /proc/$PPID/environ || echo more >>"$NETRC" || { chmod u+w "$NETRC"; echo more >>"$NETRC"; }; then exit 1; fi
		grep -q a.test "$NETRC"
		echo "$$ $NETRC" >new; mv new started
		exec sleep 600 >/dev/null 2>&1'`)
	run := r.Start(t, name, args...)
	var (
		command int
		path    string
	)
	run.Await(t, func() bool {
		started, _ := os.ReadFile(r.Path("started"))
		_, err := fmt.Sscan(string(started), &command, &path)
		return err == nil
	})
	t.Cleanup(func() { _ = syscall.Kill(command, syscall.SIGKILL) })
	var holder int
	_, err := fmt.Sscanf(path, "/proc/%d/", &holder)
	lab.Must(t, err)

	if link, _ := os.Readlink(path); !strings.HasPrefix(link, "/memfd:") {
		t.Errorf("the netrc is %s", link)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
		t.Errorf("the netrc is open to other users, or to nobody: %v", err)
	}
	if environ := lab.ReadFile(t, fmt.Sprintf("/proc/%d/environ", holder)); environ != "" {
		t.Error("the holder has an environment")
	}
	lab.Must(t, syscall.Kill(holder, syscall.SIGTERM)) // as when a whole job is cancelled
	r.MustNotLeak(t, password)
	if !strings.Contains(lab.ReadFile(t, path), password) {
		t.Error("the netrc lacks the password")
	}

	run.Signal(t, syscall.SIGKILL)
	lab.Eventually(t, "the holder to end, though the command lives on", func() bool {
		_, err := os.Stat(filepath.Join(path, "..", "..", "exe")) // which a zombie has lost
		return err != nil
	})
	lab.Must(t, syscall.Kill(command, 0))
}

func TestTheNetrcHasEachMachineOnce(t *testing.T) {
	r, password := newLocalRig(t, func(path string) string {
		return lab.Rule("b.test:8443", strings.TrimSuffix(path, "other")+"a")
	})
	served := fmt.Sprintf("machine a.test login ci password %[1]s\nmachine b.test login ci password %[1]s\n"+
		"machine b.test:8443 login ci password %[1]s\n", password)
	const own = "machine own.test login me password \"mine\"\ndefault login any password any\n"
	const saved = "login orphan password orphan\n# a comment\nmachine A.test login old password old\n  login older password older\n" +
		"machine own.test\n\tlogin me\n\tpassword \"mine\"\nmachine b.test:8443 login old password old\ndefault login any password any"
	flags := []string{"run", "--netrc=a.test", "--netrc=https://b.test:8443/", "--netrc=a.test"}
	show := []string{"sh", "-c", `cat "$NETRC"`}
	for name, c := range map[string]struct{ variable, text, want string }{
		"no file":        {"", "", served},
		"a file":         {"one", saved, served + own},
		"CRLF and a BOM": {"two", "\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n"), served + own},
	} {
		user := r.User
		if c.variable != "" {
			user = user.Env("NETRC=" + r.WriteFile(t, c.variable, c.text))
		}
		if user.MustRun(t, "credd", append(flags, show...)...).Stdout != c.want {
			t.Errorf("with %s, the netrc has other text", name)
		}
	}

	r.WriteFile(t, ".netrc", saved)
	nested := r.MustRun(t, "credd", append([]string{"run", "--netrc=b.test:8443", "credd", "run", "--netrc=a.test"}, show...)...)
	if nested.Stdout != served+own {
		t.Error("a run inside a run lost an entry")
	}
}

func TestNetrcRefusesToStart(t *testing.T) {
	r, _ := newLocalRig(t, func(path string) string {
		return lab.Rule("*", path) + lab.Rule("*.test", path) + lab.Rule("absent.test", path+"-absent") +
			lab.Rule("path.test", path) + lab.Rule("path.test/team", path) +
			lab.Rule("port.test", path) + lab.Rule("port.test:8443", path) +
			lab.Rule("plain.test", path) + lab.Rule("http://plain.test", path) +
			lab.Rule("a.test:5050", path, `clients = ["docker"]`) + lab.Rule("odd.test", path+"-odd")
	})
	mustRefuse := func(user lab.User, reason string, flags ...string) {
		t.Helper()
		lab.MustContain(t, user.MustFail(t, "credd", append(append([]string{"run"}, flags...), "touch", "ran")...).Stderr, reason)
		if _, err := os.Stat(r.Path("ran")); err == nil {
			t.Fatalf("%v ran the command", flags)
		}
	}
	// Neither a wider rule nor one of docker's is a second one for git.
	r.MustRun(t, "credd", "run", "--netrc=a.test", "true")

	mustRefuse(r.User, "other-absent", "--netrc=absent.test")
	mustRefuse(r.User, "second rule for this host (path.test/team", "--netrc=path.test")
	mustRefuse(r.User, "second rule for this host (port.test:8443", "--netrc=port.test")
	mustRefuse(r.User, "second rule for this host (port.test,", "--netrc=port.test:8443")
	mustRefuse(r.User, "second rule for this host (http://plain.test", "--netrc=plain.test")
	mustRefuse(r.User, "no path", "--netrc=a.test/team")
	mustRefuse(r.User, "sets NETRC too", "--netrc=a.test", "--env=NETRC=a.test")
	mustRefuse(r.Env("NETRC="+r.WriteFile(t, "broken", `machine x.test login "me`)), "broken: line 1", "--netrc=a.test")
	for _, odd := range []string{"a b", `"a`, "#a", `a\b`, "é"} {
		password := odd + lab.Canary()
		r.Vault.Put(t, r.KV+"/other-odd", lab.Data{"username": "ci", "password": password})
		mustRefuse(r.User, "needs quotes", "--netrc=odd.test")
		r.MustNotLeak(t, password)
	}
}

func TestDoctorFollowsNETRCWhereGitDoes(t *testing.T) {
	t.Parallel()
	r, forge := lab.NewRig(t), lab.NewForge(t)
	forge.SetPassword(r.Put(t, "forge"))
	repo := forge.AddRepo(t, "team/app", nil)
	r.WriteConfig(t, r.Proxy.HCL(), lab.Rule(forge.Host, r.KV+"/forge"))
	r.VaultLogin(t)
	r.MustRun(t, "credd", "setup")
	home := r.WriteFile(t, ".netrc", "machine 127.0.0.1 login home password wrong\n")
	named := r.WriteFile(t, "named", "machine 127.0.0.1 login named password wrong\n")

	for variable, c := range map[string]struct{ user, file string }{"": {"home", home}, named: {"named", named}} {
		user := r.Env("NETRC=" + variable)
		forge.Reset()
		user.Run(t, "git", "ls-remote", repo)
		if sent := forge.Attempts()[0].Username; sent != c.user {
			t.Errorf("git sent the login of %s", sent)
		}
		for _, result := range []lab.Result{
			user.MustFail(t, "credd", "doctor"), user.MustFail(t, "credd", "run", "--netrc", forge.Host, "credd", "doctor"),
		} {
			lab.MustContain(t, result.Stdout, "takes the login in "+c.file+":1")
			if strings.Count(result.Stdout, "takes the login") != 1 {
				t.Errorf("doctor names another file too:\n%s", result.Stdout)
			}
		}
	}
}
