package credential

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/idna"
)

// Docker Hub's names: the normal form, and the docker command's.
const (
	DockerHub      = "docker.io"
	DockerHubIndex = "https://index.docker.io/v1/"
)

// DockerHubSpellings are the names by which clients ask for Docker Hub.
var DockerHubSpellings = []string{DockerHub, "index.docker.io", "registry-1.docker.io", DockerHubIndex}

const (
	maxHostBytes = 1024 // before punycode, which is quadratic
	// Paths match by prefix, so the rest of a longer one would only take memory.
	maxSegments  = 256
	maxPathBytes = 4096
)

// These errors never quote the address: people paste tokens into URLs.
var (
	errScheme = errors.New("only https and http are answered")
	errHost   = errors.New("the host is not a DNS name or an IP address")
	errPort   = errors.New("the port is not a number from 1 to 65535")
)

// A Target is what a client wants a credential for, in normal form.
type Target struct {
	HTTP bool     // git is about to use plain http
	Name string   // lower case and punycode, with no final dot; IPv6 in brackets
	Port string   // empty for the scheme's default
	Path []string // lower case; nil if there was none, or it had a dot segment
}

// Host returns the name, with ":port" if there is one.
func (t Target) Host() string {
	if t.Port == "" {
		return t.Name
	}
	return t.Name + ":" + t.Port
}

// Origin returns the host as a rule for it is written: with "http://" before it if
// git uses that, and otherwise bare.
func (t Target) Origin() string {
	if t.HTTP {
		return "http://" + t.Host()
	}
	return t.Host()
}

// Pattern returns the target as a rule for it is written: its Origin, and its path.
func (t Target) Pattern() string { return strings.Join(append([]string{t.Origin()}, t.Path...), "/") }

// IsIP reports whether the host is an address and not a name.
func (t Target) IsIP() bool {
	if last := t.Name[len(t.Name)-1]; last != ']' && (last < '0' || last > '9') {
		return false
	}
	_, err := netip.ParseAddr(strings.Trim(t.Name, "[]"))
	return err == nil
}

// SplitURL cuts [scheme://]host[/path]. The scheme defaults to https.
func SplitURL(url string) (scheme, host, path string) {
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok || strings.Contains(scheme, "/") {
		scheme, rest = "https", url
	}
	host, path, _ = strings.Cut(rest, "/")
	return scheme, host, path
}

// CutUser cuts [user[:password]@]host at the last @, since a password may hold one.
func CutUser(authority string) (login, host string) {
	at := strings.LastIndexByte(authority, '@')
	return authority[:max(at, 0)], authority[at+1:]
}

// ParseTarget normalises a URL as this client would send it.
func ParseTarget(c Client, url string) (Target, error) {
	scheme, host, path := SplitURL(url)
	return NewTarget(c, scheme, host, path)
}

// NewTarget normalises the parts of a request. It decodes nothing: git has
// decoded the path once already.
func NewTarget(c Client, scheme, host, path string) (Target, error) {
	plain, err := IsHTTP(scheme)
	if err != nil {
		return Target{}, err
	}
	traits := c.Traits()
	plain = plain && traits.SendsScheme
	name, port, err := SplitPort(host, plain)
	if err != nil {
		return Target{}, err
	}
	name, err = NormalName(name)
	if err != nil {
		return Target{}, err
	}
	t := Target{HTTP: plain, Name: name, Port: port, Path: segments(path)}
	if !traits.SendsPath || len(t.Path) == 1 && slices.Contains(traits.APIRoots, t.Path[0]) {
		t.Path = nil
	}
	return t, nil
}

// IsHTTP tells http from https, and refuses any other scheme.
func IsHTTP(scheme string) (bool, error) {
	switch strings.ToLower(scheme) {
	case "https":
		return false, nil
	case "http":
		return true, nil
	}
	return false, errScheme
}

// IsWeb reports whether a scheme is http or https.
func IsWeb(scheme string) bool {
	_, err := IsHTTP(scheme)
	return err == nil
}

// SplitPort cuts host[:port], and drops the port if it is the scheme's default.
func SplitPort(host string, plain bool) (name, port string, err error) {
	if len(host) > maxHostBytes { // a port can be padded with zeros
		return "", "", errHost
	}
	i := strings.LastIndexByte(host, ':')
	if i < 0 || strings.HasSuffix(host, "]") {
		return host, "", nil
	}
	name, port = host[:i], host[i+1:]
	if port == "" {
		return name, "", nil
	}
	n, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err != nil || n == 0:
		return "", "", errPort
	case plain && n == 80, !plain && n == 443:
		return name, "", nil
	}
	return name, strconv.FormatUint(n, 10), nil
}

// Built on first use, so that helpers do not pay for it. It is looser than
// idna.Lookup, which refuses real hosts such as a_b and r3---sn.
var hostProfile = sync.OnceValue(func() *idna.Profile {
	return idna.New(idna.MapForLookup(),
		idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())
})

// NormalName returns the normal form of a host name or address without a port.
func NormalName(name string) (string, error) {
	if len(name) > maxHostBytes {
		return "", errHost
	}
	if inner, ok := strings.CutPrefix(name, "["); ok {
		inner, closed := strings.CutSuffix(inner, "]")
		addr, err := netip.ParseAddr(inner)
		if err != nil || !closed || !addr.Is6() || addr.Zone() != "" {
			return "", errHost
		}
		return "[" + addr.String() + "]", nil
	}
	name, err := hostProfile().ToASCII(name)
	if err == nil && strings.Contains(name, "xn--") {
		_, err = hostProfile().ToASCII(name) // it encodes some names that it then refuses, such as bad UTF-8
	}
	name = strings.TrimSuffix(name, ".")
	if err != nil || len(name) > 253 {
		return "", errHost
	}
	for label := range strings.SplitSeq(name, ".") {
		if !isLabel(label) {
			return "", errHost
		}
	}
	if slices.Contains(DockerHubSpellings, name) {
		return DockerHub, nil
	}
	return name, nil
}

func isLabel(s string) bool {
	return s != "" && len(s) <= 63 && s[0] != '-' && s[len(s)-1] != '-' && IsWord(s)
}

// IsWord reports whether s holds nothing but a-z, 0-9, '.', '_' and '-'.
func IsWord(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-' {
			return false
		}
	}
	return true
}

// segments gives up on a path with a dot segment, since the server may resolve
// it to somewhere else than it seems to name. It returns copies, so that keeping
// a Target does not keep the whole request.
func segments(path string) []string {
	var parts []string
	var size int
	for part := range strings.SplitSeq(strings.ToLower(path), "/") {
		switch part {
		case "":
		case ".", "..":
			return nil
		default:
			size += len(part)
			if len(parts) < maxSegments && size <= maxPathBytes {
				parts = append(parts, strings.Clone(part))
			}
		}
	}
	return parts
}

// TrimGit drops the ".git" that a repository's name may or may not carry.
func TrimGit(segment string) string { return strings.TrimSuffix(segment, ".git") }

// Contains reports whether u is on t's host and scheme, at or below t's path.
func (t Target) Contains(u Target) bool {
	if t.HTTP != u.HTTP || t.Name != u.Name || t.Port != u.Port || len(t.Path) > len(u.Path) {
		return false
	}
	last := len(t.Path) - 1
	if last < 0 {
		return true
	}
	return slices.Equal(t.Path[:last], u.Path[:last]) && TrimGit(t.Path[last]) == TrimGit(u.Path[last])
}
