package check

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"credd/internal/check/source"
	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/tool/docker"
	"credd/internal/tool/tofu"
)

const manifestTypes = "application/vnd.oci.image.index.v1+json, " +
	"application/vnd.oci.image.manifest.v1+json, " +
	"application/vnd.docker.distribution.manifest.list.v2+json, " +
	"application/vnd.docker.distribution.manifest.v2+json"

const moduleArtifact = "application/vnd.opentofu.modulepkg"

// askOCI asks for the manifest of an image, or of a module in an OCI registry.
func (c *checker) askOCI(ctx context.Context, address source.Address) verdict {
	r := request{kind: address.Kind, program: "docker", client: credential.Docker, url: address.URL}
	r.reader = c.program(c.machine().Docker.Builder())
	if address.Kind == source.OCIModule {
		r.program, r.reader = "tofu", c.program(tofu.OCI)
	}
	if r.reader.Err != nil {
		return errorVerdict(NotWired, r.reader.Err)
	}
	sources := c.sources(r.reader, r.url)
	if c.Offline {
		return c.offline(r.expecting(sources))
	}
	r, login := c.resolve(ctx, r, sources)
	if login.err != nil && address.Kind == source.Image {
		return c.helperFailed(r, login.err) // tofu asks its helper only when it is challenged
	}

	r.sent = login.Password.IsSet()
	t := c.trialOf(r, login.Password)
	ask := func() (verdict, int) { return c.askManifest(ctx, r, login, address, t) }
	if !r.sent {
		v, _ := ask()
		return v
	}
	v, _ := t.try(ctx, ask)
	return v
}

// askManifest is an [attempt].
func (c *checker) askManifest(
	ctx context.Context, r request, login helperAnswer, address source.Address, t *trial,
) (_ verdict, loginStatus int) {
	_, host, repository := credential.SplitURL(address.URL)
	registry, err := name.NewRegistry(host)
	if err != nil {
		return newVerdict(Invalid, "correct the source", "%s is not the name of a registry", host), 0
	}
	via := &registryTransport{inner: c.https}
	if address.Kind == source.Image {
		via.inner, via.plainLoopback = c.trusting(docker.CAFiles(c.where.Home, host)), true
	}
	auth := authenticator(login.Credential)
	if t.ignored.Load() {
		auth = authn.Anonymous
	}
	m, err := fetchManifest(ctx, via, auth, registry.Repo(repository), address)
	if err != nil {
		return c.unreachable(ctx, r, address.URL, err), 0
	}
	loginStatus = m.status
	if r.sent && via.gaveToken.Load() {
		// Harbor answers a wrong password with an anonymous token, unless no scope is asked for.
		t.confirm.Do(func() {
			_, err := transport.NewWithContext(ctx, registry, auth, via, nil)
			status, _ := statusIn(err)
			t.ignored.Store(status == http.StatusUnauthorized)
		})
		loginStatus = http.StatusOK
	}
	switch {
	case !t.ignored.Load():
	case m.status == http.StatusOK:
		r.sent = false
	case m.status == http.StatusUnauthorized, m.status == http.StatusForbidden:
		return c.denied(r), loginStatus
	}
	return c.judgeManifest(r, login, via, m), loginStatus
}

func (c *checker) judgeManifest(r request, login helperAnswer, via *registryTransport, m manifest) verdict {
	noun := "image"
	if r.kind == source.OCIModule {
		noun = "module"
	}
	if via.isGitLab.Load() {
		r.scope = "the scope read_registry"
	}
	served := m.status == http.StatusOK && (login.err == nil || !via.wantsBasic.Load())
	switch {
	case m.isPage:
		return webPage(r, m.movedTo)
	case r.kind == source.OCIModule && via.wantsBasic.Load() && !r.sent && login.err == nil:
		return c.denied(r) // tofu must log in to /v2/ first, even for a public module
	case served && r.kind == source.OCIModule && m.ArtifactType != moduleArtifact:
		return newVerdict(NotFound, "correct its name or tag, or push it with that type",
			"what %s has under that name is not of the artifact type %s", r.host(), moduleArtifact)
	case served:
		return c.fetched(r)
	case login.err != nil:
		return c.helperFailed(r, login.err)
	case m.status == http.StatusNotFound:
		return c.absent(r, noun+" or tag", "correct its name or tag")
	case m.status != http.StatusUnauthorized && m.status != http.StatusForbidden:
		return unexpectedStatus(r.host(), m.status)
	case m.status == http.StatusUnauthorized && r.sent && via.gaveToken.Load():
		// The login was good for a token, which then does not cover this repository.
		return c.absent(r, noun, "correct its name")
	}
	return c.denied(r.answered(m.status))
}

