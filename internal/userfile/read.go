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

	"credd/internal/failure"
)

const (
	// MaxBytes is the size of the largest text that credd parses.
	MaxBytes = 1 << 20
	// maxEditedBytes is higher, since the files that credd edits list the hosts of a config.
	maxEditedBytes = 32 << 20
)

// ErrTooLarge is for a text of more than MaxBytes, whose name the caller adds.
var ErrTooLarge = errors.New("it is larger than the limit of 1 MiB")

// Read returns a file's text, as Decode does. The file may be a pipe.
func Read(path string) ([]byte, error) {
	raw, err := readUpTo(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	return Decode(raw)
}

// ReadRaw returns the exact bytes of a file that credd has come across. It does
// not open a pipe or a device, which might never end.
func ReadRaw(path string) ([]byte, error) {
	if err := checkRegular(os.Stat(path)); err != nil {
		return nil, err
	}
	return readUpTo(path, MaxBytes)
}

// ReadIn returns the text of a regular file under root, as Decode does.
func ReadIn(root *os.Root, name string) ([]byte, error) {
	if err := checkRegular(root.Stat(name)); err != nil {
		return nil, err
	}
	raw, err := root.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return Decode(raw)
}

func checkRegular(info fs.FileInfo, err error) error {
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() > MaxBytes:
		return ErrTooLarge
	}
	return nil
}

func readUpTo(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(raw) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	}
	return raw, err
}

// A File is one of the user's files as it was when it was loaded.
type File struct {
	Path   string
	Text   string // the exact bytes, which may hold secrets
	Exists bool
}

// Load reads a file that is to be edited, and need not exist.
func Load(path string) (File, error) {
	raw, err := readUpTo(path, maxEditedBytes)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return File{Path: path, Text: string(raw), Exists: err == nil}, err
	case IsLink(path):
		return File{Path: path}, Unparsable(path, errors.New("it is a link to nothing"))
	}
	return File{Path: path}, nil
}

// Unparsable is the error for a file of the user's that credd cannot understand.
// The cause must quote nothing from the file.
func Unparsable(path string, cause error) error {
	hinted := failure.Fault.Failf("%v", cause).WithHint("correct the file; credd has changed nothing")
	return fmt.Errorf("%s: %w", path, hinted)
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
