// Package credential holds the nouns that the rest of credd shares: who asks
// (Client), about what (Target), the answer (Credential) and its failures.
package credential

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"
)

// A Client is one of the protocols that credd answers.
type Client string

// The clients. Docker stands for every program that calls docker's helpers,
// and Tofu for Terraform too.
const (
	Git    Client = "git"
	Docker Client = "docker"
	Tofu   Client = "tofu"
)

// Clients lists every client, in the order in which a default is chosen.
var Clients = []Client{Git, Docker, Tofu}

// ParseClient returns the client with this name, in any letter case.
func ParseClient(name string) (Client, error) {
	for _, c := range Clients {
		if strings.EqualFold(name, string(c)) {
			return c, nil
		}
	}
	return "", fmt.Errorf("%q is not a client: use git, docker or tofu", name)
}

// JoinClients lists clients for a person.
func JoinClients(clients []Client) string {
	names := make([]string, len(clients))
	for i, c := range clients {
		names[i] = string(c)
	}
	return strings.Join(names, ", ")
}

// A Credential is what a client is given, or offers to be stored.
type Credential struct {
	Username string
	Password Secret    // for tofu, the token
	Expires  time.Time // zero if there is no known end

	// The rest is git's alone, and never comes from Vault.
	EmptyUsername bool   // git tells an empty name from none
	AuthType      string // an HTTP authentication scheme
	Encoded       Secret // what follows AuthType in the Authorization header
	RefreshToken  Secret
}

// HasUsername reports whether c names a user, if only the empty one.
func (c Credential) HasUsername() bool { return c.Username != "" || c.EmptyUsername }

// Basic returns the username and password encoded for HTTP's Basic scheme.
func (c Credential) Basic() Secret {
	return NewSecret(base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password.Reveal())))
}

// TrimLineEnd drops what an editor or `echo` adds to a value of one line.
func TrimLineEnd(text string) string {
	if line, ok := strings.CutSuffix(text, "\n"); ok && !strings.Contains(line, "\n") {
		return strings.TrimSuffix(line, "\r")
	}
	return text
}

// FitsLine reports whether text can stand in one line of git's protocol or of
// an HTTP header without ending it.
func FitsLine(text string) bool { return !strings.ContainsAny(text, "\n\r\x00") }
