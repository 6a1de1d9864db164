package wiring

import (
	"debug/buildinfo"
	"os/exec"
	"path"
	"slices"

	"credd/internal/gitconfig"
	"credd/internal/helper/docker"
)

// The names by which the clients know the helpers.
const (
	HelperName     = docker.Name
	GitHelper      = gitconfig.CreddHelper
	DockerHelper   = "docker-credential-vault"
	TofuHelper     = "tofu-credentials-vault"
	TofuHelperLink = "terraform-credentials-vault" // the only name that tofu looks for
)

// Programs lists what is installed together in one folder.
var Programs = []string{"credd", GitHelper, DockerHelper, TofuHelper}

// IsHelper reports whether a file is credd's program of this name, from any
// release. It does not run the file.
func IsHelper(file, name string) bool {
	info, err := buildinfo.ReadFile(file)
	return err == nil && path.Base(info.Main.Path) == "credd" &&
		info.Path == info.Main.Path+"/cmd/"+name
}

// Installed reports whether any of these programs is on PATH.
func Installed(programs ...string) bool {
	return slices.ContainsFunc(programs, func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	})
}
