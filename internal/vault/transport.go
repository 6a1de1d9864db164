package vault

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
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
	t := &transport{files: s.TLS}
	if path, local := strings.CutPrefix(s.Address, "unix://"); local {
		t.socket = path
	}
	return t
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
	if t.files.CACert != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(p.roots) {
			return nil, failure.Outage.Failf("%s holds no PEM certificate", t.files.CACert)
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
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     config,
		MaxIdleConnsPerHost: 4 * maxCallsPerMount, // several mounts may be busy at once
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
	roots := []string{files.CACert}
	if entries, err := os.ReadDir(files.CACert); err == nil {
		roots = nil
		for _, entry := range entries {
			path := filepath.Join(files.CACert, entry.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				roots = append(roots, path)
			}
		}
	}
	var err error
	if p.roots, err = readAll(roots...); err != nil {
		return pems{}, err
	}
	if p.cert, err = readAll(files.ClientCert); err != nil {
		return pems{}, err
	}
	key, err := readAll(files.ClientKey)
	p.key = credential.NewSecret(string(key))
	return p, err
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
