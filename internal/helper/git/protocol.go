package git

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"credd/internal/credential"
	"credd/internal/helper"
	"credd/internal/wire"
)

// statePrefix tells our state from that of other helpers, which we also get.
const statePrefix = "credd:"

// A query is what git sent.
type query struct {
	request   wire.Request
	complete  bool // it names a protocol and a host; a missing one is no wildcard
	ephemeral bool
	// What this git announced that it can take.
	authType, state bool
}

// readQuery reads key=value lines up to a blank line or the end. Its errors
// quote nothing, since any line may be a password.
func readQuery(r io.Reader) (query, error) {
	q := query{request: wire.Request{Client: credential.Git}}
	hasHost := false
	for lines, atEnd := bufio.NewReader(helper.Limit(r)), false; !atEnd; {
		line, err := lines.ReadString('\n')
		if atEnd = errors.Is(err, io.EOF); err != nil && !atEnd {
			return query{}, err
		}
		if line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); line == "" {
			break
		}
		key, value, ok := strings.Cut(line, "=")
		if !ok || !credential.FitsLine(line) {
			return query{}, errors.New("the input has a line that is not key=value, or that holds a CR or NUL")
		}
		hasHost = hasHost || key == "host" || key == "url"
		q.set(key, value)
	}
	q.complete = hasHost && q.request.Address.Scheme != ""
	return q, nil
}

func (q *query) set(key, value string) {
	address, offered := &q.request.Address, &q.request.Offered
	switch key {
	case "protocol":
		address.Scheme = value
	case "host":
		address.Host = value
	case "path":
		address.Path = value
	case "url": // git never sends it, but people who try a helper by hand do
		*address = wire.ParseAddress(value)
	case "username":
		offered.Username, offered.EmptyUsername = value, value == ""
	case "password":
		offered.Password = credential.NewSecret(value)
	case "authtype":
		offered.AuthType = value
	case "credential":
		offered.Encoded = credential.NewSecret(value)
	case "oauth_refresh_token":
		offered.RefreshToken = credential.NewSecret(value)
	case "password_expiry_utc":
		if seconds, err := strconv.ParseInt(value, 10, 64); err == nil && seconds > 0 {
			offered.Expires = time.Unix(seconds, 0)
		}
	case "ephemeral":
		q.ephemeral = !isFalse(value)
	case "capability[]":
		q.authType = q.authType || value == "authtype"
		q.state = q.state || value == "state"
	case "state[]":
		if id, ours := strings.CutPrefix(value, statePrefix); ours {
			q.request.Rejected = id
		}
	}
}

func isFalse(value string) bool {
	switch strings.ToLower(value) {
	case "", "0", "false", "no", "off":
		return true
	}
	return false
}

// A reply is the lines for git. It is printed whole or not at all.
type reply struct {
	text   []byte
	broken bool
}

func (r *reply) add(key, value string) {
	r.broken = r.broken || !credential.FitsLine(value)
	r.text = append(r.text, key+"="+value+"\n"...)
}

func (r *reply) addSecret(key string, value credential.Secret) {
	if value.IsSet() {
		r.add(key, value.Reveal())
	}
}

// render returns the answer to q, in the best form that this git can take.
func (q query) render(resp wire.Response) ([]byte, error) {
	var r reply
	c := resp.Credential
	// A second try is worth it once, and only if Vault may have something newer.
	retry := q.state && resp.ValueID != "" && q.request.Rejected == ""
	if q.authType {
		r.add("capability[]", "authtype")
	}
	if retry {
		r.add("capability[]", "state")
		r.add("state[]", statePrefix+resp.ValueID)
		r.add("continue", "1")
	}
	if q.authType && !resp.Remembered {
		// git passes a password on to every other helper, and `store` writes it
		// to disk. None of them keeps this form.
		r.add("authtype", "Basic")
		r.addSecret("credential", c.Basic())
		r.add("ephemeral", "1")
	} else {
		if c.HasUsername() {
			r.add("username", c.Username)
		}
		r.addSecret("password", c.Password)
		if q.authType {
			if c.AuthType != "" {
				r.add("authtype", c.AuthType)
			}
			r.addSecret("credential", c.Encoded)
		}
		r.addSecret("oauth_refresh_token", c.RefreshToken)
	}
	if !c.Expires.IsZero() {
		r.add("password_expiry_utc", strconv.FormatInt(c.Expires.Unix(), 10))
	}
	if r.broken {
		return nil, errors.New("the credential holds a line break or NUL, which git's protocol cannot carry")
	}
	return r.text, nil
}
