package gitconfig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The classes of characters in a URL, as git has them.
const (
	alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	unsafeChars  = " <>\"%{}|\\^`"
	reserved     = ":/?#[]@!$&'()*+,;="
)

// parts are those of a URL, as written. Any may be missing.
type parts struct {
	scheme, user, host, path string // host has the port, and path all that follows it
	hasUser                  bool
}

func split(url string) parts {
	var p parts
	if scheme, rest, found := strings.Cut(url, "://"); found {
		p.scheme, url = scheme, rest
	}
	if i := strings.IndexAny(url, "/?#"); i >= 0 {
		url, p.path = url[:i], url[i:]
	}
	if login, host, found := strings.Cut(url, "@"); found {
		p.user, _, _ = strings.Cut(login, ":")
		p.hasUser, url = true, host
	}
	p.host = url
	return p
}

// A normalURL is in the form in which git compares a section's URL with another.
type normalURL struct {
	scheme, user, name, port string
	path                     string // starts with a slash
	hasUser                  bool
}

// normalize returns false for what git does not take as a whole URL.
func normalize(url string) (normalURL, bool) {
	p := split(url)
	u := normalURL{scheme: strings.ToLower(p.scheme), name: strings.ToLower(p.host), hasUser: p.hasUser}
	if i := strings.LastIndexAny(u.name, ":]"); i >= 0 && u.name[i] == ':' {
		u.name, u.port = u.name[:i], u.name[i+1:]
	}
	if u.port != "" {
		port, err := strconv.ParseUint(u.port, 10, 16)
		if err != nil || port == 0 {
			return normalURL{}, false
		}
		u.port = strconv.FormatUint(port, 10)
	}
	if u.scheme == "http" && u.port == "80" || u.scheme == "https" && u.port == "443" {
		u.port = ""
	}
	user, userOK := normalEscapes(p.user)
	path, pathOK := normalPath(p.path)
	u.user, u.path = user, path
	return u, userOK && pathOK && consistsOf(u.scheme, alphanumeric+"+.-") && consistsOf(u.name, alphanumeric+".-_[:]*")
}

func consistsOf(text, chars string) bool { return text != "" && strings.Trim(text, chars) == "" }

// normalPath resolves the dot segments, and fails if they climb out of the top.
func normalPath(text string) (string, bool) {
	path, ok := normalEscapes(text)
	query := ""
	if i := strings.IndexAny(path, "?#"); i >= 0 {
		path, query = path[:i], path[i:]
	}
	var segments []string
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		switch {
		case segment == ".":
		case segment != "..":
			segments = append(segments, segment)
		case len(segments) == 0:
			return "", false
		default:
			segments = segments[:len(segments)-1]
		}
	}
	return "/" + strings.Join(segments, "/") + query, ok
}

// normalEscapes escapes what must be, and leaves a reserved character as it was written.
func normalEscapes(text string) (string, bool) {
	var normal strings.Builder
	for text != "" {
		c, isEscape := firstByte(text)
		switch {
		case isEscape:
			normal.WriteString(escape(string([]byte{c}), reserved))
			text = text[len("%XX"):]
		case c == '%':
			return "", false
		default:
			normal.WriteString(escape(text[:1], ""))
			text = text[1:]
		}
	}
	return normal.String(), true
}

// firstByte returns the byte that text starts with, and whether it is written as %XX.
func firstByte(text string) (c byte, isEscape bool) {
	if text[0] == '%' && len(text) >= len("%XX") {
		if n, err := strconv.ParseUint(text[1:3], 16, 8); err == nil {
			return byte(n), true
		}
	}
	return text[0], false
}

// escape writes as %XX each byte that no URL may hold, and those in also.
func escape(text, also string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.IndexByte(unsafeChars+also, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

func unescape(text string) string {
	var plain []byte
	for text != "" {
		c, isEscape := firstByte(text)
		if isEscape {
			text = text[len("XX"):]
		}
		plain, text = append(plain, c), text[1:]
	}
	return string(plain)
}

// covers reports whether a section for u applies to target. A * in its host stands
// for any one label.
func (u normalURL) covers(target normalURL) bool {
	labels := func(name string) []string { return strings.Split(strings.TrimSuffix(name, "."), ".") }
	sameHost := slices.EqualFunc(labels(u.name), labels(target.name), func(want, label string) bool {
		return want == "*" || want == label
	})
	return sameHost && u.scheme == target.scheme && u.port == target.port &&
		(!u.hasUser || target.hasUser && u.user == target.user) &&
		strings.HasPrefix(target.path+"/", strings.TrimSuffix(u.path, "/")+"/")
}

// A closeness orders the sections that cover one URL: by the length of the host,
// then of the path, and then by whether there is a user.
type closeness [3]int

func (u normalURL) closeness() closeness {
	c := closeness{len(u.name), len(strings.TrimSuffix(u.path, "/"))}
	if u.hasUser {
		c[2] = 1
	}
	return c
}

// A request is what git wants a login for, with the escapes decoded and no slash
// at either end of the path.
type request parts

func parseRequest(url string) request {
	p := split(url)
	return request{p.scheme, unescape(p.user), unescape(p.host), strings.Trim(unescape(p.path), "/"), p.hasUser}
}

// isUnder reports whether the git that listed a credential setting applies it to the request.
func (r request) isUnder(s Setting) bool {
	if s.literal {
		return r.has(s.Subsection)
	}
	return r.matches(s.Subsection)
}

// matches reports whether git applies a [credential "section"] to the request.
// There it also takes a part of a URL, such as "https://" or a bare host.
func (r request) matches(section string) bool {
	if u, isURL := normalize(section); isURL {
		target, ok := r.normalize()
		return ok && u.covers(target)
	}
	return r.has(section)
}

// has reports whether each part that a section names is the request's, byte for byte.
func (r request) has(section string) bool {
	part := parseRequest(section)
	return (part.scheme == "" || part.scheme == r.scheme) && (part.host == "" || part.host == r.host) &&
		(part.path == "" || part.path == r.path) && (!part.hasUser || r.hasUser && part.user == r.user)
}

// normalize fails for a host with an underscore, as git 2.48 and later do.
func (r request) normalize() (normalURL, bool) {
	user := ""
	if r.user != "" {
		user = escape(r.user, reserved) + "@"
	}
	path := strings.ReplaceAll(escape(r.path, reserved), "%2F", "/")
	return normalize(r.scheme + "://" + user + escape(r.host, "/?#@*_") + "/" + path)
}

// mightMatch reports whether a section matches the request in some git, for some
// user, and for some path if the request has none.
func (r request) mightMatch(section string) bool {
	if strings.Contains(r.host, "_") { // which an older git takes like any letter
		dashed := strings.NewReplacer("_", "-")
		r.host, r.path, section = dashed.Replace(r.host), "", dashed.Replace(section)
	}
	wanted := parseRequest(section)
	r.user, r.hasUser = wanted.user, wanted.hasUser
	if r.path == "" {
		r.path = wanted.path
	}
	return r.matches(section)
}
