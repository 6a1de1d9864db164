//go:build e2e

package laptop

import (
	"crypto/tls"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"credd/test/lab"
)

var homes = flag.Uint64("homes", 8, "how many homes the differential test generates")

const (
	hub      = "index.docker.io"
	hubIndex = "https://index.docker.io/v1/"
)

// For a host with no rule, each real client sends the login that it sent without
// credd, or credd has named the entry. Afterwards --undo leaves no trace.
func TestHomesKeepTheirOtherLogins(t *testing.T) {
	t.Parallel()
	var seen coverage
	t.Cleanup(func() { seen.check(t) })
	for seed := range *homes {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			l, w := newLaptop(t), &witness{}
			h := newHome(t, l.User, seed, []string{w.listen(t, l.forge), w.listen(t, l.forge)})
			flags := []string{"--rule", l.rule}
			switch {
			case seed/4%2 == 1:
				flags = append(flags, "--rule", "*.example.test="+l.KV+"/forge")
			case h.oneIn(3):
				flags = append(flags, "--remember", "1h")
			}
			before, _ := w.ask(t, h)
			seen.add(before)
			t.Log("without credd, the clients send ", before)
			files := snapshot(t, h.Home)

			underRun, notes := w.ask(t, h, slices.Concat([]string{"credd", "run"}, flags, []string{"--"})...)
			h.compare("under run", before, underRun, notes)
			h.MustRun(t, "credd", "setup", "--undo")
			mustBeUnchanged(t, files, h.Home, "run and undo")

			notes = h.MustRun(t, "credd", append([]string{"setup"}, flags...)...).Stderr
			afterSetup, _ := w.ask(t, h)
			h.compare("after setup", before, afterSetup, notes)
			h.MustRun(t, "credd", "setup", "--undo")
			mustBeUnchanged(t, files, h.Home, "setup and undo")
		})
	}
}

