// Package netrc reads and writes .netrc files as curl does, and so as git does.
package netrc

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"credd/internal/credential"
	"credd/internal/userfile"
)

// An Entry is the login of one machine, or the default for every other.
type Entry struct {
	Machine    string // as written; empty for the default
	Default    bool
	Credential credential.Credential // its Password is unset if the entry has none
	// HasMore is set if there is a second password, which curl ignores: an `account`,
	// or a `password` that a later one replaces.
	HasMore bool
	Line    int
	// Continues marks a further login under the `machine` of the entry before it,
	// which cannot be taken out while this one stays.
	Continues bool
	// Doubt says why versions of curl would send different logins for it, if they would.
	Doubt string

	spans []userfile.Span
}

// Parse returns the entries in their order. curl takes the first one that has
// the host, in any letter case, and the URL's user if it names one. An error
// names a line and nothing of the text.
func Parse(text []byte) ([]Entry, error) {
	s := scanner{text: text, line: 1}
	return s.entries()
}

// ParseStrictly is [Parse], but it also fails where curl would not read what the
// writer meant, and might take one machine's login for another's.
func ParseStrictly(text []byte) ([]Entry, error) {
	s := scanner{text: text, line: 1}
	entries, err := s.entries()
	if s.doubt != nil {
		return nil, s.doubt
	}
	return entries, err
}

func (s *scanner) entries() ([]Entry, error) {
	var entries []Entry
	missing := "" // the doubt about a keyword, which extends to the entry of the next one
	for keyword, ok := s.next(); ok; keyword, ok = s.next() {
		s.doubtSpaces(keyword)
		inherited := missing
		missing = ""
		switch name := strings.ToLower(keyword.text); name {
		case "macdef":
			s.skipMacro()
		case "default":
			spans := []userfile.Span{keyword.span}
			entries = append(entries, Entry{Default: true, Line: keyword.line, spans: spans})
		case "machine", "login", "password", "account":
			s.doubtComment()
			before := *s
			value, hasValue := s.next()
			if name != "password" {
				s.doubtSpaces(value)
			}
			if !hasValue {
				break
			}
			isKeyword, isInDoubt := s.judgeValue(keyword, value)
			if isInDoubt {
				missing = fmt.Sprintf("line %d has `%s` with no value after it, which versions of curl read differently",
					keyword.line, name)
			}
			if isKeyword {
				*s = before // the word is read again, as it was meant
				if name != "machine" {
					break
				}
				value = word{span: userfile.Span{Start: s.at, End: s.at}}
			}
			switch last := len(entries) - 1; {
			case name == "machine":
				entries = append(entries, Entry{Line: keyword.line})
			case last >= 0 && name != "account" && entries[last].isComplete():
				entries = append(entries, Entry{
					Machine: entries[last].Machine, Default: entries[last].Default,
					Line: keyword.line, Continues: true,
				})
			}
			if len(entries) > 0 {
				entries[len(entries)-1].set(name, keyword, value)
			}
		}
		if last := len(entries) - 1; last >= 0 {
			entries[last].Doubt = cmp.Or(entries[last].Doubt, inherited, missing)
		}
	}
	if s.err != nil {
		return nil, s.err
	}
	spreadDoubt(entries)
	return entries, nil
}

// spreadDoubt marks each entry that curl gets to, or not, by how it reads an earlier one.
func spreadDoubt(entries []Entry) {
	doubts := map[string]string{} // by machine, and the default's under ""
	for i, e := range entries {
		machine := strings.ToLower(e.Machine)
		doubts[machine] = cmp.Or(e.Doubt, doubts[machine], doubts[""])
		entries[i].Doubt = doubts[machine]
	}
}

func (e *Entry) isComplete() bool {
	return e.Credential.Username != "" && e.Credential.Password.IsSet()
}

func (e *Entry) set(name string, keyword, value word) {
	e.spans = append(e.spans, keyword.span, value.span)
	switch name {
	case "machine":
		e.Machine = value.text
	case "login":
		e.Credential.Username = value.text
	case "password":
		e.HasMore = e.HasMore || e.Credential.Password.IsSet()
		e.Credential.Password = credential.NewSecret(value.text)
	case "account":
		e.HasMore = true
	}
}

