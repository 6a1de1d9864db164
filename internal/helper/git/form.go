package git

import "strings"

// A form is a way to give git a login. A header's is the name of its scheme.
type form string

const (
	passwordForm form = "password"
	basicHeader  form = "Basic"
	bearerHeader form = "Bearer"
)

// challenges are the schemes that the host offered in WWW-Authenticate.
type challenges struct {
	any                         bool
	basic, bearer, digest, ntlm bool
}

// add takes in one header, which may hold several challenges. Commas separate
// those as well as their parameters, so a scheme is a word after a comma that
// no equals sign follows.
func (c *challenges) add(header string) {
	for part := range strings.SplitSeq(withoutQuoted(header), ",") {
		word, rest, _ := strings.Cut(strings.TrimSpace(part), " ")
		if word == "" || strings.Contains(word, "=") || strings.HasPrefix(strings.TrimSpace(rest), "=") {
			continue
		}
		c.any = true
		switch strings.ToLower(word) {
		case "basic":
			c.basic = true
		case "bearer":
			c.bearer = true
		case "digest":
			c.digest = true
		case "ntlm":
			c.ntlm = true
		}
	}
}

func withoutQuoted(header string) string {
	var kept []byte
	quoted := false
	for i := 0; i < len(header); i++ {
		switch c := header[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted:
			kept = append(kept, c)
		}
	}
	return string(kept)
}

// formForHost returns the form that the host needs, whatever git's other helpers
// are. curl sends a password only in a scheme that the host has offered.
func (q query) formForHost() form {
	offered := q.challenges
	switch {
	case offered.basic, offered.digest, offered.ntlm:
		return passwordForm
	case offered.bearer:
		return bearerHeader
	case offered.any:
		return basicHeader
	case !q.state.continued():
		return passwordForm // git passes on no challenge after a redirect
	case q.state.hadChallenge:
		return q.state.form
	}
	return basicHeader // two refusals, and neither said what the host takes
}
