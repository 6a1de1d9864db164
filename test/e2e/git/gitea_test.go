//go:build e2e

package git

import (
	"testing"

	"credd/test/lab"
)

// mainJob is a day's work on a real forge, in a folder of its own.
const mainJob = `
git lfs install --skip-repo
git clone "$APP" app
cd app
git lfs track '*.bin'
cp ../large ../model.bin .
git add .
git commit --message=Work
git push
cd ..
git clone "$APP" again
cmp large again/large
cmp model.bin again/model.bin

crane push "$IMAGE_FILE" "$IMAGE"
crane pull "$IMAGE" pulled.tar

tofu init
test -f .terraform/modules/*/marker.tf
`

func TestTheMainJobOnGiteaOutlivesARevokedToken(t *testing.T) {
	t.Parallel()
	for _, version := range lab.GitVersions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			gitea, r := lab.SharedGitea(t), lab.NewRig(t)
			account := gitea.NewAccount(t)
			app, module := account.AddRepo(t, "app", nil), account.AddRepo(t, "module", lab.Files{"marker.tf": "\n"})
			user := r.Git(t, version).Env("APP="+app, "IMAGE_FILE="+lab.ImageFile(t))
			// An older libcurl can hang at the end of a large push over HTTP/2, with any helper.
			user.WriteFile(t, ".gitconfig", usesStore+"[http]\n\tversion = HTTP/1.1\n")
			issue := func() string {
				token := account.NewToken(t)
				r.Vault.Put(t, r.KV+"/gitea", lab.Data{"username": account.Name, "password": token})
				return token
			}
			work := func(tag string) {
				files := lab.RootModule("git::" + module)
				files["large"], files["model.bin"] = largeText(), "weights "+tag
				user.Project(t, files).Env("IMAGE="+account.Image("app:"+tag)).MustRun(t, "sh", "-exc", mainJob)
			}
			r.VaultLogin(t)
			first := issue()
			user.WriteConfig(t, r.Proxy.HCL(), `cache { ttl = "1h" }`, lab.Rule(gitea.Host, r.KV+"/gitea"))
			user.MustRun(t, "credd", "setup")
			work("1")

			account.Revoke(t, first)
			second := issue()
			if version == lab.GitVersions[0] {
				// It cannot ask twice, so its first command is what tells credd.
				user.MustFail(t, "git", "ls-remote", app)
			}
			work("2")
			user.MustNotLeak(t, first, second)
		})
	}
}