// Without returns text less some of the entries that [Parse] found in it.
// Comments and macros stay.
func Without(text []byte, gone []Entry) []byte {
	var spans []userfile.Span
	for _, e := range gone {
		spans = append(spans, e.spans...)
	}
	return userfile.Cut(text, spans)
}

// Only returns just some of the entries that [Parse] found in text, each on a line, and
// with its words spelled as they were.
func Only(text []byte, kept []Entry) []byte {
	var only []byte
	for _, e := range kept {
		for _, span := range e.spans {
			only = append(append(only, text[span.Start:span.End]...), ' ')
		}
		only[len(only)-1] = '\n'
	}
	return only
}

type word struct {
	text string
	span userfile.Span
	line int
}

type scanner struct {
	text     []byte
	at, line int
	err      error
	doubt    error // the first thing that curl reads, but not as it was meant
}

// doubtSpaces looks for a space that joins two words, as one pasted from a web page does.
func (s *scanner) doubtSpaces(w word) {
	isOdd := func(r rune) bool { return r > unicode.MaxASCII && unicode.IsSpace(r) }
	if s.doubt == nil && strings.ContainsFunc(w.text, isOdd) && s.text[w.span.Start] != '"' {
		s.doubt = fmt.Errorf("line %d has a non-breaking space, or another that curl takes for a letter", w.line)
	}
}

// doubtComment looks for a # where a keyword's value should be. curl may take it
// for a comment, and the next line's first word for the value.
func (s *scanner) doubtComment() {
	if s.doubt == nil && bytes.HasPrefix(bytes.TrimLeft(s.text[s.at:], " \t"), []byte("#")) {
		s.doubt = fmt.Errorf("line %d has a value that starts with #, and so needs double quotes", s.line)
	}
}

var keywords = []string{"machine", "default", "login", "password", "account", "macdef"}

// judgeValue looks for a keyword whose value was left out. Depending on its version,
// curl then takes the next word for the value, or takes the value for empty.
func (s *scanner) judgeValue(keyword, value word) (isKeyword, isInDoubt bool) {
	next := strings.ToLower(string(s.text[value.span.Start:value.span.End]))
	if value.line != keyword.line {
		isKeyword = slices.Contains(keywords, next)
		return isKeyword, isKeyword || s.text[keyword.span.End] != '\n'
	}
	isKeyword = next == "machine" || next == "password" && strings.EqualFold(keyword.text, "login")
	return isKeyword, isKeyword
}

const spaces = " \t\r\n\v\f"

func isSpace(c byte) bool { return strings.IndexByte(spaces, c) >= 0 }

// next returns the next word that is not in a comment.
func (s *scanner) next() (word, bool) {
	for s.at < len(s.text) && s.err == nil {
		switch c := s.text[s.at]; {
		case c == '#', c == '\n':
			s.skipLine()
		case isSpace(c):
			s.at++
		default:
			start := s.at
			text := s.read()
			return word{text, userfile.Span{Start: start, End: s.at}, s.line}, s.err == nil
		}
	}
	return word{}, false
}

var unescaped = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t'}

// read consumes one word, which may be in double quotes.
func (s *scanner) read() string {
	start := s.at
	if s.text[start] != '"' {
		for s.at < len(s.text) && !isSpace(s.text[s.at]) {
			s.at++
		}
		return string(s.text[start:s.at])
	}
	var text []byte
	escaped := false
	for s.at++; s.at < len(s.text) && s.text[s.at] != '\n'; s.at++ {
		c := s.text[s.at]
		switch {
		case escaped && unescaped[c] != 0:
			text = append(text, unescaped[c])
		case !escaped && c == '"':
			s.at++
			return string(text)
		case escaped || c != '\\':
			text = append(text, c)
		}
		escaped = !escaped && c == '\\'
	}
	s.err = fmt.Errorf("line %d has a quote that is not closed", s.line)
	return ""
}

// skipLine consumes the rest of the line, and returns it without its newline.
func (s *scanner) skipLine() []byte {
	line, rest, _ := bytes.Cut(s.text[s.at:], []byte("\n"))
	s.at = len(s.text) - len(rest)
	s.line++
	return line
}

// skipMacro consumes a macro's name and body, which an empty line ends.
func (s *scanner) skipMacro() {
	s.skipLine()
	for s.at < len(s.text) {
		if len(bytes.TrimRight(s.skipLine(), "\r")) == 0 {
			return
		}
	}
}
