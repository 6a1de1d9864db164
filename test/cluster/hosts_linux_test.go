//go:build cluster

package cluster

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"credd/test/lab"
)

// The hosts that the manual names. In the box they are all the node's address.
const (
	vaultHost    = "vault.example.com"
	gitHost      = "gitlab.example.com"
	registryHost = "registry.example.com" // wants a password
	ownHost      = "own.example.com"      // wants a password, and has no rule
	imageHost    = "images.example.com"   // wants none
)

var hostNames = []string{vaultHost, gitHost, registryHost, ownHost, imageHost}

// hosts are the servers that the pods reach.
type hosts struct {
	vault                *lab.Vault
	forge, registry, own *lab.Forge
	vaultTokens          *sync.Map // each that Vault was sent, as a key
}

func startHosts(t *testing.T) hosts {
	lab.Files{
		"hosts":         "127.0.0.1 localhost\n" + nodeIP + " " + lab.NodeName + " " + strings.Join(hostNames, " ") + "\n",
		"resolv.conf":   "nameserver 127.0.0.1\n", // where nothing listens
		"nsswitch.conf": "hosts: files\n",
		"passwd":        "root:x:0:0::/root:/bin/sh\n",
		"group":         "root:x:0:\n",
		"machine-id":    strings.Repeat("ab", 16) + "\n",
		"os-release":    "PRETTY_NAME=box\n",
	}.Write(t, "/etc")

	h := hosts{vault: lab.NewVault(t), forge: lab.NewForge(t), registry: lab.NewForge(t), own: lab.NewForge(t), vaultTokens: new(sync.Map)}
	vaultURL, err := url.Parse(h.vault.Addr)
	lab.Must(t, err)
	toVault := httputil.NewSingleHostReverseProxy(vaultURL)
	toVault.Transport = &http.Transport{TLSClientConfig: h.vault.CA.TLSConfig()}
	serve(t, "8200", h.vault.CA, map[string]http.Handler{vaultHost: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("X-Vault-Token"); token != "" && token != h.vault.RootToken {
			h.vaultTokens.Store(lab.Hide(token), true)
		}
		toVault.ServeHTTP(w, r)
	})})
	serve(t, "443", h.forge.CA, map[string]http.Handler{
		gitHost: h.forge, registryHost: h.registry, ownHost: h.own, imageHost: registry.New(registry.Logger(quiet)),
	})
	return h
}

var quiet = log.New(io.Discard, "", 0)

// serve offers each handler under its host's name, at a port of the node.
func serve(t *testing.T, port string, ca *lab.CA, handlers map[string]http.Handler) {
	config := &tls.Config{}
	for name := range handlers {
		config.Certificates = append(config.Certificates, ca.Issue(t, name).TLS)
	}
	listener, err := tls.Listen("tcp", nodeIP+":"+port, config)
	lab.Must(t, err)
	server := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[r.TLS.ServerName].ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

// tokens counts the tokens that Vault has, besides root's.
func (h hosts) tokens(t *testing.T) int {
	t.Helper()
	accessors, _ := h.vault.Read(t, "auth/token/accessors?list=true").Data["keys"].([]any)
	return len(accessors) - 1
}
