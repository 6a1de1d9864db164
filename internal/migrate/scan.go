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
	"credd/internal/tool"
	"credd/internal/tool/lookup"
	"credd/internal/userfile"
)

// A scanned is the credentials files as they are at one moment.
type scanned struct {
	names  []string         // of the files that the user has named
	chosen []*credfile.File // to import from
	items  []*Item          // in those files
	others []*Item          // in the tools' other files, which have to keep working
}

func scan(names []string) (scanned, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return scanned{}, failure.Fault.Failf("HOME is not set").
			WithHint("set it, or give the file on stdin with `-`")
	}
	machine := tool.Read(lookup.Scope{Home: home, Lasting: true})
	known, judge := machine.Files(), newJudge(machine)
	found, isChosen := scanned{names: names}, map[string]bool{}
	for _, file := range known {
		if len(names) == 0 {
			keepIfShared(file)
		}
		if len(names) == 0 || slices.ContainsFunc(names, file.IsAt) {
			found.chosen, isChosen[file.Path] = append(found.chosen, file), true
		}
	}
	for _, item := range judge.known(known) {
		if isChosen[item.File] {
			found.items = append(found.items, item)
		} else {
			found.others = append(found.others, item)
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
		found.chosen, found.items = append(found.chosen, file), append(found.items, judge.named(file)...)
	}
	return found, nil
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

// recognise returns the format that a file's text has, or else the one that its
// name promises, so that a broken file gets its own format's error. It returns
// nil for neither.
func recognise(name string, raw []byte) *credfile.Format {
	text, _ := userfile.Decode(raw)
	text = bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\r"), []byte("\n"))
	var named *credfile.Format
	for _, format := range tool.Formats() {
		if format.Fits(text) {
			return format
		}
		if slices.Contains(format.Names, strings.ToLower(name)) {
			named = format
		}
	}
	return named
}

// mainFormat returns the format in which Vault keeps several logins of a client's host.
func mainFormat(client credential.Client) *credfile.Format {
	all := tool.Formats()
	return all[slices.IndexFunc(all, func(f *credfile.Format) bool { return f.Client == client })]
}

func knownFiles() string {
	var names []string
	for _, format := range tool.Formats() {
		names = append(names, format.Names[0])
	}
	return strings.Join(names, ", ")
}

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
	same := func(a, b *Item) bool { return fingerprintOf(a.Login) == fingerprintOf(b.Login) }
	if !slices.EqualFunc(slices.Concat(s.items, s.others), slices.Concat(now.items, now.others), same) {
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
