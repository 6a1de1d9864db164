package wire

import (
	"io"
	"strconv"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
)

// Never renumber or reuse a tag: after an upgrade, the new helpers ask the daemon
// that was running before it.
const (
	tagOp byte = iota + 1
	tagClient
	tagScheme
	tagHost
	tagPath
	tagValueID
	tagUsername
	tagPassword
	tagExpires
	tagAuthType
	tagEncoded
	tagRefreshToken
	tagFailure
	tagHint
	tagKind
	tagFound
	tagRemembered
	tagKeepFor
	tagListedServer
	tagListedUser
	tagBody
	tagName
	_
	tagVault
	_
	tagCaller
	tagProgram
	tagSessionToken
	tagNeedsLogin
	tagFinal
	_
	tagDeclined
	tagVaultAddr
	tagCall
	tagForAnyHost
	tagFlagPath
	tagPID
	tagParentPID
	tagNotice
)

func (req *Request) fields(f *field) {
	f.text(tagOp, (*string)(&req.Op))
	f.text(tagClient, (*string)(&req.Client))
	f.text(tagScheme, &req.Address.Scheme)
	f.text(tagHost, &req.Address.Host)
	f.text(tagPath, &req.Address.Path)
	f.text(tagValueID, &req.Rejected)
	f.text(tagName, &req.Name)
	f.credential(&req.Offered)
	f.text(tagVaultAddr, &req.VaultAddr)
	f.text(tagCaller, &req.Caller)
	f.text(tagProgram, &req.Program)
	f.number(tagPID, &req.PID)
	f.number(tagParentPID, &req.ParentPID)
	f.text(tagCall, (*string)(&req.Call))
	f.text(tagBody, &req.Body)
}

// fields takes the failure apart from resp, whose own may be nil.
func (resp *Response) fields(f *field, cause *failure.Error) {
	if f.carry(tagFailure, resp.Failure != nil, cause.Message) {
		cause.Message, resp.Failure = f.value, cause
	}
	f.text(tagHint, &cause.Hint)
	kind := int64(cause.Kind)
	f.number(tagKind, &kind)
	if kind >= 0 && kind <= int64(failure.Absent) {
		cause.Kind = failure.Kind(kind)
	}
	f.flag(tagNeedsLogin, &cause.NeedsLogin)
	f.text(tagVault, &cause.Vault)
	f.flag(tagFinal, &cause.Final)

	f.flag(tagFound, &resp.Found)
	f.credential(&resp.Credential)
	f.flag(tagRemembered, &resp.Remembered)
	f.text(tagValueID, &resp.ValueID)
	f.number(tagKeepFor, (*int64)(&resp.KeepFor))
	f.logins(&resp.Logins)
	f.text(tagBody, &resp.Body)
	f.flag(tagDeclined, &resp.Declined)
	f.flag(tagForAnyHost, &resp.ForAnyHost)
	f.text(tagFlagPath, &resp.FlagPath)
	f.text(tagNotice, &resp.Notice)
}

func (f *field) credential(c *credential.Credential) {
	if f.carry(tagUsername, c.HasUsername(), c.Username) {
		c.Username, c.EmptyUsername = f.value, f.value == ""
	}
	f.secret(tagPassword, &c.Password)
	f.time(tagExpires, &c.Expires)
	f.text(tagAuthType, &c.AuthType)
	f.secret(tagEncoded, &c.Encoded)
	f.secret(tagRefreshToken, &c.RefreshToken)
	f.secret(tagSessionToken, &c.SessionToken)
}

// A field is shown each part of a message in turn, so that one list of the
// parts serves both directions. With out set it writes those that have a value.
// Otherwise it is one field that was received, and sets the part of its tag.
type field struct {
	out *message

	tag      byte
	value    string
	username string // of the listed login that is being received
}

// carry writes value if it is present, or reports whether f was received for tag.
func (f *field) carry(tag byte, present bool, value string) (received bool) {
	if f.out != nil && present {
		f.out.field(tag, value)
	}
	return f.out == nil && f.tag == tag
}

func (f *field) text(tag byte, text *string) {
	if f.carry(tag, *text != "", *text) {
		*text = f.value
	}
}

func (f *field) flag(tag byte, set *bool) {
	if f.carry(tag, *set, "") {
		*set = true
	}
}

func (f *field) number(tag byte, n *int64) {
	if f.carry(tag, *n != 0, strconv.FormatInt(*n, 10)) {
		*n, _ = strconv.ParseInt(f.value, 10, 64) // anything else is zero
	}
}

func (f *field) time(tag byte, t *time.Time) {
	var seconds int64
	if f.out != nil && !t.IsZero() {
		seconds = t.Unix()
	}
	f.number(tag, &seconds)
	if f.out == nil && f.tag == tag {
		*t = time.Unix(seconds, 0)
	}
}

func (f *field) secret(tag byte, s *credential.Secret) {
	if f.carry(tag, s.IsSet(), s.Reveal()) {
		*s = credential.NewSecret(f.value)
	}
}

// logins carries each as its user, if any, and then its server.
func (f *field) logins(list *[]Listed) {
	if f.out != nil {
		for _, l := range *list {
			f.text(tagListedUser, &l.Username)
			f.out.field(tagListedServer, l.Server)
		}
		return
	}
	f.text(tagListedUser, &f.username)
	if f.tag == tagListedServer {
		*list, f.username = append(*list, Listed{f.value, f.username}), ""
	}
}

// WriteRequest sends req.
func WriteRequest(w io.Writer, req Request) error {
	m := newMessage()
	req.fields(&field{out: &m})
	return m.send(w)
}

// ReadRequest receives one request.
func ReadRequest(r io.Reader) (Request, error) {
	var req Request
	err := receive(r, maxRequest, func(tag byte, value string) {
		req.fields(&field{tag: tag, value: value})
	})
	return req, err
}

// WriteResponse sends resp.
func WriteResponse(w io.Writer, resp Response) error {
	var cause failure.Error
	if resp.Failure != nil {
		cause = *resp.Failure
	}
	m := newMessage()
	resp.fields(&field{out: &m}, &cause)
	return m.send(w)
}

// ReadResponse receives one response.
func ReadResponse(r io.Reader) (Response, error) {
	var (
		resp  Response
		cause failure.Error
		f     field
	)
	err := receive(r, maxResponse, func(tag byte, value string) {
		f.tag, f.value = tag, value
		resp.fields(&f, &cause)
	})
	return resp, err
}
