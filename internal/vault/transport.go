package vault

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/userfile"
)

// A transport reads the TLS files for every call, so that a new CA or client
// certificate needs neither a restart nor a watcher.
type transport struct {
	files  TLS
	proxy  proxyChoice
	socket string // of a unix:// address

	mu   sync.Mutex
	pems pems // what http was built from
	http *http.Transport
}

type pems struct {
	roots, cert []byte
	key         credential.Secret
}

func newTransport(s Settings) http.RoundTripper {
	t := &transport{files: s.TLS, proxy: chooseProxy(s.Proxy)}
	if path, local := strings.CutPrefix(s.Address, "unix://"); local {
		t.socket = path
	}
	return t
}

type proxyChoice = func(*http.Request) (*url.URL, error)

// chooseProxy puts Vault's own proxy before HTTPS_PROXY and NO_PROXY, as the vault command does.
func chooseProxy(own credential.Secret) proxyChoice {
	if own.Len() == 0 {
		return http.ProxyFromEnvironment
	}
	return func(*http.Request) (*url.URL, error) { return url.Parse(own.Reveal()) }
}

// checkTunnel keeps a proxy's refusal from being taken for a reply of Vault's.
func checkTunnel(_ context.Context, proxy *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	return failure.Outage.Failf("the proxy %s did not connect credd to Vault (status %d)", proxy.Host, resp.StatusCode).
		WithHint("check `proxy` in the vault block, or else VAULT_PROXY_ADDR and HTTPS_PROXY")
}

// proxyURL returns the proxy on the way to Vault, or nil.
func (a *API) proxyURL() *url.URL {
	vault, err := url.Parse(a.address)
	if err != nil {
		return nil
	}
	proxy, _ := chooseProxy(a.proxy)(&http.Request{URL: vault})
	return proxy
}

// proxySecrets returns a proxy's password, as it is written and as it is sent.
func proxySecrets(proxy *url.URL) []credential.Secret {
	if proxy == nil || proxy.User == nil {
		return nil
	}
	password, _ := proxy.User.Password()
	basic := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
	return []credential.Secret{credential.NewSecret(password), credential.NewSecret(basic)}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	inner, err := t.current()
	if err != nil {
		return nil, failure.Outage.Failf("cannot load the TLS files for Vault: %v", err).
			WithHint("check ca_cert, client_cert and client_key, or VAULT_CACERT")
	}
	return inner.RoundTrip(req)
}

func (t *transport) current() (*http.Transport, error) {
	p, err := t.files.read()
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.http != nil && reflect.DeepEqual(p, t.pems) {
		return t.http, nil
	}
	config := &tls.Config{ServerName: t.files.ServerName, MinVersion: tls.VersionTLS12}
	if t.files.CACert != "" || t.files.CABytes != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(p.roots) {
			return nil, failure.Outage.Failf("%s holds no PEM certificate", cmp.Or(t.files.CACert, "VAULT_CACERT_BYTES"))
		}
	}
	if t.files.ClientCert != "" {
		pair, err := tls.X509KeyPair(p.cert, []byte(p.key.Reveal()))
		if err != nil {
			return nil, failure.Outage.Failf("%s and %s are not a PEM certificate and its key", t.files.ClientCert, t.files.ClientKey)
		}
		// Vault's listener may name other CAs than the one that its cert role trusts.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	t.pems, t.http = p, &http.Transport{
		Proxy:                  t.proxy,
		OnProxyConnectResponse: checkTunnel,
		TLSClientConfig:        config,
		MaxIdleConnsPerHost:    4 * maxCallsPerMount, // several mounts may be busy at once
		// Enough for one burst of calls. A connection that is kept through a
		// sleep or a change of network would cost the next request its deadline.
		IdleConnTimeout:        5 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	if t.socket != "" {
		t.http.Proxy = nil
		t.http.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", t.socket)
		}
	}
	return t.http, nil
}

func (files TLS) read() (pems, error) {
	var p pems
	var err error
	if p.roots, err = readAll(filesUnder(files.CACert)...); err != nil {
		return pems{}, err
	}
	if files.CACert == "" {
		p.roots = []byte(files.CABytes)
	}
	if p.cert, err = readAll(files.ClientCert); err != nil {
		return pems{}, err
	}
	key, err := readAll(files.ClientKey)
	p.key = credential.NewSecret(string(key))
	return p, err
}

// filesUnder returns the files of a folder and its subfolders, or else path itself.
func filesUnder(path string) []string {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	var files []string
	// A folder that cannot be listed has no CA to give.
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, _ fs.DirEntry, _ error) error {
		file := filepath.Join(path, name)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
		return nil
	})
	return files
}

// readAll joins the files whose paths are not empty.
func readAll(paths ...string) ([]byte, error) {
	var texts [][]byte
	for _, path := range paths {
		if path == "" {
			continue
		}
		text, err := userfile.Read(path)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return bytes.Join(texts, []byte("\n")), nil
}
