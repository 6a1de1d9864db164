//go:build e2e

package check

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"credd/internal/check"
	"credd/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A laptop is a user who has run `vault login`.
type laptop struct{ *lab.Rig }

func newLaptop(t *testing.T) laptop {
	t.Helper()
	l := laptop{lab.NewRig(t)}
	l.VaultLogin(t)
	return l
}

// rule stores a password in Vault, and returns the PATTERN=PATH that serves it.
func (l laptop) rule(t *testing.T, pattern, password string) string {
	t.Helper()
	path := l.KV + "/" + lab.Unique("login")
	l.Vault.Put(t, path, lab.Data{"username": "ci", "password": password})
	return pattern + "=" + path
}

func pathOf(rule string) string { return rule[strings.LastIndexByte(rule, '=')+1:] }

func (l laptop) setup(t *testing.T, rules ...string) {
	t.Helper()
	args := []string{"setup"}
	for _, rule := range rules {
		args = append(args, "--rule", rule)
	}
	l.MustRun(t, "credd", args...)
}

// setupWith wires the home for a config of these blocks.
func (l laptop) setupWith(t *testing.T, blocks ...string) {
	t.Helper()
	l.WriteConfig(t, append([]string{l.Proxy.HCL()}, blocks...)...)
	l.MustRun(t, "credd", "setup")
}

// run returns the sources of `credd check --json`, having checked what holds for
// every report.
func run(t *testing.T, u lab.User, args ...string) []check.Result {
	t.Helper()
	got := u.Run(t, "credd", append([]string{"check", "--json"}, args...)...)
	if got.Stdout == "" || lab.Redact(got.Stdout+got.Stderr) != got.Stdout+got.Stderr {
		lab.Fatalf(t, "want a report without a secret: %v", got)
	}
	report, fails := lab.Decode[check.Report](t, got.Stdout), false
	for _, r := range report.Sources {
		fails = fails || r.Status.Fails()
		if r.Detail == "" || r.Status.Fails() && r.Fix == "" {
			t.Errorf("want a detail, and a fix for a fault: %+v", r)
		}
	}
	if report.OK == fails || fails != (got.Code == 1) {
		t.Fatalf("ok, the statuses and the exit code disagree: %v", got)
	}
	return report.Sources
}

// want fails t unless a result has this status, and these words in its detail or fix.
func want(t *testing.T, r check.Result, status check.Status, words ...string) {
	t.Helper()
	if r.Status != status {
		t.Errorf("want %s: %+v", status, r)
	}
	for _, word := range words {
		if !strings.Contains(r.Detail+"\n"+r.Fix, word) {
			t.Errorf("want %q in %+v", word, r)
		}
	}
}

// wantAll is want for each of so many results.
func wantAll(t *testing.T, results []check.Result, count int, status check.Status, words ...string) {
	t.Helper()
	if len(results) != count {
		t.Fatalf("want %d sources: %+v", count, results)
	}
	for _, r := range results {
		want(t, r, status, words...)
	}
}

// setInGit follows a fix that says to set a key of git's config.
func setInGit(t *testing.T, u lab.User, fix string) {
	t.Helper()
	var key, value string
	_, err := fmt.Sscanf(fix, "in git's config, set %s to %s", &key, &value)
	lab.Must(t, err)
	u.MustRun(t, "git", "config", "--global", key, value)
}

// A project is one name on a forge, as each kind of source.
type project struct{ repo, module, image, oci string }

func (p project) all() []string { return []string{p.repo, p.module, p.image, p.oci} }

func projectAt(host, name string) project {
	return project{
		repo: "https://" + host + "/" + name + ".git", module: host + "/" + name + "/aws",
		image: host + "/" + name + ":latest", oci: "oci://" + host + "/" + name + "?tag=module",
	}
}

// addProject publishes a name such as "team/app" in each of a forge's services.
func addProject(t *testing.T, forge *lab.Forge, name string) project {
	t.Helper()
	forge.AddRepo(t, name, nestedModules())
	forge.AddModule(t, name+"/aws")
	forge.AddImage(t, name)

	upload := func(method, path string, body []byte) {
		request := httptest.NewRequest(method, "/v2/"+name+path, bytes.NewReader(body))
		request.SetBasicAuth("ci", forge.Password())
		request.Header.Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		response := httptest.NewRecorder()
		forge.ServeHTTP(response, request)
		if response.Code != http.StatusCreated {
			t.Fatalf("the registry answered %s with %d", path, response.Code)
		}
	}
	blob := func(mediaType string, body []byte) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(body))
		upload(http.MethodPost, "/blobs/uploads/?digest="+digest, body)
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digest, len(body))
	}
	upload(http.MethodPut, "/manifests/module", fmt.Appendf(nil, `{"schemaVersion": 2,
		"mediaType": "application/vnd.oci.image.manifest.v1+json", "artifactType": "application/vnd.opentofu.modulepkg",
		"config": %s, "layers": [%s]}`, blob("application/vnd.oci.empty.v1+json", []byte("{}")), blob("archive/zip", moduleZip(t))))
	forge.Reset()
	return projectAt(forge.Host, name)
}

func nestedModules() lab.Files {
	text := lab.Module()["main.tf"]
	return lab.Files{"main.tf": text, "sub/main.tf": text, "sub/sub/main.tf": text}
}

func moduleZip(t *testing.T) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipper := zip.NewWriter(&archive)
	lab.Must(t, zipper.AddFS(os.DirFS(nestedModules().Write(t, lab.Dir(t)))))
	lab.Must(t, zipper.Close())
	return archive.Bytes()
}

// serve runs a handler on loopback with a certificate from ca, and returns its host.
func serve(t *testing.T, ca *lab.CA, handler http.Handler) string {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "host.test").TLS}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func reply(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	}
}

func submodules(urls ...string) string {
	var text strings.Builder
	for i, url := range urls {
		fmt.Fprintf(&text, "[submodule \"s%d\"]\n\tpath = s%[1]d\n\turl = %s\n", i, url)
	}
	return text.String()
}
