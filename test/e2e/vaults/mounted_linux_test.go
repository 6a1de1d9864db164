//go:build e2e && root

package vaults

import (
	"path/filepath"
	"strings"
	"testing"

	"credd/test/e2e/pods/container"
	"credd/test/lab"
)

// As in a dev container that runs as root, and has the folder at the same path.
func TestAMountOfTheSocketsFolderGivesOnlyCredentialsAndReports(t *testing.T) {
	r := newRig(t)
	root, folder := lab.Dir(t), filepath.Dir(r.Socket())
	lab.WriteFile(t, root+"/tmp/.keep", "")
	box := container.Container{
		Root:   root,
		Mounts: []container.Mount{{Source: lab.Bin(t), Path: "/bin"}, {Source: folder, Path: folder, ReadOnly: true}},
		Env:    []string{"PATH=/bin", "HOME=/tmp", "CREDD_SOCKET=" + r.Socket(), "VAULT_ADDR=" + r.Proxy.Addr},
	}
	r.mustGiveOnlyCredentialsAndReports(t, func(stdin string, args ...string) lab.Result {
		cmd := box.Command(append([]string{"credd"}, args...)...)
		cmd.Stdin = strings.NewReader(stdin)
		return lab.Run(t, cmd)
	})

	lab.Run(t, box.Command("credd", "setup")).Must(t)
	lab.MustContain(t, lab.ReadFile(t, root+"/tmp/.docker/config.json"), "r.test")
}
