package git

import (
	"errors"
	"io"
	"strconv"

	"credd/internal/credential"
)

// A reply is the lines for git. It is printed whole or not at all.
type reply struct {
	text   []byte
	broken bool
}

// reply returns a login from Vault in the form that next names.
func (q query) reply(c credential.Credential, next state) *reply {
	r := q.newReply()
	if q.takesState {
		r.add("capability[]", "state")
		for _, line := range next.lines() {
			r.add("state[]", line)
		}
		if next.continued() {
			r.add("continue", "1")
		}
	}
	switch next.form {
	case basicHeader:
		r.addHeader(next.form, c.Basic(), q.request.Offered.Username)
	case bearerHeader:
		r.addHeader(next.form, c.Password, q.request.Offered.Username)
	default:
		r.addLogin(c)
	}
	r.addExpiry(c)
	return r
}

// rememberedReply returns a login as git once stored it.
func (q query) rememberedReply(c credential.Credential) *reply {
	r := q.newReply()
	r.addLogin(c)
	if q.takesHeader {
		if c.AuthType != "" {
			r.add("authtype", c.AuthType)
		}
		r.addSecret("credential", c.Encoded)
	}
	r.addSecret("oauth_refresh_token", c.RefreshToken)
	r.addExpiry(c)
	return r
}

func (q query) newReply() *reply {
	r := new(reply)
	if q.takesHeader {
		r.add("capability[]", "authtype")
	}
	return r
}

// placeholder starts the username that goes with a header. Without one, git's erase
// would match every login that a keychain has for the host. The request's own
// username follows it, since git then forgets that.
const placeholder = "credd-header:"

func (r *reply) addHeader(scheme form, value credential.Secret, requested string) {
	r.add("username", placeholder+requested)
	r.add("authtype", string(scheme))
	r.addSecret("credential", value)
	r.add("ephemeral", "1") // git's `cache` helper would keep even this form
}

func (r *reply) addLogin(c credential.Credential) {
	if c.HasUsername() {
		r.add("username", c.Username)
	}
	r.addSecret("password", c.Password)
}

func (r *reply) addExpiry(c credential.Credential) {
	if !c.Expires.IsZero() {
		r.add("password_expiry_utc", strconv.FormatInt(c.Expires.Unix(), 10))
	}
}

func (r *reply) addSecret(key string, value credential.Secret) {
	if value.IsSet() {
		r.add(key, value.Reveal())
	}
}

func (r *reply) add(key, value string) {
	r.broken = r.broken || !credential.FitsLine(value)
	r.text = append(r.text, key+"="+value+"\n"...)
}

func (r *reply) writeTo(w io.Writer) error {
	if r.broken {
		return errors.New("the credential holds a line break or NUL, which git's protocol cannot carry")
	}
	_, err := w.Write(r.text)
	return err
}
