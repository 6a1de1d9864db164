//go:build e2e

package lab_test

import (
	"fmt"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestGiteaGuardsRepositoriesAndImages(t *testing.T) {
	t.Parallel()
	gitea, user := lab.SharedGitea(t), lab.NewUserWithoutCredd(t)
	owner, stranger := gitea.NewAccount(t), gitea.NewAccount(t)
	url, image, token := owner.AddRepo(t, "app", nil), owner.Image("app:1"), owner.NewToken(t)
	logIn := func(name, token string) {
		user.WriteFile(t, ".gitconfig", "[credential]\nhelper = store\n")
		user.WriteFile(t, ".git-credentials", strings.Replace(gitea.URL, "//", "//"+name+":"+token+"@", 1)+"\n")
		user.WriteFile(t, ".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, gitea.Host, lab.BasicAuth(name, token)))
	}
	mustRefuse := func() {
		t.Helper()
		user.MustFail(t, "git", "ls-remote", url)
		user.MustFail(t, "crane", "manifest", image)
	}

	logIn(owner.Name, token)
	lab.MustContain(t, user.MustRun(t, "git", "ls-remote", url).Stdout, "refs/heads/main")
	user.MustRun(t, "crane", "push", lab.ImageFile(t), image)
	user.MustRun(t, "crane", "manifest", image)

	owner.Revoke(t, token)
	mustRefuse()
	logIn(stranger.Name, stranger.NewToken(t))
	mustRefuse()
	user = lab.NewUserWithoutCredd(t)
	mustRefuse()
}
