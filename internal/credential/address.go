package credential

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
