// Package dockerconfig reads and writes the logins of docker's config.json.
package dockerconfig

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
)

// TokenUser is the username by which a helper marks an identity token.
const TokenUser = "<token>"

// An Entry is one member of "auths". It may hold no login.
type Entry struct {
	Server     string                // the entry's key
	Line       int                   // counted from 1
	Credential credential.Credential // its Password is unset if the entry holds none
	Err        error                 // why the entry cannot be read
	// Auth is what the member "auth" holds by itself, which is all that tofu reads.
	// Without that member, podman too finds the entry empty.
	Auth    credential.Credential
	HasAuth bool
	// HasRegistryToken is set if docker sends a token from here, whatever a helper says.
	HasRegistryToken bool
}

// isEmpty reports whether the entry is only the mark that docker leaves for a
// login that a helper keeps.
func (l Entry) isEmpty() bool { return l.Err == nil && !l.Credential.Password.IsSet() }

type fields struct {
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	Auth          string `json:"auth,omitempty"`
	IdentityToken string `json:"identitytoken,omitempty"`
	RegistryToken string `json:"registrytoken,omitempty"`
}

// Logins returns the entries of a config in their order. Of a key that is there
// twice, the last counts, as it does for docker. A config without "auths" is
// taken for the older .dockercfg, which is that object alone. Errors name a line
// and nothing of the text.
func Logins(src []byte) ([]Entry, error) {
	members, _, err := Entries(src)
	if err != nil {
		return nil, err
	}
	logins := make([]Entry, 0, len(members))
	seen := make(map[string]bool, len(members))
	for _, m := range slices.Backward(members) {
		if seen[m.Name] {
			continue
		}
		seen[m.Name] = true
		login := Entry{Server: m.Name, Line: m.Line}
		var e fields
		if json.Unmarshal(m.Value, &e) != nil {
			login.Err = fmt.Errorf("line %d is not a docker login", m.Line)
		} else {
			username, password, _ := splitAuth(e.Auth)
			login.Auth = credential.Credential{Username: username, Password: credential.NewSecret(password)}
			login.HasAuth, login.HasRegistryToken = e.Auth != "", e.RegistryToken != ""
			login.Credential, login.Err = e.decode(m.Line)
		}
		logins = append(logins, login)
	}
	slices.Reverse(logins)
	return logins, nil
}

// Entries returns the members of "auths", undecoded. In the older .dockercfg they
// are the file's own members, and isFlat is true.
func Entries(src []byte) (entries []jsondoc.Member, isFlat bool, _ error) {
	members, err := jsondoc.Members(src)
	isAuths := func(m jsondoc.Member) bool { return strings.EqualFold(m.Name, "auths") }
	if !slices.ContainsFunc(members, isAuths) {
		return members, true, err
	}
	for _, m := range members {
		if !isAuths(m) {
			continue
		}
		inner, err := m.Members()
		if err != nil {
			return nil, false, err
		}
		entries = append(entries, inner...)
	}
	return entries, false, nil
}

func (e fields) decode(line int) (credential.Credential, error) {
	switch {
	case e.IdentityToken != "":
		e.Username, e.Password = TokenUser, e.IdentityToken
	case e.Auth != "":
		var ok bool
		e.Username, e.Password, ok = splitAuth(e.Auth)
		if !ok {
			return credential.Credential{},
				fmt.Errorf(`line %d has an "auth" that is not the base64 of user:password`, line)
		}
	}
	switch {
	case e.Password != "":
		return credential.Credential{Username: e.Username, Password: credential.NewSecret(e.Password)}, nil
	case e.RegistryToken != "":
		return credential.Credential{},
			fmt.Errorf(`line %d has only a "registrytoken", which no credential helper can pass on`, line)
	}
	return credential.Credential{}, nil
}

// splitAuth decodes an "auth". The kubelet takes one without its padding, and
// docker drops NULs around the password.
func splitAuth(auth string) (username, password string, ok bool) {
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(auth, "=\r\n"))
	username, password, ok = strings.Cut(credential.TrimLineEnd(string(pair)), ":")
	return username, strings.Trim(password, "\x00"), ok && err == nil
}

// Render returns a config that holds these logins, in the clear.
func Render(logins []Entry) ([]byte, error) {
	entries := map[string]fields{}
	for _, l := range logins {
		c := l.Credential
		if c.Username == TokenUser {
			entries[l.Server] = fields{IdentityToken: c.Password.Reveal()}
		} else {
			entries[l.Server] = fields{Username: c.Username, Password: c.Password.Reveal(), Auth: c.Basic().Reveal()}
		}
	}
	return json.Marshal(map[string]map[string]fields{"auths": entries})
}

// Server returns the key of "auths" under which clients look for a target.
func Server(t credential.Target) string {
	if t.Host() == credential.DockerHub && t.Path == nil {
		return credential.DockerHubIndex
	}
	return strings.Join(append([]string{t.Host()}, t.Path...), "/")
}
