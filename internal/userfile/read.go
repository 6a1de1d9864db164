// Package userfile reads small text files as people save them.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that Read accepts.
const MaxBytes = 1 << 20

// ErrTooLarge is for a text of more than MaxBytes, whose name the caller adds.
var ErrTooLarge = errors.New("it is larger than the limit of 1 MiB")

// Check refuses, before it is opened, a file that is too large, and a pipe or a
// device, which might never end.
func Check(info fs.FileInfo) error {
	switch {
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() > MaxBytes:
		return ErrTooLarge
	}
	return nil
}

// Read returns a file's text, as Decode does.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return Decode(raw)
}

// Decode honours and drops a byte order mark.
func Decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// CheckLineEnds refuses a text whose lines end in CR alone. No client reads that
// as the end of a line, so one comment would hide the whole file.
func CheckLineEnds(text []byte) error {
	text = bytes.TrimSpace(text)
	if bytes.ContainsRune(text, '\r') && !bytes.ContainsRune(text, '\n') {
		return errors.New("its lines end in a CR that no LF follows (a lone carriage return), so they read as one line")
	}
	return nil
}
