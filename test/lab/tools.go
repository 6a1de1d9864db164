package lab

import (
	"os"
	"os/exec"
	"path/filepath"
)

var (
	checkout  shared[string]
	binaries  shared[string]
	clientBin shared[string]
)

// Checkout returns the folder that holds go.mod.
func Checkout(t T) string {
	t.Helper()
	return checkout.get(t, func(t T) string {
		dir, err := os.Getwd()
		check(t, err)
		for ; dir != "/"; dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
				return dir
			}
		}
		Fatalf(t, "there is no go.mod at or above the working folder")
		return ""
	})
}

// Tool returns the path of a program that `make tools` installed, or else of
// the one on PATH.
func Tool(t T, name string) string {
	t.Helper()
	return mustFind(t, pinned(t, "main", name), name)
}

// OldTool returns the path of "git" 2.39, from before the authtype and state
// capabilities, or of "terraform" 1.3. On PATH their names end in "-old".
func OldTool(t T, name string) string {
	t.Helper()
	return mustFind(t, pinned(t, "old", name), name+"-old")
}

// AWSTool returns the path of the AWS CLI. It is on no user's PATH, since it calls
// AWS and the metadata service unless it is told not to.
func AWSTool(t T) string {
	t.Helper()
	return mustFind(t, pinned(t, "aws", "aws"), "aws")
}

// GitVersions are the gits that the tests run: one from before the authtype and
// state capabilities, both ends of the range that drops a ready-made header from
// a large push, and the newest.
var GitVersions = []string{"2.39", "2.47", "2.53", "2.56"}

// GitTool returns the path of one of [GitVersions]. On PATH, the two in the
// middle are named git-2.47 and git-2.53.
func GitTool(t T, version string) string {
	t.Helper()
	switch version {
	case GitVersions[0]:
		return OldTool(t, "git")
	case GitVersions[len(GitVersions)-1]:
		return Tool(t, "git")
	}
	return mustFind(t, pinned(t, "git-"+version, "git"), "git-"+version)
}

// Bin returns a folder with credd, the three helpers and the
// terraform-credentials-vault link. They are built once for each process,
// unless LAB_BIN names such a folder, as it does under `make test`.
func Bin(t T) string {
	t.Helper()
	return binaries.get(t, func(t T) string {
		if built := os.Getenv("LAB_BIN"); built != "" {
			return built
		}
		dir := Dir(t)
		build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, "./cmd/...")
		build.Dir = Checkout(t)
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+Dir(t))
		run(t, build, 5*Patience).Must(t)
		check(t, os.Symlink("tofu-credentials-vault", filepath.Join(dir, "terraform-credentials-vault")))
		return dir
	})
}

// clients returns a folder of links to the installed clients, so that a user's
// PATH gets them without whatever else lies beside them.
func clients(t T) string {
	t.Helper()
	return clientBin.get(t, func(t T) string {
		dir := Dir(t)
		for _, name := range []string{
			"git", "crane", "docker", "skopeo", "tofu", "terraform", "vault", "kubectl",
			"ssh", "ssh-add", "ssh-keygen", "zsh", "fish", "git-lfs", "helm", "curl",
		} {
			// The demo installs only a few. A missing one fails whoever runs it.
			if path, ok := find(pinned(t, "main", name), name); ok {
				link(t, path, dir)
			}
		}
		return dir
	})
}

func pinned(t T, folder, name string) string {
	t.Helper()
	return filepath.Join(Checkout(t), ".tools", folder, "bin", name)
}

func find(candidates ...string) (string, bool) {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	return "", false
}

func mustFind(t T, pinned, name string) string {
	t.Helper()
	path, ok := find(pinned, name)
	if !ok {
		Fatalf(t, "%s is not installed: run `make tools`", name)
	}
	return path
}