// A wildcard rule makes credd tofu's default for OCI registries, which would come
// before docker's credsStore.
func TestTofuKeepsTheKeyringUnderAWildcardRule(t *testing.T) {
	t.Parallel()
	l, w := newLaptop(t), &witness{}
	inRing, inBoth := w.listen(t, l.forge), w.listen(t, l.forge)
	h := &home{User: l.OnPath(l.Path("bin")), t: t, hosts: []string{inRing, inBoth}}
	h.script("bin/docker-credential-ring", `echo '{"Username": "me", "Secret": "ring"}'`)
	h.WriteFile(t, ".docker/config.json", fmt.Sprintf(`{"credsStore": "ring", "auths": {%q: {}, %q: {}}}`, inRing, inBoth))
	h.WriteFile(t, ".config/containers/auth.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, inBoth, lab.BasicAuth("me", "podman")))
	check := func(when string, prefix ...string) {
		sent, _ := w.ask(t, h, prefix...)
		if sent[question{inRing, "team/oci"}] != "ring" || sent[question{inBoth, "team/oci"}] != "podman" {
			t.Errorf("%s, the clients send %v", when, sent)
		}
	}
	wildcard := "*.example.test=" + l.KV + "/forge"
	check("without credd")
	check("under run", "credd", "run", "--rule", wildcard, "--")
	h.MustRun(t, "credd", "setup", "--rule", wildcard)
	check("after setup")
}

// coverage shows that the comparison can see each client's logins.
type coverage struct {
	mu           sync.Mutex
	homes        uint64
	repositories []string
}

func (c *coverage) add(sent map[question]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.homes++
	for q := range sent {
		c.repositories = append(c.repositories, q.repository)
	}
}

func (c *coverage) check(t *testing.T) {
	for _, client := range []string{"git", "docker", "crane", "skopeo", "oci", "module"} {
		if c.homes == *homes && !slices.Contains(c.repositories, "team/"+client) { // -run may pick one home
			t.Errorf("in no home did the %s probe send a login", client)
		}
	}
}

// A question is one client's request for one repository.
type question struct{ host, repository string }

func (h *home) compare(when string, before, after map[question]string, notes string) {
	h.t.Helper()
	isNamed := func(password string) bool {
		e := h.entries[password]
		return e.file != "" && (strings.Contains(notes, "for "+e.key+" in "+e.file) ||
			strings.Contains(notes, "no longer reads the logins in "+e.file))
	}
	questions := maps.Clone(before)
	maps.Copy(questions, after)
	for q := range questions {
		was, is := before[q], after[q]
		// Under run, credHelpers leads every client of docker's config to a host's
		// login. So one that had none there may gain what the others were using.
		gained := when == "under run" && was == "" && h.entries[is].host == q.host && h.entries[is].file != ""
		if was != is && !gained && !isNamed(was) && !isNamed(is) {
			h.t.Errorf("%s, %v gets %q in place of %q %v; credd said:\n%s", when, q, is, was, h.entries[was], notes)
		}
	}
}

// A witness notes the password that each client sends to its hosts. It stands in
// for a registry's token service, so that identity tokens show too. It accepts any
// login and holds nothing, so that no client stores or erases one.
type witness struct {
	mu   sync.Mutex
	sent map[question]string
}

var probeRepository = regexp.MustCompile(`(team|other)/(git|docker|crane|skopeo|helm|oci|module)\b`)

func (w *witness) listen(t *testing.T, forge *lab.Forge) (host string) {
	server := httptest.NewUnstartedServer(w)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{forge.CA.Issue(t, "witness").TLS}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (w *witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	const issued = "issued-by-the-witness"
	password, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		_, password, _ = r.BasicAuth()
	}
	password += r.FormValue("refresh_token") + r.PostFormValue("password")
	repository := probeRepository.FindString(r.URL.Path + r.FormValue("scope"))
	if repository != "" && password != "" && password != issued {
		w.mu.Lock()
		w.sent[question{r.Host, repository}] = password
		w.mu.Unlock()
	}
	out.Header().Set("Content-Type", "application/json")
	switch {
	case r.URL.Path == "/token":
		fmt.Fprintf(out, `{"token": %q, "access_token": %[1]q}`, issued)
	case r.URL.Path == "/.well-known/terraform.json":
		fmt.Fprint(out, `{"modules.v1": "/modules/"}`)
	case password != "" && r.URL.Path == "/v2/": // a client tries its login here first
	case password != "":
		out.WriteHeader(http.StatusNotFound)
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		out.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="witness"`)
		out.WriteHeader(http.StatusUnauthorized)
	default:
		out.Header().Set("WWW-Authenticate", `Basic realm="witness"`)
		out.WriteHeader(http.StatusUnauthorized)
	}
}

func (w *witness) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent = map[question]string{}
}

var hubSecret = regexp.MustCompile(`"Secret":"([^"]+)"`)

// ask runs every client against each host, under a prefix such as `credd run --`.
func (w *witness) ask(t *testing.T, h *home, prefix ...string) (sent map[question]string, notes string) {
	t.Helper()
	const script = `exec 2>/dev/null
		for host; do
			git ls-remote https://$host/team/git
			docker manifest inspect $host/team/docker
			for owner in team other; do
				crane manifest $host/$owner/crane
				skopeo inspect --raw docker://$host/$owner/skopeo
			done
		done
		tofu get
		crane auth get ` + hub + ` # this reads the files, and contacts nobody
		true`
	var sources []string
	for _, host := range h.hosts {
		sources = append(sources, host+"/team/module/aws", "oci://"+host+"/team/oci")
	}
	w.forget()
	work := h.In(lab.RootModule(sources...).Write(t, lab.Dir(t)))
	result := run(t, work, prefix, append([]string{"sh", "-c", script, "sh"}, h.hosts...)...)

	w.mu.Lock()
	defer w.mu.Unlock()
	secret := hubSecret.FindStringSubmatch(result.Stdout)
	if secret != nil {
		w.sent[question{hub, "crane"}] = secret[1]
	}
	return w.sent, result.Stderr
}
