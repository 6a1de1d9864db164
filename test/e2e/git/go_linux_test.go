//go:build e2e

package git

import (
	"strings"
	"testing"

	"credd/test/lab"
)

// Go asks git in the folder that GOAUTH names, and approves in the one that it works in.
func TestGoGetsNoPasswordInARepositoryThatWouldStoreIt(t *testing.T) {
	r := newRig(t, newest)
	r.wireByHand(t)
	r.MustRun(t, "git", "init", "app")
	r.WriteFile(t, "app/sub/README", "")
	project := r.In("app/sub").Env("GOAUTH=git /", "GOPROXY="+r.forge.URL, "GOSUMDB=off", "GOTOOLCHAIN=local",
		"GOFLAGS=-modcacherw")
	// The forge has no such module, so what counts is the login that it sees.
	download := func() string {
		return project.MustFail(t, lab.Tool(t, "go"), "mod", "download", "-x", "example.test/m@v1.0.0").Stderr
	}

	project.MustRun(t, "git", "config", "credential.helper", "store")
	_, hint, _ := strings.Cut(download(), "\nhint: ")
	if hint, _, _ = strings.Cut(hint, "\n"); hint == "" || len(r.forge.Attempts()) > 0 {
		t.Fatalf("want a hint and no login: %q, %v", hint, r.forge.Attempts())
	}
	project.MustRun(t, "sh", "-ec", hint)
	download()
	if len(r.forge.Attempts()) == 0 || r.refusals() > 0 {
		t.Errorf("want Vault's login: %v", r.forge.Attempts())
	}
	r.MustNotLeak(t, r.forge.Password())
}
