package rule

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/publicsuffix"

	"credd/internal/credential"
)

// A Pattern is [http://]host[:port][/path], in normal form.
type Pattern struct {
	Text     string // as typed
	HTTP     bool
	Labels   []Part // nil for any host and port
	Port     string
	Segments []Part
}

// A Part is one label of a host or one segment of a path.
type Part struct {
	Literal string // empty for a wildcard
	Capture string // a wildcard's name, if it has one
}

func (p Part) wild() bool { return p.Literal == "" }

var captureName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// ParsePattern normalises a pattern as requests are normalised.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern{Text: text}
	scheme, host, path := credential.SplitURL(text)
	var err error
	p.HTTP, err = credential.IsHTTP(scheme)
	if err != nil {
		return Pattern{}, err
	}
	if host != "*" {
		host, p.Port, err = credential.SplitPort(host, p.HTTP)
		if err != nil {
			return Pattern{}, err
		}
		p.Labels, err = parseHost(host)
		if err != nil {
			return Pattern{}, err
		}
	}
	p.Segments, err = parsePath(path)
	if err != nil {
		return Pattern{}, err
	}
	name, _ := p.ExactName()
	if name == credential.DockerHub && slices.Equal(p.Segments, []Part{{Literal: "v1"}}) {
		p.Segments = nil // https://index.docker.io/v1/ is a spelling of the host
	}
	names := p.Captures()
	slices.Sort(names)
	if len(slices.Compact(names)) != len(p.Captures()) {
		return Pattern{}, errors.New("two captures have the same name")
	}
	return p, nil
}

func parseHost(host string) ([]Part, error) {
	// A stand-in takes each wildcard's place while the name is normalised.
	texts := strings.Split(strings.TrimSuffix(host, "."), ".")
	labels := make([]Part, len(texts))
	wild := false
	for i, text := range texts {
		if strings.ContainsAny(text, "*{}") {
			var err error
			labels[i], err = parsePart(text)
			if err != nil {
				return nil, err
			}
			texts[i], wild = "x", true
		} else {
			labels[i].Literal = cmp.Or(text, ".")
		}
	}
	name, err := credential.NormalName(strings.Join(texts, "."))
	if err != nil {
		return nil, err
	}
	normal := strings.Split(name, ".")
	if !wild {
		labels = slices.Repeat([]Part{{Literal: name}}, len(normal))
	} else if len(normal) != len(labels) {
		return nil, errors.New("a host with a wildcard must have plain dots between its labels")
	}
	for i := range labels {
		if !labels[i].wild() {
			labels[i].Literal = normal[i]
		}
	}
	return labels, nil
}

func parsePath(path string) ([]Part, error) {
	var segments []Part
	texts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	for i, text := range texts {
		// git sends a path decoded, and a browser shows it encoded.
		if plain, err := url.PathUnescape(text); err == nil && !strings.ContainsAny(plain, "/%*{}") {
			text = plain
		}
		if i == len(texts)-1 && strings.HasSuffix(strings.ToLower(text), ".git") {
			text = text[:len(text)-len(".git")]
		}
		if text == "" || text == "." || text == ".." || strings.ContainsFunc(text, unicode.IsControl) {
			return nil, errors.New("the path has a segment that no request can match")
		}
		segment, err := parsePart(text)
		if err != nil {
			return nil, err
		}
		segments = append(segments, segment)
	}
	return segments, nil
}

func parsePart(text string) (Part, error) {
	if text == "*" {
		return Part{}, nil
	}
	if !strings.ContainsAny(text, "*{}") {
		return Part{Literal: strings.ToLower(text)}, nil
	}
	name := strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}")
	switch {
	case len(name) != len(text)-2 || !captureName.MatchString(name):
		return Part{}, errors.New("a wildcard is * or {name}, and stands for one whole label or segment")
	case name == "host" || name == "env" || name == "data":
		return Part{}, fmt.Errorf("a capture may not be named %s", name)
	}
	return Part{Capture: name}, nil
}

// Captures returns the names of the pattern's captures.
func (p Pattern) Captures() []string {
	var names []string
	for _, part := range slices.Concat(p.Labels, p.Segments) {
		if part.Capture != "" {
			names = append(names, part.Capture)
		}
	}
	return names
}

// ExactName returns the host's name if it has no wildcard.
func (p Pattern) ExactName() (name string, ok bool) {
	if p.Labels == nil || slices.ContainsFunc(p.Labels, Part.wild) {
		return "", false
	}
	return join(p.Labels, ".", "*"), true
}

// ExactHost returns host[:port] if it has no wildcard.
func (p Pattern) ExactHost() (host string, ok bool) {
	_, ok = p.ExactName()
	return p.Host("*"), ok
}

// IsOneHost reports whether the pattern is for the whole of one host, and no other.
func (p Pattern) IsOneHost() bool {
	_, isExact := p.ExactName()
	return isExact && p.Segments == nil
}

// Host returns host[:port], with each wildcard label spelled as given.
func (p Pattern) Host(wildcard string) string {
	if p.Labels == nil {
		return wildcard
	}
	return credential.Target{Name: join(p.Labels, ".", wildcard), Port: p.Port}.Host()
}

// Scheme returns the one over which git is answered.
func (p Pattern) Scheme() string {
	if p.HTTP {
		return "http"
	}
	return "https"
}

// URL returns the pattern as a URL, with each wildcard spelled as given. Two
// patterns match the same requests if their URLs are equal.
func (p Pattern) URL(wildcard string) string {
	return strings.TrimSuffix(p.Scheme()+"://"+p.Host(wildcard)+"/"+join(p.Segments, "/", wildcard), "/")
}

// LiteralPrefix returns the path up to its first wildcard, as typed but
// without a final ".git".
func (p Pattern) LiteralPrefix() string {
	_, _, path := credential.SplitURL(p.Text)
	typed := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	n := slices.IndexFunc(p.Segments, Part.wild)
	if n < 0 {
		n = len(p.Segments)
	}
	return credential.TrimGit(strings.Join(typed[:n], "/"))
}

// Owns reports whether a host that matches is certainly the rule's author's: the
// pattern names it, or ends in the whole of its registrable domain.
func (p Pattern) Owns(name string) bool {
	if _, exact := p.ExactName(); exact {
		return true
	}
	domain, err := publicsuffix.EffectiveTLDPlusOne(name)
	start := len(p.Labels) - 1 - strings.Count(domain, ".")
	return err == nil && start >= 0 && !slices.ContainsFunc(p.Labels[start:], Part.wild)
}

// Open reports whether a stranger could register a host that matches. Below some
// domains only certain hosts are for anyone to have, which just [Pattern.Owns] sees.
func (p Pattern) Open() bool { return !p.Owns(p.anyName()) }

// anyName returns the name of a host that matches.
func (p Pattern) anyName() string { return join(p.Labels, ".", "any") }

func join(parts []Part, separator, wildcard string) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = cmp.Or(part.Literal, wildcard)
	}
	return strings.Join(texts, separator)
}
