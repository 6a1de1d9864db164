package credential

import "strings"

// An Address is what a client asked about, as it spelled it. A Target is its
// normal form.
type Address struct {
	Scheme, Host, Path string
}

// ParseAddress splits [scheme://]host[/path].
func ParseAddress(url string) Address {
	scheme, host, path := SplitURL(url)
	return Address{scheme, host, path}
}

// Login returns the user[:password] that is written before the host, or "".
func (a Address) Login() string {
	login, _ := CutUser(a.Host)
	return login
}

// HasLogin reports whether a web URL has a password or a token before its host.
func (a Address) HasLogin() bool {
	return a.NormalHost() != "" && (strings.Contains(a.Login(), ":") || len(a.Login()) >= ShortestToken)
}

// WithoutLogin returns the URL less what can hold a secret: its login, its query and
// its fragment.
func (a Address) WithoutLogin() string {
	_, rest := CutUser(a.Host)
	if a.Path != "" {
		rest += "/" + a.Path
	}
	return a.Scheme + "://" + rest[:strings.IndexAny(rest+"?", "?#")]
}

// Bare is [Address.WithoutLogin] for a URL that someone has pasted. It returns the zero
// Address if a later @ leaves in doubt where the host starts, as when a password has a /.
func (a Address) Bare() Address {
	if rest := a.Host + "/" + a.Path; strings.Contains(rest[strings.IndexAny(rest, "/?#"):], "@") {
		return Address{}
	}
	return ParseAddress(a.WithoutLogin())
}

// NormalHost returns the host as [Target.Host] does, or "" if this is no web URL.
func (a Address) NormalHost() string {
	target, _ := ParseTarget(Git, a.WithoutLogin()) // the zero Target has no host
	return target.Host()
}
