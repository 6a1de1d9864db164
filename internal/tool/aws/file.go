package aws

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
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
	path := userfile.ExpandHome(cmp.Or(os.Getenv(variable), "~/.aws/"+name), home)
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
	key   string
	value string         // the rest of its line, less any comment
	more  []continuation // the lines that are indented under it
	line  int
}

type continuation struct {
	text string
	line int
}

// readFile takes a missing file for an empty one, as AWS's clients do.
func readFile(path string) (sections, error) { return read(path, strings.TrimSpace) }

// readSections is readFile for a config file, whose headers have several spellings.
func readSections(path string) (sections, error) { return read(path, configHeader) }

func read(path string, normal func(header string) string) (sections, error) {
	text, err := userfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Fault.Failf("cannot read an AWS file: %v", err).WithHint("check %s", path)
	}
	return parseSections(string(text), normal), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseSections reads as the AWS CLI does, where a line continues a setting if it is
// indented further than that. Where the CLI would refuse the file, it follows the SDK
// for Go, which passes over a strange line and joins sections of the same name.
func parseSections(text string, normal func(header string) string) sections {
	var all sections
	byHeader := map[string]*section{}
	current := &section{} // what comes before the first header belongs to none
	const noSetting = math.MaxInt
	settingIndent := noSetting
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		trimmed := strings.TrimSpace(line)
		indent := strings.Index(line, trimmed)
		switch {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case indent > settingIndent:
			last := &current.settings[len(current.settings)-1]
			last.more = append(last.more, continuation{trimmed, i + 1})
		case trimmed[0] == '[':
			inside, _, _ := strings.Cut(trimmed[1:], "]")
			header := normal(inside)
			if byHeader[header] == nil {
				byHeader[header] = &section{header: header}
				all = append(all, byHeader[header])
			}
			current, settingIndent = byHeader[header], noSetting
		default:
			if s, ok := parseSetting(trimmed, i+1); ok {
				current.settings, settingIndent = append(current.settings, s), indent
			}
		}
	}
	return all
}

func parseSetting(text string, line int) (setting, bool) {
	at := strings.IndexAny(text, "=:")
	if at <= 0 {
		return setting{}, false
	}
	key := strings.ToLower(strings.TrimSpace(text[:at]))
	return setting{key: key, value: strings.TrimSpace(withoutComment(text[at+1:])), line: line}, true
}

// nested returns the settings that are indented under s.
func (s setting) nested() (inner []setting) {
	for _, c := range s.more {
		if parsed, ok := parseSetting(c.text, c.line); ok {
			inner = append(inner, parsed)
		}
	}
	return inner
}

// commandLine returns the value of a process, whose arguments may go on over several lines.
func (s setting) commandLine() string {
	line := s.value
	for _, c := range s.more {
		line += " " + c.text
	}
	return line
}

func configHeader(inside string) string {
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
			text.WriteString(strings.TrimSpace(setting.key+" = "+setting.value) + "\n")
			for _, c := range setting.more {
				text.WriteString("  " + c.text + "\n")
			}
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

func (s *section) get(key string) string { return unquote(s.last(key).value) }

func (s *section) set(key, value string) {
	s.remove(func(other string) bool { return other == key })
	s.settings = append(s.settings, setting{key: key, value: value})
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
