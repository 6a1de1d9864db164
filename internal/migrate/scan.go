package migrate

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/tool/docker"
	"credd/internal/tool/git"
	"credd/internal/tool/tofu"
	"credd/internal/userfile"
)

// finders has a line for each tool that keeps logins on disk.
func finders() []credfile.Finder {
	return []credfile.Finder{git.Logins(), docker.Logins(), tofu.Logins()}
}

func finderOf(client credential.Client) credfile.Finder {
	all := finders()
	return all[slices.IndexFunc(all, func(f credfile.Finder) bool { return f.Client == client })]
}

// A scanned is the credentials files as they are at one moment.
type scanned struct {
	names  []string         // of the files that the user has named
	chosen []*credfile.File // to import from
	rest   []*credfile.File // the tools' other files, whose logins have to keep working
}

func scan(names []string) (scanned, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return scanned{}, failure.Fault.Failf("HOME is not set").
			WithHint("set it, or give the file on stdin with `-`")
	}
	var known []*credfile.File
	for _, finder := range finders() {
		known = append(known, finder.Find(home)...)
	}
	if len(names) == 0 {
		for _, file := range known {
			keepIfShared(file)
		}
		return scanned{chosen: known}, nil
	}

	found := scanned{names: names}
	for _, file := range known {
		if slices.ContainsFunc(names, file.IsAt) {
			found.chosen = append(found.chosen, file)
		} else {
			found.rest = append(found.rest, file)
		}
	}
	for _, name := range names {
		if slices.ContainsFunc(found.chosen, func(f *credfile.File) bool { return f.IsAt(name) }) {
			continue
		}
		file, err := readNamed(name)
		if err != nil {
			return scanned{}, err
		}
		guard(home, file.Logins)
		found.chosen = append(found.chosen, file)
	}
	return found, nil
}

// guard has the tool look at the logins of a file that is not one of its own.
func guard(home string, logins []*credfile.Login) {
	if len(logins) == 0 {
		return
	}
	if finder := finderOf(logins[0].Client); finder.Guard != nil {
		finder.Guard(home, logins)
	}
}

func keepIfShared(file *credfile.File) {
	for _, l := range file.Logins {
		if others := file.Format.SharedWith; others != "" {
			l.Keep = others + " read this file too; name it on the command line to clean it"
		}
	}
}

// readNamed reads a file that is in none of the tools' places.
func readNamed(name string) (*credfile.File, error) {
	raw, err := userfile.ReadRaw(name)
	if err != nil {
		return nil, failure.Fault.Failf("cannot read %s: %v", name, cause(err)).
			WithHint("name a credentials file, or give `-` to read stdin")
	}
	format := recognise(filepath.Base(name), raw)
	if format == nil {
		return nil, failure.Fault.Failf("%s is not a credentials file that credd knows", name).
			WithHint("it reads %s; give Kubernetes Secrets on stdin, with `-`", knownFiles())
	}
	return load(format, name, raw), nil
}

// load reads a file for which no tool's config says how it is used.
func load(format *credfile.Format, name string, raw []byte) *credfile.File {
	file := format.Load(name, raw)
	format.Judge(file.Logins)
	return file
}

func formats() []*credfile.Format {
	var all []*credfile.Format
	for _, finder := range finders() {
		all = append(all, finder.Formats...)
	}
	return all
}

// recognise returns the format that a file's text has, or else the one that its
// name promises, so that a broken file gets its own format's error. It returns
// nil for neither.
func recognise(name string, raw []byte) *credfile.Format {
	text, _ := userfile.Decode(raw)
	text = bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\r"), []byte("\n"))
	var named *credfile.Format
	for _, format := range formats() {
		if format.Fits(text) {
			return format
		}
		if slices.Contains(format.Names, strings.ToLower(name)) {
			named = format
		}
	}
	return named
}

func knownFiles() string {
	var names []string
	for _, format := range formats() {
		names = append(names, format.Names[0])
	}
	return strings.Join(names, ", ")
}

func (s scanned) others() []*credfile.Login { return credfile.Logins(s.rest) }

// A fingerprint is equal for two entries with the same login for the same address.
type fingerprint [sha256.Size]byte

func fingerprintOf(l *credfile.Login) fingerprint {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q",
		l.Client, l.URL, l.Credential.Username, l.Credential.Password.Reveal()))
}

var errLoginsChanged = failure.Fault.Failf("the logins on disk keep changing; no client was wired, and nothing was removed").
	WithHint("import again once the program that changes them has finished")

// checkCurrent reads the files again, and returns errLoginsChanged if they now have
// other logins.
func (s scanned) checkCurrent() error {
	now, err := scan(s.names)
	if err != nil {
		return err
	}
	all := func(s scanned) []*credfile.Login { return credfile.Logins(slices.Concat(s.chosen, s.rest)) }
	same := func(a, b *credfile.Login) bool { return fingerprintOf(a) == fingerprintOf(b) }
	if !slices.EqualFunc(all(s), all(now), same) {
		return errLoginsChanged
	}
	return nil
}

func (s scanned) unreadable() []error {
	var errs []error
	for _, file := range s.chosen {
		if file.Err != nil {
			errs = append(errs, unreadable(file))
		}
	}
	return errs
}

func unreadable(file *credfile.File) error {
	return failure.Fault.Failf("cannot read %s: %v", file.Path, cause(file.Err)).
		WithHint("correct it, and run `credd import` again")
}

// cause drops the operation and the path from an error of the file system.
func cause(err error) string {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err.Error()
	}
	return fmt.Sprint(err)
}

func itemsOf(files []*credfile.File) []*Item {
	var items []*Item
	for _, l := range credfile.Logins(files) {
		items = append(items, &Item{Login: l})
	}
	return items
}
