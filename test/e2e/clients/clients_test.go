//go:build e2e

package clients

import (
	"slices"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestEveryClientIsServedFromOneReadAndNothingLeaks(t *testing.T) {
	r, forge := newRig(t), lab.NewForge(t)
	forge.SetPassword(r.Put(t, "forge"))
	app := forge.AddRepo(t, "team/app", nil)
	root := lab.RootModule(forge.AddModule(t, "team/network/aws"), "git::"+forge.AddRepo(t, "team/module", lab.Module()))
	image := forge.Host + "/team/app:1"
	r.Wire(t, forge.Host)
	r.MustFail(t, "git", "clone", app)
	// On a busy machine the default ttl could see a refresh.
	daemon := r.serve(t, `cache { ttl = "1h" }`, "--rule", forge.Host+"="+r.KV+"/forge", "--log-level=debug")

	for dir, user := range map[string]lab.User{"new": r.User, "old": r.Old(t, "git")} {
		user.MustRun(t, "git", "clone", app, dir)
		clone := user.In(dir)
		clone.MustRun(t, "git", "commit", "--allow-empty", "--message="+dir)
		clone.MustRun(t, "git", "push")
		if forge.Head(t, "team/app") != clone.MustRun(t, "git", "rev-parse", "HEAD").Line() {
			t.Errorf("the push of the %s git did not arrive", dir)
		}
	}

	r.MustRun(t, "crane", "push", lab.ImageFile(t), image)
	r.MustRun(t, "crane", "pull", image, "app.tar")
	r.MustRun(t, "skopeo", "inspect", "docker://"+image)

	for _, init := range []struct {
		user    lab.User
		program string
	}{{r.User, "tofu"}, {r.User, "terraform"}, {r.Old(t, "terraform"), "terraform"}} {
		forge.Reset()
		init.user.Project(t, root).MustRun(t, init.program, "init")
		for _, protocol := range []string{"tofu", "git"} {
			if !slices.ContainsFunc(forge.Attempts(), func(a lab.Attempt) bool { return a.Client == protocol && a.Accepted }) {
				t.Errorf("%s init did not log in as %s", init.program, protocol)
			}
		}
	}

	r.WriteFile(t, ".docker/config.json", `{"credsStore":"vault"}`)
	r.MustRun(t, "docker", "manifest", "inspect", image)
	r.Stdin(forge.Password()).MustRun(t, "docker", "login", "--username=ci", "--password-stdin", forge.Host)
	r.MustRun(t, "crane", "digest", image) // with credsStore it asks with a path

	if r.Reads() != 1 {
		t.Errorf("want one read, got %v", r.Proxy.Calls())
	}
	daemon.Stop(t).Must(t)
	r.MustNotLeak(t, forge.Password(), r.token)
}

func TestDockerLoginAndLogoutLeaveVaultAndTheDiskAlone(t *testing.T) {
	r, forge := newRig(t), lab.NewForge(t)
	served := r.Put(t, "forge")
	r.WriteFile(t, ".docker/config.json", `{"credsStore":"vault"}`)
	r.Serve(t, "--rule", forge.Host+"="+r.KV+"/forge")

	login := r.Stdin(forge.Password()).MustFail(t, "docker", "login", "--username=ci", "--password-stdin", forge.Host)
	if !strings.Contains(login.Stderr, "writable = true") {
		t.Errorf("no remedy: %v", login)
	}
	r.MustRun(t, "docker", "logout", forge.Host)
	docker.gets(t, r, forge.Host, served)
	r.MustNotLeak(t, served, forge.Password())
}

func TestGitShowsWhyItGotNoCredential(t *testing.T) {
	r, forge := newRig(t), lab.NewForge(t)
	r.Wire(t)
	r.Serve(t, "--rule", forge.Host+"="+r.KV+"/forge")
	clone := r.MustFail(t, "git", "clone", forge.AddRepo(t, "team/app", nil))
	if !strings.Contains(clone.Stderr, r.KV+"/data/forge") || !strings.Contains(clone.Stderr, "\nhint: ") {
		t.Errorf("no cause, or no remedy: %v", clone)
	}
}

func TestDockerLoginReplacesNothingButALogin(t *testing.T) {
	r, forge := newRig(t), lab.NewForge(t)
	r.Allow(t)
	r.Vault.Put(t, r.KV+"/forge", lab.Data{"creds": "something else"})
	r.WriteFile(t, ".docker/config.json", `{"credsStore":"vault"}`)
	r.serve(t, lab.Rule(forge.Host, "KV/forge", "password = data.creds.token", "writable = true"))

	login := r.Stdin(forge.Password()).MustFail(t, "docker", "login", "--username=ci", "--password-stdin", forge.Host)
	lab.MustContain(t, login.Stderr, `"creds"`, "would replace")
	if secret := r.Vault.Get(t, r.KV+"/forge"); len(secret) != 1 || secret["creds"] != "something else" {
		t.Error("the secret was changed")
	}
}
