package netrc

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"credd/internal/credential"
	"credd/internal/failure"
)

// Some releases of curl read a line into 4,096 bytes, and cut a longer one.
const maxLineBytes = 4095

// Format returns the line that gives a machine this login. A value is in quotes
// only where it has to be, since curl reads them only from 7.84 on. The error
// says why the login cannot be written, and quotes nothing.
func Format(machine string, login credential.Credential) (credential.Secret, error) {
	var words []string
	for _, pair := range [][2]string{
		{"machine", machine}, {"login", login.Username}, {"password", login.Password.Reveal()},
	} {
		keyword := pair[0]
		value, err := quote(pair[1])
		if err != nil {
			return credential.Secret{}, fmt.Errorf("netrc cannot hold a %s that %w", keyword, err)
		}
		words = append(words, keyword, value)
	}
	line := strings.Join(words, " ") + "\n"
	if len(line) > maxLineBytes {
		return credential.Secret{}, errors.New("netrc cannot hold a login of more than 4 KiB")
	}
	return credential.NewSecret(line), nil
}

// FormatPlain is [Format] for the clients that read quotes differently, or not at all.
// It fails for a login that is not [IsPlain].
func FormatPlain(machine string, login credential.Credential) (credential.Secret, error) {
	line, err := Format(machine, login)
	if err == nil && (!IsPlain(login.Username) || !IsPlain(login.Password.Reveal())) {
		return credential.Secret{}, errors.New("the login needs quotes in a netrc, which tofu would send as part of it: " +
			`it has a space, a \ or a letter that is not ASCII, or starts with " or #`)
	}
	return line, err
}

// Lines is a file that is being put together, with one line for each machine.
type Lines struct {
	text      strings.Builder
	byMachine map[string]credential.Secret
}

// Add appends a machine's line, unless that is there. It fails if the machine has another.
func (l *Lines) Add(machine string, line credential.Secret) error {
	earlier, repeated := l.byMachine[machine]
	switch {
	case repeated && earlier.Equal(line):
		return nil
	case repeated:
		return failure.Fault.Failf("%s has two logins, and netrc tells no ports or paths apart", machine).
			WithHint("ask for one of its URLs at a time")
	case l.byMachine == nil:
		l.byMachine = map[string]credential.Secret{}
	}
	l.byMachine[machine] = line
	l.text.WriteString(line.Reveal())
	return nil
}

// Has reports whether there is a line for an entry's machine, as written or in lower case.
func (l *Lines) Has(e Entry) bool {
	return l.byMachine[e.Machine].IsSet() || l.byMachine[strings.ToLower(e.Machine)].IsSet()
}

// Text returns the lines in the order in which they were added.
func (l *Lines) Text() credential.Secret { return credential.NewSecret(l.text.String()) }

// IsPlain reports whether every client reads a value as it stands. Python takes a
// backslash for an escape even outside quotes.
func IsPlain(value string) bool {
	written, err := quote(value)
	return err == nil && written == value && !strings.Contains(value, `\`)
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\t", `\t`)

func quote(value string) (string, error) {
	isControl := func(r rune) bool { return r != '\t' && unicode.IsControl(r) }
	needsQuotes := func(r rune) bool { return r == ' ' || r == '\t' || r > unicode.MaxASCII }
	switch strings.ToLower(value) {
	case "":
		return "", errors.New("is empty")
	case "machine", "default", "macdef":
		// curl acts on these while it passes over another host's entry, quoted or not.
		return "", errors.New("is one of its own keywords")
	}
	switch {
	case strings.ContainsFunc(value, isControl):
		return "", errors.New("has a line break or another control character")
	case strings.ContainsFunc(value, needsQuotes), value[0] == '"', value[0] == '#':
		return `"` + escapes.Replace(value) + `"`, nil
	}
	return value, nil
}
