//go:build e2e && root

package pods

import (
	"os"
	"testing"

	"credd/test/lab"
)

func TestAJobsOwnDockerLoginIsItsUIDsAlone(t *testing.T) {
	t.Parallel()
	const job, neighbour, stranger = 2000, 2001, 3000
	for name, flags := range map[string][]string{
		"beside a wildcard":  {"--rule=*.example.test=secret/r", "--allow-uid=*"},
		"where uids are few": {"--rule=git.example.test=secret/r", "--allow-uid=2000,2001"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forge, volume := lab.NewForge(t), lab.Dir(t)
			lab.Must(t, os.Chown(volume, daemonUID, daemonUID))
			h := host{User: lab.NewUser(t).In(volume).Env("HOME=/", "CREDD_SOCKET="+volume+"/run/credd.sock",
				"DOCKER_CONFIG="+volume+"/docker", "VAULT_ADDR=https://127.0.0.1:1")}
			lab.Start(t, as(daemonUID, h.Command(t, "credd", append([]string{"serve", "--install", volume}, flags...)...)))
			h.MustRun(t, "credd", "ready", "--wait=60s")
			image := forge.AddImage(t, "own/app")

			h.helper(t, job, forge.Password(), "docker", "login", "--username=me", "--password-stdin", forge.Host).Must(t)
			h.helper(t, job, "", "crane", "manifest", image).Must(t)
			for _, uid := range []uint32{neighbour, stranger} {
				if got := h.helper(t, uid, "", "crane", "manifest", image); got.Code == 0 {
					t.Errorf("uid %d has the job's login", uid)
				}
			}
			if files, _ := lab.Search(t, volume+"/docker", forge.Password()); len(files) > 0 {
				t.Errorf("the login is in %v", files)
			}

			const git = "protocol=https\nhost=own.test\n"
			h.helper(t, job, git+"username=me\npassword="+forge.Password()+"\n", "git-credential-vault", "store").Must(t)
			if h.helper(t, job, git, "git-credential-vault", "get").Stdout != "" {
				t.Error("the sidecar remembered a git login")
			}
		})
	}
}
