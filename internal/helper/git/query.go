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

// A query is what git sent.
type query struct {
	request    wire.Request
	complete   bool // it names a protocol and a host; a missing one is no wildcard
	ephemeral  bool
	hadHeader  bool // the username was a header's placeholder
	challenges challenges
	state      state // of our last answer to this caller
	// What this git announced that it can take.
	takesHeader, takesState bool
}

// headerHasWorked reports whether git asks again after it has approved our header.
// Approving uses up the state, whereas a refusal keeps that or drops the username.
func (q query) headerHasWorked() bool { return q.hadHeader && q.ephemeral && !q.state.isSet() }

// readQuery reads key=value lines up to a blank line or the end. Its errors
// quote nothing, since any line may be a password.
func readQuery(r io.Reader) (query, error) {
	q := query{request: wire.Request{Client: credential.Git}}
	hasHost := false
	lines := bufio.NewReader(helper.Limit(r))
	for atEnd := false; !atEnd; {
		line, err := lines.ReadString('\n')
		atEnd = errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return query{}, err
		}
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if line == "" {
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
		*address = credential.ParseAddress(value)
	case "username":
		offered.Username, q.hadHeader = strings.CutPrefix(value, placeholder)
		offered.EmptyUsername = value == ""
	case "password":
		offered.Password = credential.NewSecret(value)
	case "authtype":
		offered.AuthType = value
	case "credential":
		offered.Encoded = credential.NewSecret(value)
	case "oauth_refresh_token":
		offered.RefreshToken = credential.NewSecret(value)
	case "password_expiry_utc":
		seconds, err := strconv.ParseInt(value, 10, 64)
		if err == nil && seconds > 0 {
			offered.Expires = time.Unix(seconds, 0)
		}
	case "ephemeral":
		q.ephemeral = !helper.IsFalse(value)
	case "capability[]":
		q.takesHeader = q.takesHeader || value == "authtype"
		q.takesState = q.takesState || value == "state"
	case "wwwauth[]":
		q.challenges.add(value)
	case "state[]":
		q.state.set(value)
	}
}