func authenticator(login credential.Credential) authn.Authenticator {
	switch {
	case !login.Password.IsSet():
		return authn.Anonymous
	case login.Username == dockerconfig.TokenUser:
		return authn.FromConfig(authn.AuthConfig{IdentityToken: login.Password.Reveal()})
	}
	return &authn.Basic{Username: login.Username, Password: login.Password.Reveal()}
}

// A manifest is what a registry or its token service answers about one.
type manifest struct {
	status       int
	isPage       bool
	movedTo      string
	ArtifactType string // read for a module alone
}

// fetchManifest asks for an image with HEAD, which Docker Hub does not count as a pull.
func fetchManifest(
	ctx context.Context, via http.RoundTripper, auth authn.Authenticator, repository name.Repository,
	address source.Address,
) (m manifest, err error) {
	scopes := []string{repository.Scope(transport.PullScope)}
	authorized, err := transport.NewWithContext(ctx, repository.Registry, auth, via, scopes)
	if err != nil {
		m.status, err = statusIn(err)
		return m, err
	}
	method := http.MethodHead
	if address.Kind == source.OCIModule {
		method = http.MethodGet
	}
	_, _, path := credential.SplitURL(address.URL)
	target := "https://" + repository.RegistryStr() + "/v2/" + path + "/manifests/" + url.PathEscape(address.Version)
	resp, err := send(ctx, authorized, method, target, http.Header{"Accept": {manifestTypes}})
	if err != nil {
		m.status, err = statusIn(err)
		return m, err
	}
	defer resp.Body.Close()
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxPage)).Decode(&m) // anything else has no type
	m.status, m.movedTo = resp.StatusCode, redirection(resp)
	m.isPage = m.status == http.StatusOK && isHTML(resp.Header.Get("Content-Type"))
	return m, nil
}

// statusIn returns the status that the library has failed on, or else its error.
func statusIn(err error) (int, error) {
	answered, hasStatus := errors.AsType[*transport.Error](err)
	// On loopback there are two errors: that of https, and that of http to the same port.
	if !hasStatus || answered.StatusCode == http.StatusBadRequest && errors.As(err, new(*url.Error)) {
		return 0, err
	}
	return answered.StatusCode, nil
}

var errPlainHTTP = errors.New("it is served over plain http")

// A registryTransport keeps logins off plain http, which the library would try
// for any private address. docker does that for loopback alone, and tofu never.
type registryTransport struct {
	inner         http.RoundTripper
	plainLoopback bool

	// What the registry has shown of itself.
	isGitLab, wantsBasic, gaveToken atomic.Bool
}

func (t *registryTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if req.URL.Scheme != "https" && (!t.plainLoopback || !isLoopback) {
		return nil, errPlainHTTP
	}
	if strings.HasSuffix(req.URL.Path, "/jwt/auth") {
		t.isGitLab.Store(true)
	}
	if strings.HasPrefix(req.Header.Get("Authorization"), "Bearer ") {
		t.gaveToken.Store(true)
	}
	resp, err := t.inner.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.ToLower(resp.Header.Get("WWW-Authenticate")), "basic") {
		t.wantsBasic.Store(true)
	}
	return resp, nil
}

// trusting returns a transport that trusts these CAs besides the system's.
func (c *checker) trusting(files []string) *http.Transport {
	if len(files) == 0 {
		return c.https
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, file := range files {
		text, _ := os.ReadFile(file) // one that cannot be read shows as an unknown CA
		roots.AppendCertsFromPEM(text)
	}
	own := newTransport()
	own.TLSClientConfig, own.DisableKeepAlives = &tls.Config{RootCAs: roots}, true
	return own
}
