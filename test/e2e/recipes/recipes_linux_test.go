//go:build e2e

package recipes

import (
	"bytes"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestPipInstallsAPrivatePackage(t *testing.T) {
	r := newRig(t)
	wheel := zipped(t, lab.Files{
		"lib.py":                     "private = True\n",
		"lib-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: lib\nVersion: 1.0\n",
		"lib-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"lib-1.0.dist-info/RECORD":   "",
	})
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name, value := range map[string]string{"name": "lib", "version": "1.0", "sha256_digest": fmt.Sprintf("%x", sha256.Sum256(wheel))} {
		lab.Must(t, form.WriteField(name, value))
	}
	content, err := form.CreateFormFile("content", "lib-1.0-py3-none-any.whl")
	lab.Must(t, err)
	_, err = content.Write(wheel)
	lab.Must(t, err)
	lab.Must(t, form.Close())
	r.account.Send(t, http.MethodPost, r.packages("pypi"), form.FormDataContentType(), body.Bytes())

	// pip takes the last of a machine's entries.
	r.WriteFile(t, ".netrc", "machine 127.0.0.1 login stale password stale\n")
	user := r.PackageClient(t, "pip").Env("PIP_TARGET=" + r.Path("site"))
	user.MustFail(t, "pip", "install", "--index-url", r.gitea.URL+r.packages("pypi/simple"), "lib")
	mustRun(t, user, r.recipe(t, "sh", "pip install"))
	lab.MustContain(t, lab.ReadFile(t, r.Path("site/lib.py")), "private")
	r.MustNotLeak(t, r.token)
}

func TestNpmPublishesAndInstalls(t *testing.T) {
	r := newRig(t)
	r.WriteFile(t, ".npmrc", r.recipe(t, "ini", "_authToken"))
	user, install := r.PackageClient(t, "npm"), r.recipe(t, "sh", "npm install")
	library := user.Project(t, lab.Files{"package.json": `{"name": "@team/lib", "version": "1.0.0"}`, "index.js": "// private\n"})
	mustRun(t, library, strings.Replace(install, "npm install", "npm publish", 1))

	app := user.Project(t, lab.Files{"package.json": `{"dependencies": {"@team/lib": "1.0.0"}}`})
	mustRun(t, app, install+"grep private node_modules/@team/lib/index.js")
	r.MustNotLeak(t, r.token)
}

func TestCargoPublishesAndFetches(t *testing.T) {
	r := newRig(t)
	r.Serve(t)
	config := r.recipe(t, "toml", "credential-provider")
	r.WriteFile(t, ".cargo/config.toml", config)
	user := r.PackageClient(t, "cargo")
	const manifest = "[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n"
	user.Project(t, lab.Files{"Cargo.toml": fmt.Sprintf(manifest, "private"), "src/lib.rs": ""}).
		MustRun(t, "cargo", "publish", "--registry", "private", "--no-verify")

	app := user.Project(t, lab.Files{
		"Cargo.toml": fmt.Sprintf(manifest, "app") + "[dependencies]\nprivate = { version = \"1\", registry = \"private\" }\n",
		"src/lib.rs": "",
	})
	r.WriteFile(t, ".cargo/config.toml", strings.Replace(config, "Bearer ", "", 1))
	lab.MustContain(t, app.MustFail(t, "cargo", "fetch").Stderr, "401")
	r.WriteFile(t, ".cargo/config.toml", config)
	lab.MustContain(t, app.MustRun(t, "cargo", "fetch").Stderr, "Downloaded private v1.0.0")
	r.MustNotLeak(t, r.token)
}

func TestHelmPullsFromAClassicRepository(t *testing.T) {
	r := newRig(t)
	r.Serve(t)
	dir := lab.Files{"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n"}.Write(t, lab.Dir(t))
	r.MustRun(t, "helm", "package", dir, "--destination", dir)
	r.account.Send(t, http.MethodPost, r.packages("helm/api/charts"), "application/gzip", []byte(lab.ReadFile(t, dir+"/app-1.0.0.tgz")))

	traced := mustRun(t, r.User, "set -x\n"+r.recipe(t, "sh", "helm repo add"))
	lab.MustContain(t, r.MustRun(t, "helm", "show", "chart", "app-1.0.0.tgz").Stdout, "name: app")
	_, rest, _ := strings.Cut(traced.Stderr, "HELM_REPOSITORY_CONFIG=/dev/shm/")
	folder, _, _ := strings.Cut(rest, "/")
	if _, err := os.Stat("/dev/shm/" + folder); err == nil {
		t.Errorf("the recipe left /dev/shm/%s", folder)
	}
	r.MustNotLeak(t, r.token) // in the trace, and so in any command's arguments
}

// A script stands in for each of these programs, and prints the variables that it reads.
func TestMavenGhAndGlabGetTheirVariables(t *testing.T) {
	r := newRig(t)
	var settings struct {
		Username string `xml:"servers>server>username"`
		Password string `xml:"servers>server>password"`
	}
	lab.Must(t, xml.Unmarshal([]byte(r.recipe(t, "xml", "<server>")), &settings))
	for program, c := range map[string]struct{ reads, want string }{
		"mvn":  {strings.ReplaceAll(settings.Username+" "+settings.Password, "env.", ""), r.account.Name + " " + r.token},
		"gh":   {"$GH_ENTERPRISE_TOKEN", r.token},
		"glab": {"$GITLAB_TOKEN", r.token},
	} {
		script := lab.TempFile(t, program, "#!/bin/sh\necho "+c.reads)
		lab.Must(t, os.Chmod(script, 0o755))
		if mustRun(t, r.OnPath(filepath.Dir(script)), r.recipe(t, "sh", "-- "+program+" ")).Line() != c.want {
			t.Errorf("%s got another value", program)
		}
	}
}
