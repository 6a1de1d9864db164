//go:build e2e

package cloud

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"credd/test/lab"
)

const otherTools = "docs/other-tools.md"

// Where this package's shell examples are on that page. Package recipes runs the others.
const (
	goFromGit    = 1
	goFromProxy  = 2
	helmPull     = 3
	httpBackend  = 5
	terragrunt   = 6
	curl         = 12
	toolExamples = 13
)

// A workstation is a world in which `credd setup` has been run for one secret,
// which every host of example.com accepts.
type workstation struct {
	*world
	password string
}

func newWorkstation(t *testing.T) *workstation {
	t.Helper()
	w := &workstation{world: newWorld(t)}
	w.password = w.Put(t, "login")
	w.WriteConfig(t, lab.Rule("*.example.com", w.KV+"/login"))
	w.MustRun(t, "credd", "setup")
	w.Serve(t)
	return w
}

// host serves those who send the user ci and the password, and counts them.
func (w *workstation) host(t *testing.T, name string, handler http.HandlerFunc) (admitted *atomic.Int64) {
	t.Helper()
	admitted = new(atomic.Int64)
	password := w.password
	w.Internet.Handle(t, name, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		user, sent, _ := r.BasicAuth()
		if user != "ci" || sent != password {
			rw.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		admitted.Add(1)
		handler(rw, r)
	}))
	return admitted
}

func (w *workstation) forge(t *testing.T, name string) *lab.Forge {
	t.Helper()
	forge := lab.NewForge(t)
	forge.SetPassword(w.password)
	w.Internet.Handle(t, name, forge)
	return forge
}

func (w *workstation) runExample(t *testing.T, user lab.User, index int) lab.Result {
	t.Helper()
	result := user.MustRun(t, "bash", "-ec", w.here(lab.Examples(t, otherTools, "sh", toolExamples)[index]))
	w.MustNotLeak(t, w.password)
	return result
}

func TestGoModules(t *testing.T) {
	w := newWorkstation(t)
	w.forge(t, "gitlab.example.com").AddRepo(t, "team/lib", lab.Files{"go.mod": "module gitlab.example.com/team/lib.git\n"})
	w.host(t, "go.example.com", serveModule)
	user := w.OnPath(filepath.Dir(lab.Tool(t, "go"))).
		Env("GOTOOLCHAIN=local", "GOFLAGS=-modcacherw", "GIT_ALLOW_PROTOCOL=https")
	user.MustRun(t, "go", "telemetry", "off")

	w.runExample(t, user, goFromGit)
	w.runExample(t, user, goFromProxy)
	for _, module := range []string{"gitlab.example.com/team/lib.git", "example.com/lib"} {
		found, _ := filepath.Glob(w.Path("go/pkg/mod/" + module + "@*/go.mod"))
		if len(found) != 1 {
			t.Errorf("%s was not downloaded", module)
		}
	}
}

// serveModule is a module proxy that has example.com/lib.
func serveModule(w http.ResponseWriter, r *http.Request) {
	const goMod = "module example.com/lib\n"
	switch strings.TrimPrefix(r.URL.Path, "/example.com/lib/@v/v1.0.0") {
	case ".info":
		fmt.Fprint(w, `{"Version":"v1.0.0"}`)
	case ".mod":
		fmt.Fprint(w, goMod)
	case ".zip":
		archive := zip.NewWriter(w)
		defer archive.Close()
		file, _ := archive.Create("example.com/lib@v1.0.0/go.mod") // Go reports a bad archive.
		fmt.Fprint(file, goMod)
	default:
		http.NotFound(w, r)
	}
}

func TestHelmCharts(t *testing.T) {
	w := newWorkstation(t)
	w.forge(t, "registry.example.com")
	w.MustRun(t, "helm", "push", packageChart(t, w.User), "oci://registry.example.com/charts")
	w.runExample(t, w.User, helmPull)
	lab.MustContain(t, w.MustRun(t, "helm", "show", "chart", "app-1.0.0.tgz").Stdout, "name: app")
}

