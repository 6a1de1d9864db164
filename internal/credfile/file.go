package credfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"

	"credd/internal/credential"
	"credd/internal/userfile"
)

// A Format is one kind of credentials file.
type Format struct {
	Client credential.Client
	// Names are what such files are called. Fits recognises one by its text.
	Names []string
	Fits  func(text []byte) bool
	// Parse returns the entries that hold a secret, or may. Its error quotes nothing.
	Parse func(text []byte) ([]*Login, error)
	// Judge marks those of one file's logins that its client would pass over. It is for
	// a file that is in none of the places where the client looks.
	Judge func(logins []*Login)
	// Without returns text less the entries that have these indexes.
	Without func(text []byte, indexes []int) ([]byte, error)
	// SharedWith names other programs that read such a file and cannot ask credd.
	// Caveat says what stops working once logins have been taken out of it.
	SharedWith string
	Caveat     error
	// Document returns the secret for logins of one host that a username and a
	// password cannot hold, and nil for those that they can. It may be nil.
	Document func(logins []*Login) credential.Fields
	// Advise returns what the user should know once these logins of one host have
	// moved. It may be nil.
	Advise func(logins []*Login) []error
}

// A File is a credentials file as it was when it was read.
type File struct {
	Path   string
	Format *Format
	Logins []*Login
	Err    error // why it could not be read

	raw, text *[]byte // pointers, so that fmt does not print them
}

// Read returns the files at those of the paths that exist. A file that has two
// of the paths is read once, under the first.
func (f *Format) Read(paths ...string) []*File {
	var files []*File
	for _, path := range paths {
		if slices.ContainsFunc(files, func(file *File) bool { return file.IsAt(path) }) {
			continue
		}
		raw, err := userfile.ReadRaw(path)
		switch {
		case err == nil:
			files = append(files, f.Load(path, raw))
		case !errors.Is(err, fs.ErrNotExist) && path != os.DevNull:
			files = append(files, &File{Path: path, Format: f, Err: err})
		}
	}
	return files
}

// Load returns the file that has these bytes.
func (f *Format) Load(path string, raw []byte) *File {
	text, err := userfile.Decode(raw)
	file := &File{Path: path, Format: f, Err: err, raw: &raw, text: &text}
	if file.Err == nil && !json.Valid(text) { // to JSON a CR is a space
		file.Err = userfile.CheckLineEnds(text)
	}
	if file.Err == nil {
		file.Logins, file.Err = f.Parse(text)
	}
	for _, l := range file.Logins {
		l.File = path
		if !bytes.HasSuffix(raw, text) {
			l.Keep = "credd edits only files in UTF-8"
		}
	}
	return file
}

// Raw returns the file's bytes. It may be called only if Err is nil.
func (f *File) Raw() []byte { return *f.raw }

// Text is Raw, decoded.
func (f *File) Text() []byte { return *f.text }

// IsAt reports whether path leads to this file.
func (f *File) IsAt(path string) bool { return userfile.SameFile(f.Path, path) }

// Without returns the file's bytes as they were read, and as they would be with
// some of its logins gone. It fails unless the rest then read as they did.
func (f *File) Without(gone []*Login) (before, after []byte, err error) {
	var indexes []int
	isGone := map[*Login]bool{}
	for _, l := range gone {
		indexes, isGone[l] = append(indexes, l.Index), true
	}
	text, err := f.Format.Without(*f.text, indexes)
	if err != nil {
		return nil, nil, err
	}

	want := slices.DeleteFunc(slices.Clone(f.Logins), func(l *Login) bool { return isGone[l] })
	left, err := f.Format.Parse(text)
	same := func(a, b *Login) bool { return a.URL == b.URL && a.Is(b.Credential) }
	if err != nil || !slices.EqualFunc(left, want, same) {
		return nil, nil, errors.New("that would change how the rest of the file is read")
	}
	byteOrderMark := bytes.TrimSuffix(*f.raw, *f.text)
	return *f.raw, slices.Concat(byteOrderMark, text), nil
}

// Logins returns the logins of all the files, in order.
func Logins(files []*File) []*Login {
	var logins []*Login
	for _, file := range files {
		logins = append(logins, file.Logins...)
	}
	return logins
}
