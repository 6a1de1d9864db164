package vault

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"credd/internal/failure"
)

// A Mount is the secrets engine that serves a path.
type Mount struct {
	Path string // with a final slash
	KV   int    // its version, or 0 for an engine that mints
	// Namespace is the start of Path that names a child namespace, if any. The
	// ids of leases leave it out, and their upkeep is done inside it.
	Namespace string
}

// APIPath returns where Vault's API has a path that is spelled as for
// `vault kv get`.
func (m Mount) APIPath(path string) string {
	if m.KV != 2 {
		return path
	}
	return m.Path + "data/" + path[min(len(m.Path), len(path)):]
}

// Mount returns what serves path. It asks Vault once for each mount, since no
// reply's shape can tell.
func (c *Client) Mount(ctx context.Context, path string) (Mount, error) {
	if m, known := c.mounts.find(path); known {
		return m.Mount, nil
	}
	return c.lookUpMount(ctx, path)
}

func (c *Client) lookUpMount(ctx context.Context, path string) (Mount, error) {
	resp, _, err := c.tokens.call(ctx, c.tokens.get, Read("mount", "sys/internal/ui/mounts/"+path, ""))
	if isForbidden(err) {
		c.mounts.forget(path)
		return Mount{}, failure.Denial.Failf("Vault denied all access to the mount of %s, or there is no such mount", path).
			WithHint("check the path; `credd policy` prints the policy that this config needs")
	}
	if err != nil {
		return Mount{}, explain(err, "finding the mount of", path)
	}
	data, err := Decode[struct {
		Path    string `json:"path"`
		Type    string `json:"type"`
		Options struct {
			Version string `json:"version"`
		} `json:"options"`
	}](c.api, resp)
	// The name that Vault reports leaves out any namespace or "auth/" before it.
	start := strings.Index("/"+path+"/", "/"+data.Path)
	if err != nil || data.Type == "" || start < 0 || !strings.HasSuffix(data.Path, "/") {
		return Mount{}, c.api.notVault()
	}
	m := Mount{Path: path[:start] + data.Path, Namespace: strings.TrimSuffix(path[:start], "auth/")}
	switch isKV := data.Type == "kv" || data.Type == "generic"; {
	case isKV && data.Options.Version == "2":
		m.KV = 2
	case isKV:
		m.KV = 1
	}
	c.mounts.add(knownMount{m, resp.sent})
	return m, nil
}

// mounts are those that have been looked up. None lies inside another.
type mounts struct {
	mu    sync.Mutex
	known []knownMount
}

type knownMount struct {
	Mount
	lookedUp time.Time
}

func (m Mount) serves(path string) bool { return strings.HasPrefix(path+"/", m.Path) }

func (s *mounts) find(path string) (knownMount, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.known {
		if m.serves(path) {
			return m, true
		}
	}
	return knownMount{}, false
}

func (s *mounts) add(m knownMount) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = slices.DeleteFunc(s.known, func(old knownMount) bool { return old.serves(m.Path) || m.serves(old.Path) })
	s.known = append(s.known, m)
}

// forget drops the mount that serves path.
func (s *mounts) forget(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = slices.DeleteFunc(s.known, func(m knownMount) bool { return m.serves(path) })
}
