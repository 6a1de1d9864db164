package docker

import (
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/tool/lookup"
	"credd/internal/userfile"
)

// An authFile is a file in the format of docker's config.json. Each program reads
// it by rules of its own.
type authFile struct {
	path string
	Keys
	err  error
	file *credfile.File // nil if there is none

	byKey  map[string]authEntry
	byHost map[string][]authEntry // by the host of their key, in normal form
}

// An authEntry is one member of "auths".
type authEntry struct {
	dockerconfig.Entry
	entry *credfile.Login // nil for docker's mark of a login that a helper holds
}

// legacyName is that of docker's first file, which is "auths" alone.
const legacyName = ".dockercfg"

func readAuthFile(path string) *authFile {
	f := &authFile{path: path, byKey: map[string]authEntry{}, byHost: map[string][]authEntry{}}
	for _, f.file = range loginFormat().Read(path) {
		f.parse()
	}
	return f
}

func (f *authFile) parse() {
	err := f.file.Err
	if err == nil && strings.HasSuffix(f.path, legacyName) {
		f.Logins, err = dockerconfig.Logins(f.file.Text())
	} else if err == nil {
		var c *Config
		if c, err = ParseConfig(f.file.Raw()); err == nil {
			f.Keys = c.Keys
		}
	}
	if err != nil {
		f.err = userfile.Unparsable(f.path, err)
		return
	}
	entries := map[string]*credfile.Login{}
	for _, l := range f.file.Logins {
		entries[l.Key] = l
	}
	for _, l := range f.Logins {
		e, host := authEntry{l, entries[l.Server]}, normalHost(l.Server)
		f.byKey[l.Server], f.byHost[host] = e, append(f.byHost[host], e)
	}
}

// sources returns the entry as a source, unless it is only a mark.
func (e authEntry) sources() lookup.Sources {
	if e.entry == nil {
		return nil
	}
	return lookup.Sources{lookup.OfEntry(e.entry)}
}

// maxAliases bounds the other spellings of one key that are listed. A program picks
// among them at random, so a longer list would say no more.
const maxAliases = 8

// entriesFor returns the entries under those of the keys that are there, and then the
// others for which isAlias is true. The list ends at one that the program finds empty.
func (f *authFile) entriesFor(keys []string, isAlias func(key string) bool, isRead func(authEntry) bool) lookup.Sources {
	var entries []authEntry
	isKey := map[string]bool{}
	for _, key := range keys {
		if e, found := f.byKey[key]; found {
			entries, isKey[key] = append(entries, e), true
		}
	}
	for _, e := range f.byHost[normalHost(keys[0])] {
		if len(entries) >= len(keys)+maxAliases {
			break
		}
		if !isKey[e.Server] && isAlias(e.Server) {
			entries = append(entries, e)
		}
	}
	var sources lookup.Sources
	for _, e := range entries {
		if e.entry == nil || !isRead(e) {
			break
		}
		sources = append(sources, e.sources()...)
	}
	return sources
}

// asDocker returns the entries that docker and oras take for a server: its own key,
// and then any that is the same host with a scheme or a path.
func (f *authFile) asDocker(server string) lookup.Sources {
	isAlias := func(key string) bool { return credential.ParseAddress(key).Host == server }
	return f.entriesFor([]string{server}, isAlias, func(authEntry) bool { return true })
}

// asContainers returns the entries that podman takes for a repository: the longest key
// that contains it, and then any that is its host as a URL. It reads only "auth".
func (f *authFile) asContainers(host, repository string) lookup.Sources {
	isAlias := func(key string) bool {
		if strings.Contains(key, "://") || strings.HasSuffix(f.path, legacyName) {
			key = credential.ParseAddress(key).Host
		}
		return key == host || isHub(key) && isHub(host)
	}
	return f.entriesFor(scopesOf(host, repository), isAlias, func(e authEntry) bool { return e.HasAuth })
}

// scopesOf returns HOST/PATH and each shorter path, down to the host.
func scopesOf(host, repository string) []string {
	scopes := []string{strings.TrimSuffix(host+"/"+repository, "/")}
	for scope := scopes[0]; scope != host; scopes = append(scopes, scope) {
		scope = scope[:strings.LastIndexByte(scope, '/')]
	}
	return scopes
}

func isHub(host string) bool {
	return !strings.Contains(host, "/") && normalHost(host) == credential.DockerHub
}

// isMarked reports whether docker has noted a login for a host, which a helper may hold.
func (f *authFile) isMarked(host string) bool { return len(f.byHost[normalHost(host)]) > 0 }
