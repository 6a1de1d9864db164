package aws

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/failure"
	"credd/internal/userfile"
)

// The settings that credd reads or writes.
const (
	accessKey     = "aws_access_key_id"
	secretKey     = "aws_secret_access_key"
	sessionToken  = "aws_session_token"
	securityToken = "aws_security_token" // the former name of sessionToken
	process       = "credential_process"
	sourceProfile = "source_profile"
)

// A ConfigFile is the path of a file in the format of ~/.aws/config.
type ConfigFile string

// userFile returns the file that a variable names, or else the one in ~/.aws.
func userFile(variable, home, name string) string {
	path := cmp.Or(os.Getenv(variable), "~/.aws/"+name)
	underHome, ok := strings.CutPrefix(path, "~/")
	if ok {
		path = filepath.Join(home, underHome)
	}
	absolute, _ := filepath.Abs(path) // It fails only when the file could not be opened either.
	return absolute
}

func userConfig(home string) ConfigFile {
	return ConfigFile(userFile(configVariable, home, "config"))
}

// sections is one of AWS's files, less its comments. It may hold secrets.
type sections []*section

type section struct {
	header   string // what is between the brackets, as profileHeader gives it for a profile
	settings []setting
}

type setting struct {
	key, value string
	text       string // as it was written, with the lines that are nested under it
}

// readSections takes a missing file for an empty one, as AWS's clients do.
func readSections(path string) (sections, error) {
	text, err := userfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Fault.Failf("cannot read an AWS file: %v", err).WithHint("check %s", path)
	}
	return parseSections(string(text)), nil
}

// parseSections passes over what it does not understand, and joins sections of
// the same name, as the SDK for Go does.
func parseSections(text string) sections {
	var all sections
	byHeader := map[string]*section{}
	current := &section{} // what comes before the first header belongs to none
	for line := range strings.FieldsFuncSeq(text, isLineBreak) {
		line = strings.TrimRight(line, " \t")
		trimmed := strings.TrimSpace(line)
		switch {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case trimmed[0] == '[':
			header := parseHeader(trimmed)
			if byHeader[header] == nil {
				byHeader[header] = &section{header: header}
				all = append(all, byHeader[header])
			}
			current = byHeader[header]
		default:
			current.addLine(line)
		}
	}
	return all
}

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' }

func parseHeader(line string) string {
	inside, _, _ := strings.Cut(line[1:], "]")
	words := strings.Fields(inside)
	if len(words) > 1 && words[0] == "profile" {
		return profileHeader(strings.Trim(strings.Join(words[1:], " "), `"'`))
	}
	return strings.Join(words, " ")
}

func profileHeader(name string) string {
	switch {
	case name == "default":
		return name
	case strings.Contains(name, " "):
		return `profile "` + name + `"`
	}
	return "profile " + name
}

// profileName undoes profileHeader. It is empty for a section of another kind.
func (s *section) profileName() string {
	name, ok := strings.CutPrefix(s.header, "profile ")
	if !ok && name != "default" {
		return ""
	}
	return strings.Trim(name, `"`)
}

func (s *section) addLine(line string) {
	at := strings.IndexAny(line, "=:")
	indented := line[0] == ' ' || line[0] == '\t'
	key := strings.ToLower(strings.TrimSpace(line[:max(at, 0)]))
	last := len(s.settings) - 1
	// The CLI lets a process's arguments go on over several lines.
	argument := last >= 0 && s.settings[last].key == process && strings.HasPrefix(key, "-")
	nested := last >= 0 && (at < 0 || s.settings[last].value == "") && !isSecret(key)
	switch {
	case indented && (argument || nested):
		s.settings[last].text += line + "\n"
	case key != "":
		value := strings.TrimSpace(withoutComment(line[at+1:]))
		s.settings = append(s.settings, setting{key, unquote(value), line + "\n"})
	}
}

func withoutComment(value string) string {
	for _, start := range []string{" #", " ;", "\t#", "\t;"} {
		value, _, _ = strings.Cut(value, start)
	}
	return value
}

func unquote(value string) string {
	last := len(value) - 1
	if last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return value[1:last]
	}
	return value
}

// isSecret also knows the settings that login tools keep beside AWS's own.
func isSecret(key string) bool {
	endings := []string{"secret", "key", "password", "token"}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(key, ending) })
}

// find returns a section, which is empty and not in the file if there is none.
func (all sections) find(header string) *section {
	for _, s := range all {
		if s.header == header {
			return s
		}
	}
	return &section{header: header}
}

func (all sections) text() string {
	var text strings.Builder
	for _, s := range all {
		text.WriteString("[" + s.header + "]\n")
		for _, setting := range s.settings {
			text.WriteString(setting.text)
		}
	}
	return text.String()
}

func (s *section) last(key string) setting {
	for _, setting := range slices.Backward(s.settings) {
		if setting.key == key {
			return setting
		}
	}
	return setting{}
}

func (s *section) get(key string) string { return s.last(key).value }

func (s *section) set(key, value string) {
	s.remove(func(other string) bool { return other == key })
	s.settings = append(s.settings, setting{key, value, key + " = " + value + "\n"})
}

func (s *section) remove(matches func(key string) bool) {
	s.settings = slices.DeleteFunc(s.settings, func(setting setting) bool { return matches(setting.key) })
}

func (s *section) hasKeys() bool { return s.get(accessKey) != "" && s.get(secretKey) != "" }

// otherSource returns a setting, other than a process, from which the profile
// gets keys. Each of them wins over a process.
func (s *section) otherSource() (key string, found bool) {
	for _, setting := range s.settings {
		if isSource(setting.key) {
			return setting.key, true
		}
	}
	return "", false
}

func isSource(key string) bool {
	return strings.HasPrefix(key, "sso_") || slices.Contains([]string{
		accessKey, "role_arn", sourceProfile, "credential_source", "web_identity_token_file", "login_session",
	}, key)
}
