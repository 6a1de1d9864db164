package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
)

var (
	login = credential.Credential{
		Username: "u", Password: credential.NewSecret("p\n\x00\xff"), Expires: time.Unix(2e9, 0),
		AuthType: "Bearer", Encoded: credential.NewSecret("e"), RefreshToken: credential.NewSecret("r"),
	}
	request = Request{
		Op: Get, Client: credential.Git, Address: credential.ParseAddress("h.test/a/b"), Offered: login, Rejected: "id", Name: "n",
	}
	response = Response{
		Failure: &failure.Error{Kind: failure.Denial, Message: "m", Hint: "h"},
		Found:   true, Credential: login, Remembered: true, ValueID: "id", KeepFor: time.Second,
		Logins: []Listed{{"a", "u"}, {"b", ""}}, Body: "{}",
	}
)

// The daemon of fc4d8a9 reads and writes these bytes. While the helpers do too, an
// upgrade fails no request, and the running daemon keeps its login.
const (
	goldenLogin    = "\x07\x01u\x08\x04p\n\x00\xff\x09\x0a2000000000\x0a\x06Bearer\x0b\x01e\x0c\x01r"
	goldenRequest  = "crd\x01\x00\x00\x00\x48\x01\x03get\x02\x03git\x03\x05https\x04\x06h.test\x05\x03a/b\x06\x02id\x16\x01n" + goldenLogin
	goldenResponse = "crd\x01\x00\x00\x00\x4d\x0d\x01m\x0e\x01h\x0f\x012\x10\x00" + goldenLogin +
		"\x11\x00\x06\x02id\x12\x0a1000000000\x14\x01u\x13\x01a\x13\x01b\x15\x02{}"
)

func frame(body string) string {
	var b strings.Builder
	_ = append(newMessage(), body...).send(&b)
	return b.String()
}

func checkGolden[M any](t *testing.T, want M, golden string, read func(io.Reader) (M, error), write func(io.Writer, M) error) {
	t.Helper()
	var b strings.Builder
	if err := write(&b, want); err != nil || b.String() != golden {
		t.Errorf("%T is written differently: %v", want, err)
	}
	for name, r := range map[string]io.Reader{
		"whole":           strings.NewReader(golden),
		"byte by byte":    iotest.OneByteReader(strings.NewReader(golden)),
		"with later tags": strings.NewReader(frame("\xf0\x03new" + golden[headerSize:] + "\xf1\x00")),
	} {
		if got, err := read(r); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestVersion1(t *testing.T) {
	checkGolden(t, request, goldenRequest, ReadRequest, WriteRequest)
	checkGolden(t, response, goldenResponse, ReadResponse, WriteResponse)
}

func TestRoundTrip(t *testing.T) {
	for name, offered := range map[string]credential.Credential{
		"nothing":             {},
		"empty is not absent": {EmptyUsername: true, Password: credential.NewSecret("")},
		"the largest input":   {Password: credential.NewSecret(strings.Repeat("x", MaxInput))},
	} {
		var b bytes.Buffer
		want := Request{Op: Store, Offered: offered}
		_ = WriteRequest(&b, want)
		if got, err := ReadRequest(&b); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, tt := range map[string]struct {
		input string
		want  error
	}{
		"another version":        {"crd\x02" + goldenRequest[4:], errVersion},
		"another protocol":       {"GET / HTTP/1.1\r\n\r\n", errMalformed},
		"too large, by header":   {"crd\x01\x00\x10\x04\x01", errTooLarge},
		"4 GiB, by header":       {"crd\x01\xff\xff\xff\xff", errTooLarge},
		"bytes after the end":    {goldenRequest + "x", errMalformed},
		"a field past the end":   {frame("\x01\x09get"), errMalformed},
		"a tag without a length": {frame("\x01"), errMalformed},
		"a length of 2^64-1":     {frame("\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), errMalformed},
	} {
		if _, err := ReadRequest(strings.NewReader(tt.input)); !errors.Is(err, tt.want) {
			t.Errorf("%s: got %v, want %v", name, err, tt.want)
		}
	}
	for n := range len(goldenResponse) {
		if _, err := ReadResponse(strings.NewReader(goldenResponse[:n])); err == nil {
			t.Errorf("a response cut at %d bytes was accepted", n)
		}
	}
	if _, err := ReadResponse(strings.NewReader("crd\x01\x02\x00\x00\x01")); !errors.Is(err, errTooLarge) {
		t.Errorf("a response over 32 MiB: got %v", err)
	}
}

func TestTheOtherFieldsKeepTheirTags(t *testing.T) {
	req := Request{VaultAddr: "a", Caller: "41", Program: "git", Call: "c", Body: "b"}
	checkGolden(t, req, frame("\x21\x01a\x1a\x0241\x1b\x03git\x22\x01c\x15\x01b"), ReadRequest, WriteRequest)
	resp := Response{
		Failure:    &failure.Error{Message: "m", NeedsLogin: true, Vault: "v", Final: true},
		Credential: credential.Credential{SessionToken: credential.NewSecret("s")},
		Declined:   true,
		ForAnyHost: true,
		FlagPath:   "secret/h",
	}
	checkGolden(t, resp, frame("\x0d\x01m\x1d\x00\x18\x01v\x1e\x00\x1c\x01s\x20\x00\x23\x00\x24\x08secret/h"), ReadResponse, WriteResponse)
}
