package dockerconfig

import (
	"path"
	"slices"
	"strings"

	"credd/internal/credential"
)

// LookupAsDocker returns the index of the entry that the docker CLI uses for a
// registry, or -1. That is the key that is the host, or else any key that is the
// host with a scheme or a path. docker picks among several of those at random,
// and this picks the first, one without a path before any other. The entry may
// hold no login.
func LookupAsDocker(logins []Entry, host string) int {
	if host == credential.DockerHub || host == "index.docker.io" {
		return indexOfKey(logins, credential.DockerHubIndex)
	}
	if i := indexOfKey(logins, host); i >= 0 {
		return i
	}
	withPath := -1
	for i, l := range logins {
		keyHost, keyPath := splitKey(l.Server)
		switch {
		case keyHost != host || l.isEmpty():
		case keyPath == "":
			return i
		case withPath < 0:
			withPath = i
		}
	}
	return withPath
}

// Lookup returns the index of the entry that credd answers with, or -1. The host
// and the repository, which most clients leave out, are as the client spelled
// them. The entry holds a login or an Err. In order, it is:
//
//  1. the key that is the whole repository, as for crane;
//  2. the longest path that contains the repository, as for podman and the kubelet;
//  3. the docker CLI's choice;
//  4. a key for another spelling of the host;
//  5. a key with a wildcard, as for the kubelet.
func Lookup(logins []Entry, host, repository string) int {
	target, err := credential.NewTarget(credential.Docker, "https", host, repository)
	if err != nil {
		return -1
	}
	holdsLogin := func(i int) bool { return i >= 0 && !logins[i].isEmpty() }

	whole := indexOfKey(logins, host+"/"+repository)
	if target.Path != nil && holdsLogin(whole) {
		return whole
	}
	closest, segments := longestPath(logins, target)
	if segments > 0 {
		return closest
	}
	if i := LookupAsDocker(logins, host); holdsLogin(i) {
		return i
	}
	if closest >= 0 {
		return closest
	}
	return lookupWildcard(logins, target)
}

func indexOfKey(logins []Entry, key string) int {
	return slices.IndexFunc(logins, func(l Entry) bool { return l.Server == key })
}

// splitKey returns a key's host and its repository, less the API's /v1/ or /v2/.
func splitKey(key string) (host, repository string) {
	_, host, repository = credential.SplitURL(key)
	first, rest, _ := strings.Cut(repository, "/")
	if slices.Contains(credential.Docker.Traits().APIRoots, first) {
		repository = rest
	}
	return host, strings.Trim(repository, "/")
}

// longestPath returns the first of the entries that contain the target with the
// longest path, and the number of segments in that.
func longestPath(logins []Entry, target credential.Target) (index, segments int) {
	index, segments = -1, -1
	for i, l := range logins {
		scope, err := credential.ParseTarget(credential.Docker, l.Server)
		if err == nil && !l.isEmpty() && scope.Contains(target) && len(scope.Path) > segments {
			index, segments = i, len(scope.Path)
		}
	}
	return index, segments
}

// lookupWildcard picks as the kubelet does: of the keys that match, the one that
// sorts last, which puts a longer path and a literal label first.
func lookupWildcard(logins []Entry, target credential.Target) int {
	best, bestKey := -1, ""
	for i, l := range logins {
		host, repository := splitKey(strings.ToLower(l.Server))
		key := host + "/" + repository
		if !l.isEmpty() && key > bestKey && wildcardMatches(host, repository, target) {
			best, bestKey = i, key
		}
	}
	return best
}

func wildcardMatches(host, repository string, target credential.Target) bool {
	name, port, err := credential.SplitPort(host, false)
	if err != nil || port != target.Port || !isSafeWildcard(name) || target.IsIP() {
		return false
	}
	// With dots as slashes, no wildcard reaches past its own label.
	asPath := func(name string) string { return strings.ReplaceAll(name, ".", "/") }
	matched, _ := path.Match(asPath(name), asPath(target.Name)) // a bad pattern matches nothing
	if !matched || strings.Count(name, ".") != strings.Count(target.Name, ".") {
		return false
	}
	return repository == "" || strings.HasPrefix(strings.Join(target.Path, "/")+"/", repository+"/")
}

// isSafeWildcard reports whether a host name in lower case has a wildcard and
// ends in two literal labels. Anyone can register a name under *.com.
func isSafeWildcard(name string) bool {
	labels := strings.Split(name, ".")
	if len(labels) < 3 || !strings.ContainsAny(name, "*[") {
		return false
	}
	return !slices.ContainsFunc(labels[len(labels)-2:], func(label string) bool {
		return label == "" || !credential.IsWord(label)
	})
}

// Host returns the host of the entry's key in normal form, with any wildcard. It
// returns "" for a key that is no host name, which is not safe to print.
func (l Entry) Host() string {
	target, err := credential.ParseTarget(credential.Docker, l.Server)
	if err == nil {
		return target.Host()
	}
	host, _ := splitKey(strings.ToLower(l.Server))
	name, _, err := credential.SplitPort(host, false)
	if err != nil || !isSafeWildcard(name) || !credential.IsWord(strings.ReplaceAll(name, "*", "")) {
		return ""
	}
	return host
}
