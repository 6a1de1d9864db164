// Package source finds what a repository fetches from other hosts: modules,
// providers, submodules and images.
//
// The repository is not trusted. Nothing in it is run, no link is followed out
// of it, and no host is contacted.
package source

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"credd/internal/credential"
)

// A Kind says how a source is fetched, or why no host can be asked for it.
type Kind uint8

// The kinds of source.
const (
	Invalid Kind = iota // its client will not read it as meant
	Missing             // a local module that is not there
	Skipped             // of a form that is not known here, or fetched without a credential helper

	Git              // a repository, which git fetches for itself or for tofu
	Bitbucket        // a repository that tofu first looks up in Bitbucket's API
	Module           // in a module registry
	TerragruntModule // in a module registry, fetched by terragrunt's own client
	Provider         // in a provider registry
	Download         // an archive, or a page that points to another source
	OCIModule        // in an OCI registry, fetched by tofu
	Image            // in an OCI registry, fetched by docker or the like
)

// A Place is a line of a file. The zero Place is the command line.
type Place struct {
	File string
	Line int // 0 for the whole file
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// A Source is one mention of something to fetch, or a file that cannot be read.
type Source struct {
	Address
	Where Place
	// Text is the source as it is written, less any login. It is empty for a file.
	Text   string
	Client credential.Client // the one whose helper supplies the login
	// HasLogin says that a password or token is written in the source.
	HasLogin bool
	// Reason and Fix are for the kinds that no host is asked about.
	Reason, Fix string
	// RootModule is, for a provider, the folder in which tofu would be run.
	RootModule string
}

// An Address is what to ask a host for. Sources with equal addresses get the
// same answer.
type Address struct {
	Kind Kind
	// URL may hold a login, so only [Redact] prints it. For a registry it is
	// https://HOST/NAME. For git it may be an ssh address, which the user's
	// config can turn into https.
	URL string
	// Version is a git ref, a tag or digest, or a constraint on versions.
	Version string
	// Shallow says that git clones only the ref, which must then be a branch or a tag.
	Shallow bool
}

// Local reports whether the source is judged without asking a host.
func (a Address) Local() bool { return a.Kind <= Skipped }

func remote(kind Kind, address, version string) Source {
	if kind != Git && !hasHost(address) {
		return notAURL()
	}
	return Source{Address: Address{Kind: kind, URL: address, Version: version}}
}

func invalid(reason, fix string) Source {
	return Source{Address: Address{Kind: Invalid}, Reason: reason, Fix: fix}
}

func skipped(reason string) Source {
	return Source{Address: Address{Kind: Skipped}, Reason: reason}
}

// unknownForm is for a source that its client may well accept.
func unknownForm() Source { return skipped("check does not know a source of this form") }

func fromVariable() Source { return skipped("it is built from a variable") }

// written completes a source with the text that it came from.
func (s Source) written(text string, client credential.Client) Source {
	s.Text, s.HasLogin = redact(text)
	switch s.Client = client; s.Kind {
	case Git, Bitbucket:
		s.Client = credential.Git
	case OCIModule:
		s.Client = credential.Docker
	}
	return s
}

const (
	maxAddress = 16 << 10 // a signed URL, or one that holds an ssh key, takes a few kilobytes
	maxShown   = 2048
)

// unfit returns the fault of text that no client should be handed.
func unfit(text string) (fault Source, found bool) {
	const fix = "correct the source"
	switch {
	case text == "":
		return invalid("the source is empty", fix), true
	case len(text) > maxAddress:
		return skipped("the source is longer than the limit of 16 KiB"), true
	case strings.ContainsFunc(text, unicode.IsControl):
		return controlCharacter(), true
	case text[0] == '-':
		return invalid("the source starts with a dash, so a program may take it for an option", fix), true
	}
	return Source{}, false
}

func controlCharacter() Source {
	return invalid("the source holds a control character", "correct the source")
}

const hidden = "***"

var (
	harmlessParameters = []string{"ref", "depth", "archive", "tag", "digest", "version", "ref_type"}
	secretWords        = []string{"token", "secret", "key", "pass", "sig"}
)

// Redact returns an address without its login, and without the values of
// parameters that could be one.
func Redact(address string) string {
	text, _ := redact(address)
	return text
}

// HasLogin reports whether a password or token is written in an address.
func HasLogin(address string) bool {
	_, hadLogin := redact(address)
	return hadLogin
}

// redact works on the text, since a URL that does not parse can hold a login too.
func redact(address string) (text string, hadLogin bool) {
	text, hadLogin = hideUser(address)
	text, query, hasQuery := strings.Cut(text, "?")
	if hasQuery {
		parameters := strings.Split(query, "&")
		for i, parameter := range parameters {
			key, _, hasValue := strings.Cut(parameter, "=")
			if !hasValue {
				parameters[i] = hidden
			} else if !slices.Contains(harmlessParameters, key) {
				parameters[i] = key + "=" + hidden
				hadLogin = hadLogin || slices.ContainsFunc(secretWords, func(word string) bool {
					return strings.Contains(strings.ToLower(key), word)
				})
			}
		}
		text += "?" + strings.Join(parameters, "&")
	}
	if len(text) > maxShown {
		text = text[:80] + "..."
	}
	return text, hadLogin
}

// hideUser hides all from the scheme to the last @ that may end a login. A password
// that was not escaped can hold any character, so after "name:" that is the last @
// of all, but for one in a parameter such as ref, or before an image's digest.
func hideUser(address string) (text string, hadLogin bool) {
	start := 0
	if scheme, _, found := strings.Cut(address, "://"); found && !strings.ContainsAny(scheme, "/@?") {
		start = len(scheme) + len("://")
	} else if strings.HasPrefix(address, "git::") {
		start = len("git::")
	}
	candidate := address[start:]
	if i := strings.LastIndex(candidate, "@sha256:"); i >= 0 {
		candidate = candidate[:i]
	}
	if i := strings.LastIndex(candidate, "ref="); i >= 0 && !strings.ContainsAny(candidate[i:], "/:") {
		candidate = candidate[:i]
	}
	authority, _, _ := strings.Cut(candidate, "/")
	name, _, hasColon := strings.Cut(authority, ":")
	if !hasColon || strings.ContainsAny(name, "@[") && start == 0 {
		candidate = authority
	}
	end := strings.LastIndexByte(candidate, '@')
	if end < 0 || candidate[:end] == "git" {
		return address, false
	}
	user := candidate[:end]
	return address[:start] + hidden + address[start+end:], strings.Contains(user, ":") ||
		len(user) >= credential.ShortestToken
}
