//go:build e2e

package laptop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

func TestTwentyHelpersStartOneDaemon(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	// The credd beside this copy of a helper notes how it is started. It may know which
	// Vault the shell names, by which it tells whose ~/.vault-token is.
	bin, starts := lab.Dir(t), l.Path("starts")
	l.MustRun(t, "cp", filepath.Join(lab.Bin(t), "tofu-credentials-vault"), bin)
	script := "#!/bin/sh\necho \"$PWD $(env | grep -v ^CREDD_SHELL_VAULT_ADDR= | grep -cE '^(VAULT|BAO|CREDD|AWS|GOOGLE)_')\" >>" + starts + "\nexec " + lab.Bin(t) + "/credd \"$@\"\n"
	lab.Must(t, os.Chmod(lab.WriteFile(t, bin+"/credd", script), 0o755))

	var helpers []*lab.Process
	for range 20 {
		helpers = append(helpers, l.Env("BAO_TOKEN=x", "CREDD_CONFIG=/none", "AWS_PROFILE=prod", "GOOGLE_APPLICATION_CREDENTIALS=/none").Start(t, bin+"/tofu-credentials-vault", "get", l.forge.Host))
	}
	for _, helper := range helpers {
		lab.MustContain(t, helper.Wait(t).Must(t).Stdout, l.forge.Password())
	}
	if got := lab.ReadFile(t, starts); got != "/ 0\n" {
		t.Fatalf("want one start, in / and with none of the shell's settings; got:\n%s", got)
	}
}

func TestAutostartHoldsNoPipeOpen(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	// cat ends only when nobody holds descriptor 3.
	l.Within(30*time.Second).MustRun(t, "sh", "-c", `credd get "$0" 3>&1 >/dev/null | cat`, l.forge.Host)
	first := l.Status(t)

	l.MustRun(t, "credd", "stop")
	l.MustRun(t, "credd", "get", l.forge.Host)
	if second := l.Status(t); second.PID == first.PID {
		t.Fatal("the daemon did not stop")
	}
}

func TestAutostartWithABadConfig(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	u.WriteConfig(t, "rule {")
	got := u.Stdin("protocol=https\nhost=h.test\n").MustFail(t, "git-credential-vault", "get")
	lab.MustContain(t, got.Stderr, u.Path(".config/credd/credd.hcl:1"))
	lab.MustContain(t, u.MustRun(t, "tofu-credentials-vault", "get", "public.test").Stdout, "{}")
	if doctor := u.MustFail(t, "credd", "doctor"); !strings.Contains(doctor.Stdout, "credd.hcl:1") {
		t.Fatalf("doctor does not name the line:\n%s", doctor)
	}
}