func TestHTTPBackend(t *testing.T) {
	w := newWorkstation(t)
	admitted := w.host(t, "state.example.com", http.NotFound)
	backend := "terraform {\nbackend \"http\" { address = \"https://state.example.com/app\" }\n}\n"
	w.runExample(t, w.Project(t, lab.Files{"main.tf": backend}), httpBackend)
	if admitted.Load() == 0 {
		t.Error("tofu did not ask for its state")
	}
}

// A script stands in for terragrunt, and prints what it was given.
func TestTerragruntGetsItsVariable(t *testing.T) {
	w := newWorkstation(t)
	user := withScript(t, w.User, "terragrunt", `echo "$TF_TOKEN_gitlab_example_com"`)
	if w.runExample(t, user, terragrunt).Line() != w.password {
		t.Error("terragrunt got another value")
	}
}

func withScript(t *testing.T, user lab.User, name, script string) lab.User {
	t.Helper()
	path := lab.TempFile(t, name, "#!/bin/sh\n"+script)
	lab.Must(t, os.Chmod(path, 0o755))
	return user.OnPath(filepath.Dir(path))
}

func TestCurlLogsInFromNetrc(t *testing.T) {
	w := newWorkstation(t)
	user := w.Env("CURL_CA_BUNDLE=" + w.Getenv("SSL_CERT_FILE"))
	for _, odd := range []string{"", " two  spaces ", `"quoted"`, `it's\a#b:c`, "\ttab é"} {
		w.password = lab.Hide(odd + lab.Canary() + odd)
		w.Vault.Put(t, w.KV+"/login", lab.Data{"username": "ci", "password": w.password})
		w.MustRun(t, "credd", "flush")
		w.host(t, "files.example.com", func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, odd+"file") })
		w.runExample(t, user, curl)
		if lab.ReadFile(t, w.Path("app.tgz")) != odd+"file" {
			t.Errorf("with %q in the password, curl saved another file", odd)
		}
	}
	user.MustRun(t, "sh", "-ec", "credd get --format netrc other.example.com files.example.com |"+
		"curl --fail --netrc-file /dev/stdin https://files.example.com/")
}

func TestNetrcRefusesWhatItCannotSay(t *testing.T) {
	w := newWorld(t)
	w.Put(t, "one")
	w.Put(t, "two")
	w.Vault.Put(t, w.KV+"/bell", lab.Data{"username": "ci", "password": "a\ab"})
	w.Serve(t, "--rule", "a.test="+w.KV+"/one", "--rule", "a.test:8443="+w.KV+"/two", "--rule", "b.test="+w.KV+"/bell")

	for second, reason := range map[string]string{
		"a.test:8443": "two logins", "b.test": "control character", "c.test": "no credential",
	} {
		refused := w.MustFail(t, "credd", "get", "--format=netrc", "a.test", second)
		lab.MustContain(t, refused.Stderr, reason)
		if refused.Stdout != "" {
			t.Errorf("part of the answer was printed beside %s", second)
		}
	}
	twice := w.MustRun(t, "credd", "get", "--format=netrc", "a.test/x", "https://A.test/y")
	if strings.Count(twice.Stdout, "machine a.test ") != 1 {
		t.Error("one host should have one line")
	}
}

func TestGetNamesTheHostsOfADocumentThatLacksOne(t *testing.T) {
	w := newWorld(t)
	password := lab.Canary()
	w.Vault.Put(t, w.KV+"/file", lab.Data{".git-credentials": "https://ci:" + password + "@known.example.com\n"})
	w.Serve(t, "--rule", "*.example.com="+w.KV+"/file")
	lab.MustContain(t, w.MustFail(t, "credd", "get", "other.example.com").Stderr, "entries only for known.example.com")
	refused := w.MustFail(t, "credd", "run", "--rule", "*.example.com="+w.KV+"/file", "--env=A=other.example.com", "true")
	lab.MustContain(t, refused.Stderr, "entries only for known.example.com")
	w.MustNotLeak(t, password)
}
