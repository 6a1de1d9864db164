//go:build e2e

package check

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"credd/internal/check"
	"credd/test/lab"
)

func TestAProviderInAFolderNeedsNoRegistry(t *testing.T) {
	t.Parallel()
	const provider = "registry.example.test/team/cloud"
	internet := lab.NewInternet(t) // which fails the test if the registry is asked for
	for name, c := range map[string]struct{ folder, env string }{
		"the root module's": {folder: "app/prod/terraform.d/plugins"},
		"the user's":        {folder: ".terraform.d/plugins"},
		"the user's data":   {folder: ".local/share/terraform/plugins"},
		"XDG_DATA_HOME":     {"data/terraform/plugins", "XDG_DATA_HOME=~/data"},
		"XDG_DATA_DIRS":     {"shared/terraform/plugins", "XDG_DATA_DIRS=/nowhere:~/shared"},
		"-plugin-dir":       {"bundle", "TF_CLI_ARGS_init=-plugin-dir=~/bundle"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := lab.NewUser(t).Env(internet.Env()...)
			if c.env != "" {
				u = u.Env(strings.Replace(c.env, "~", u.Home, 1))
			}
			release := fmt.Sprintf("%s/%s/1.0.0/%s_%s/", c.folder, provider, runtime.GOOS, runtime.GOARCH)
			lab.Files{
				release + "terraform-provider-cloud": "",
				"app/prod/main.tf":                   `module "a" { source = "../modules/a" }`,
				"app/modules/a/main.tf":              "terraform {\n required_providers {\n cloud = { source = \"" + provider + "\" }\n}\n}\n",
			}.Write(t, u.Home)
			wantAll(t, run(t, u.In("app")), 1, check.Skipped, "takes it from")
			u.In("app/prod").MustRun(t, "tofu", "init")
		})
	}
}

// skopeo stands in for podman, whose library and files it shares.
func TestAnImageThatRegistriesConfSendsElsewhere(t *testing.T) {
	t.Parallel()
	proxy, upstream, bin := lab.NewForge(t), lab.FreeAddr(t), lab.Dir(t)
	proxy.AddImage(t, "cache/app")
	lab.Must(t, os.Symlink(lab.Tool(t, "skopeo"), bin+"/podman"))
	const conf = ".config/containers/registries.conf"
	entry := func(prefix, rest string) string { return fmt.Sprintf("[[registry]]\nprefix = %q\n%s\n", prefix, rest) }
	location := fmt.Sprintf("location = %q", proxy.Host+"/cache")
	for name, c := range map[string]struct {
		main, dropIn string
		namedFile    string // or none, if the upstream host is to be asked
	}{
		"a location": {main: entry(upstream+"/team", location), namedFile: conf},
		"a mirror": {
			dropIn:    fmt.Sprintf("[[registry]]\nlocation = %q\n[[registry.mirror]]\n%s\n", upstream+"/team", location),
			namedFile: "proxy.conf",
		},
		"another prefix":  {main: entry(upstream+"/tea", location)},
		"a longer prefix": {main: entry(upstream+"/team", location) + entry(upstream+"/team/app", `location = "`+upstream+`/team/app"`)},
		"a later file":    {main: entry(upstream+"/team", location), dropIn: entry(upstream+"/team", `location = "`+upstream+`/team"`)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, image := lab.NewUser(t).Env("PATH="+bin+":"+lab.Bin(t)), upstream+"/team/app:latest"
			lab.Files{
				conf: c.main, conf + ".d/proxy.conf": c.dropIn, ".docker/config.json": dockerLogin(proxy.Host, proxy.Password()),
			}.Write(t, u.Home)
			pull := u.Run(t, "podman", "inspect", "--raw", "docker://"+image)
			if (pull.Code == 0) != (c.namedFile != "") {
				t.Errorf("skopeo disagrees: %v", pull)
			}
			if c.namedFile == "" {
				wantAll(t, run(t, u, image), 1, check.Unreachable, upstream)
			} else {
				wantAll(t, run(t, u, image), 1, check.Skipped, c.namedFile)
			}
		})
	}
}

func TestOtherSettingsThatDecideWhereAnImageIsFrom(t *testing.T) {
	t.Parallel()
	bin := lab.Dir(t)
	lab.Must(t, os.Symlink(lab.Tool(t, "skopeo"), bin+"/podman"))
	withDocker := lab.NewUser(t).Env(lab.NewInternet(t).Env()...).Project(t, lab.Files{"Dockerfile": "FROM alpine\n"})
	withDocker.WriteFile(t, ".docker/daemon.json", `{"registry-mirrors": ["https://mirror.example.test"]}`)
	withDocker.WriteFile(t, ".config/containers/registries.conf", `unqualified-search-registries = ["registry.example.test"]`)
	wantAll(t, run(t, withDocker), 1, check.Skipped, "daemon.json")
	wantAll(t, run(t, withDocker.Env("PATH="+bin+":"+lab.Bin(t))), 1, check.Skipped, "names no host", "registries.conf")
}

func TestFindingNoSourceSaysWhatWasLookedFor(t *testing.T) {
	t.Parallel()
	empty := lab.NewUser(t).Project(t, lab.Files{"README.md": ""})
	for _, args := range [][]string{{"check"}, {"check", "--json"}} {
		lab.MustContain(t, empty.MustRun(t, "credd", args...).Stderr, "no source was found", "terragrunt.stack.hcl", "Dockerfile")
	}
}
