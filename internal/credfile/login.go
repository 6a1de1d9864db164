package credfile

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"credd/internal/credential"
)

// A Login is one entry of a credentials file, and what its client makes of it.
type Login struct {
	Client     credential.Client
	Credential credential.Credential
	// URL is what the client asks a helper about, as the entry spells it. Pattern
	// is the rule that would take the entry's place. Both are empty if the entry
	// is for no one host.
	URL, Pattern string
	Key          string // as the file spells it, if it has keys; it may hold a secret

	File  string // a path, or what stands for one in a message
	Line  int    // 0 if it has none
	Index int    // by which its [Format] knows the entry

	HiddenBy *Login // an entry of the same file that its client takes in its place

	// Each of these is a reason in words, and empty where there is none.
	Unused string // why no client would use it today
	Unfit  string // why credd cannot take its place, though it is in use
	Keep   string // why it has to stay on disk even if credd serves it
}

// InUse reports whether a client would log in with the entry today.
func (l *Login) InUse() bool { return l.Unused == "" }

// Target returns the entry's address in normal form, if it has one.
func (l *Login) Target() (credential.Target, bool) {
	target, err := credential.ParseTarget(l.Client, l.URL)
	return target, err == nil
}

// Host returns the entry's host and port in normal form, or "".
func (l *Login) Host() string {
	target, _ := l.Target()
	return target.Host()
}

// Request returns the URL that leads a client to this entry, with the user if the
// client can ask for one. That may be a token, so it is not for showing.
func (l *Login) Request() string {
	if !l.Client.Traits().SendsUsername {
		return l.URL
	}
	a := credential.ParseAddress(l.URL)
	return (&url.URL{Scheme: a.Scheme, User: url.User(l.Credential.Username), Host: a.Host, Path: "/" + a.Path}).String()
}

// Where returns the entry's file and line.
func (l *Login) Where() string {
	if l.Line == 0 {
		return l.File
	}
	return l.File + ":" + strconv.Itoa(l.Line)
}

// Shadow takes logins in the order in which a client tries them, and marks as
// unused each one that an earlier login for the same host covers.
func Shadow(logins []*Login, covers func(earlier, later *Login) bool) {
	tried := map[string][]*Login{}
	for _, later := range logins {
		host := later.Host()
		if !later.InUse() || host == "" {
			continue
		}
		for _, earlier := range tried[host] {
			if covers(earlier, later) {
				earlier.Hide(later)
				break
			}
		}
		if later.InUse() {
			tried[host] = append(tried[host], later)
		}
	}
}

// Hide records that the client takes l and never gets to another entry.
func (l *Login) Hide(other *Login) {
	other.Unused, other.HiddenBy = l.Where()+" is used in its place", l
}

// Is reports whether c is the same login.
func (l *Login) Is(c credential.Credential) bool {
	return l.Credential.Username == c.Username && l.Credential.Password.Equal(c.Password)
}

// User returns the username for showing, and "" if it may be the secret: some
// hosts take a token as the name, with any password or none.
func (l *Login) User() string {
	name, password := l.Credential.Username, l.Credential.Password
	outweighsPassword := len(name) >= credential.ShortestToken &&
		password.Len() < credential.ShortestToken
	if outweighsPassword && !strings.Contains(name, "@") ||
		slices.Contains([]string{"", "x-oauth-basic", name}, password.Reveal()) {
		return ""
	}
	return name
}
