package docker

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/tool/checklist"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

var (
	// These read credHelpers but not credsStore, and have login files of their own.
	containersClients = []string{"skopeo", "podman", "buildah"}
	dockerClients     = append([]string{"docker", "crane", "helm", "oras", "nerdctl", "buildctl",
		"executor"}, containersClients...)
)

// Check finds what keeps docker from calling credd.
func (Tool) Check(e *checklist.Exam) {
	path := ConfigFile(e.Home)
	if !e.Needs.WantsDocker() || !wiring.Installed(dockerClients...) && !userfile.Exists(path) {
		return
	}
	c, _, err := ReadConfig(path)
	if err != nil {
		e.AddError("docker", err)
		return
	}
	checkConfig(e, c, path)
	e.CheckOnPath("docker", wiring.DockerHelper)
	checkVariable(e)
	checkContainers(e)
	checkHelm(e)
	if HasWildcard(e.Needs) && os.Getenv("DOCKER_BUILDKIT") == "0" {
		e.Add("docker", checklist.Warn, "unset DOCKER_BUILDKIT",
			"wildcard rules do not reach docker's legacy builder, "+
				"which asks only for the hosts that a helper lists")
	}
	e.CheckCopies("docker", Logins())
	e.Pass("docker", "%s names credd for each of its rules", path)
}

func checkConfig(e *checklist.Exam, c *Config, path string) {
	wire := e.WireWith("DOCKER_CONFIG=" + filepath.Join(e.Sidecar, "docker"))
	// --force takes every host and the credsStore at once.
	force, forceIsSafe := wire, e.Sidecar != "" || !forceHidesALogin(e, c)
	if e.Sidecar == "" {
		force += " --force"
	}
	rival := func(host, detail string, inFile bool) {
		fix := force
		if !forceIsSafe {
			fix = fmt.Sprintf(`give %s to %q in the "credHelpers" of that file, and keep its other logins`,
				host, wiring.HelperName)
		}
		e.AddRival("docker",
			checklist.Rival{Client: credential.Docker, URL: host, Detail: detail, Remove: fix, InFile: inFile})
	}
	for _, claim := range c.claims(e.Needs) {
		switch helper := cmp.Or(claim.helper, c.Store); {
		case helper == wiring.HelperName && claim.host != "" && claim.login != "":
			checkUnusedLogin(e, c, path, claim.login)
		case helper == wiring.HelperName:
		case claim.host == "":
			storeFix := force
			switch {
			case c.Store == "" && len(c.Logins) == 0:
				storeFix = wire
			case !servesAll(e, c.Logins):
				// Otherwise the logins in the file would stop working.
				storeFix = checklist.RunImport + " && " + force
			case !forceIsSafe:
				storeFix = "put the logins of its other helpers in Vault first; then: " + force
			}
			e.Add("docker", checklist.Fail, storeFix,
				"wildcards, paths and remembered logins need credd as the credsStore in %s; "+
					"credHelpers takes only exact hosts", path)
		case claim.helper != "":
			rival(claim.host,
				fmt.Sprintf("%s gives %s to docker-credential-%s", path, claim.host, helper), false)
		case claim.login != "":
			rival(claim.host,
				fmt.Sprintf("%s has its own login for %s, which is used in place of credd", path,
					claim.login), true)
		default:
			e.Add("docker", checklist.Fail, wire, "%s does not name credd for %s", path, claim.host)
		}
	}
}

// forceHidesALogin reports whether `credd setup --force` would make docker pass
// over a login that credd cannot serve, in the file or with another helper.
func forceHidesALogin(e *checklist.Exam, c *Config) bool {
	return slices.ContainsFunc(c.claims(e.Needs), func(claim claim) bool {
		switch {
		case cmp.Or(claim.helper, c.Store) == wiring.HelperName:
			return false
		case claim.host != "":
			return (claim.helper != "" || claim.login != "") && !e.Serves(credential.Docker, claim.host)
		}
		return !servesAll(e, c.Logins) // another credsStore keeps those that it holds
	})
}

// checkUnusedLogin leaves a copy of Vault's own password to CheckCopies.
func checkUnusedLogin(e *checklist.Exam, c *Config, path, server string) {
	i := slices.IndexFunc(c.Logins, func(l dockerconfig.Login) bool { return l.Server == server })
	password := c.Logins[i].Credential.Password
	if e.Serves(credential.Docker, server) && !e.Holds(credential.Docker, server, password) {
		e.Add("docker", checklist.Warn, `delete that entry of "auths"`,
			"%s still holds a password for %s, which is no longer used", path, server)
	}
}

// servesAll reports whether credd can take the place of each password in a file.
func servesAll(e *checklist.Exam, logins []dockerconfig.Login) bool {
	return !slices.ContainsFunc(logins, func(l dockerconfig.Login) bool {
		return isInline(l) && !e.Serves(credential.Docker, l.Server)
	})
}

func checkVariable(e *checklist.Exam) {
	logins, _ := dockerconfig.Logins([]byte(os.Getenv(authVariable))) // docker ignores a broken one
	for _, l := range logins {
		if !isInline(l) || !checklist.Covers(e.Needs.Docker, l.Server) {
			continue
		}
		fix := "unset " + authVariable
		if !servesAll(e, logins) {
			fix = fmt.Sprintf("take %s out of %s, and keep its other logins", l.Server, authVariable)
		}
		e.AddRival("docker", checklist.Rival{
			Client: credential.Docker, URL: l.Server, Remove: fix,
			Detail: fmt.Sprintf("%s has a login for %s, which docker takes before credd's",
				authVariable, l.Server),
		})
	}
}
