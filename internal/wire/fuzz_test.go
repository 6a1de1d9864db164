package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
)

// settles checks that whatever is read can be written, and then stays the same.
func settles[M any](t *testing.T, input []byte, read func(io.Reader) (M, error), write func(io.Writer, M) error) {
	m, err := read(bytes.NewReader(input))
	if err != nil {
		fixed := []error{errMalformed, errTooLarge, errVersion, io.EOF, io.ErrUnexpectedEOF}
		if !slices.ContainsFunc(fixed, func(e error) bool { return errors.Is(err, e) }) {
			t.Fatal("the error is not one of those that quote nothing")
		}
		return
	}
	var first, second bytes.Buffer
	_ = write(&first, m)
	if m, err = read(bytes.NewReader(first.Bytes())); err != nil {
		t.Fatal(err)
	}
	if _ = write(&second, m); !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Fatal("the message changed on a round trip")
	}
}

func FuzzRead(f *testing.F) {
	f.Add("\x01\x03get\x02\x03git\x04\x06h.test\x07\x00\x08\x01p\x09\x0217", true)
	f.Add("\x0d\x01m\x0f\x019\x10\x00\x12\x02-1\x14\x01u\x13\x01s\xff\x00", true)
	f.Add("\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", true)
	f.Add("crd\x01\xff\xff\xff\xff", false)
	f.Add("GET / HTTP/1.1\r\n", false)
	f.Fuzz(func(t *testing.T, text string, framed bool) {
		input := []byte(text)
		if framed {
			var b bytes.Buffer
			_ = append(newMessage(), text...).send(&b)
			input = b.Bytes()
		}
		settles(t, input, ReadRequest, WriteRequest)
		settles(t, input, ReadResponse, WriteResponse)
	})
}
