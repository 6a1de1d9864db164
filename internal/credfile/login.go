package credfile

import (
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
	IsAlias      bool // its client takes this spelling only where the usual one is missing

	File  string // a path, or what stands for one in a message
	Line  int    // 0 if it has none
	Index int    // by which its [Format] knows the entry

	Standing Standing
	// BesideCredd is set if its client's other programs ask credd for this host.
	BesideCredd bool
	// Hides lists the entries that the client would take next, ahead of credd,
	// if this one were gone.
	Hides []*Login

	// Each of these is a reason in words, and empty where there is none.
	Unused  string // why no client would use it today
	Unfit   string // why credd cannot take its place, though it is in use
	Keep    string // why it has to stay on disk even if credd serves it
	Unwired string // why its client would not ask credd if it were gone
}

// A Standing says what becomes of an entry once a rule for its host is wired.
type Standing uint8

// The standings.
const (
	Displaced Standing = iota // the client stops reading it
	Guarded                   // it would be displaced, so setup wires the host only if told to
	Preferred                 // the client still takes it, and does not ask credd
)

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

// Where returns the entry's file and line.
func (l *Login) Where() string {
	if l.Line == 0 {
		return l.File
	}
	return l.File + ":" + strconv.Itoa(l.Line)
}

// WithoutSecrets returns a URL less its user, query and fragment, which is where
// people put tokens. It returns "" if an @ leaves in doubt where the host starts.
func WithoutSecrets(url string) string {
	scheme, authority, path := credential.SplitURL(url)
	if end := strings.IndexAny(authority, "?#"); end >= 0 {
		authority, path = authority[:end], authority[end:]+path
	}
	if strings.Contains(path, "@") {
		return ""
	}
	if end := strings.IndexAny(path, "?#"); end >= 0 {
		path = path[:end]
	}
	_, host := credential.CutUser(authority)
	return scheme + "://" + host + "/" + path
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
	other.Unused = l.Where() + " is used in its place"
	if other.Standing == Preferred {
		l.Hides = append(l.Hides, other)
	}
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

// A Finder is what credd knows of the logins that one tool keeps on disk.
type Finder struct {
	Client  credential.Client
	Formats []*Format
	// Find reads the files that the tool keeps for this user, and judges each
	// login by the tool's own config. It leaves out files that do not exist.
	Find func(home string) []*File
	// Guard sets Unfit on each login whose rule would hide one that the tool keeps
	// in a helper. Find does that for its own files. It may be nil.
	Guard func(home string, logins []*Login)
	// Document returns the secret for logins of one host that a username and a
	// password cannot hold, and nil for those that they can. It may be nil.
	Document func(logins []*Login) credential.Fields
	// Advise returns what the user should know once these logins of one host have
	// moved. It may be nil.
	Advise func(logins []*Login) []error
	// Writable is set for a tool with a login command, which has to keep working.
	Writable bool
}
