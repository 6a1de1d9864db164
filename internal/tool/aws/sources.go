package aws

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

// A KeyKind is a way in which the AWS CLI gets keys.
type KeyKind string

// The kinds.
const (
	StoredKeys  KeyKind = "keys" // in variables, or in a file
	AssumedRole KeyKind = "role"
	WebIdentity KeyKind = "web identity"
	SSO         KeyKind = "sso"
	Console     KeyKind = "console login"
	Process     KeyKind = "process"
)

// A KeySource is a variable, or else a setting, from which the AWS CLI would get keys.
type KeySource struct {
	Kind     KeyKind
	Variable string
	Setting  string
	File     string
	Line     int
	// CreddProfile is the aws_profile that a Process asks credd for, if any.
	CreddProfile string
}

func (s KeySource) String() string {
	if s.Variable != "" {
		return s.Variable
	}
	return fmt.Sprintf("%s at %s:%d", s.Setting, s.File, s.Line)
}

// KeySources returns where the AWS CLI would get keys for a profile that AWS_PROFILE
// names, in its order. It uses the first, and fails if that does. For a profile named
// by --profile it passes over the variables. With none, it asks the machine it runs on.
// A file that cannot be read gives an error, beside the sources of the rest.
func KeySources(home, profile string) ([]KeySource, error) {
	configPath, credentialsPath := string(userConfig(home)), credentialsFile(home)
	config, err := readSections(configPath)
	credentials, credentialsErr := readFile(credentialsPath)
	inConfig := func(key string) KeySource { return config.find(profileHeader(profile)).source(key, configPath) }
	inCredentials := func(key string) KeySource { return credentials.find(profile).source(key, credentialsPath) }
	inEither := func(key string) KeySource { return cmp.Or(inCredentials(key), inConfig(key)) }

	role, webToken := inEither("role_arn"), inEither("web_identity_token_file")
	if webToken.Setting != "" {
		role = KeySource{} // it is the role of the web identity
	}
	var sources []KeySource
	add := func(kind KeyKind, s KeySource) {
		if s.Variable != "" || s.Setting != "" {
			s.Kind = kind
			sources = append(sources, s)
		}
	}
	add(StoredKeys, variable("AWS_ACCESS_KEY_ID"))
	add(AssumedRole, role)
	add(WebIdentity, variable("AWS_WEB_IDENTITY_TOKEN_FILE"))
	add(WebIdentity, webToken)
	add(SSO, cmp.Or(inEither("sso_account_id"), inEither("sso_role_name")))
	add(StoredKeys, inCredentials(accessKey))
	add(Console, inEither("login_session"))
	add(Process, inCredentials(process))
	add(Process, inConfig(process))
	add(StoredKeys, inConfig(accessKey))
	return sources, errors.Join(err, credentialsErr)
}

func credentialsFile(home string) string {
	return userFile("AWS_SHARED_CREDENTIALS_FILE", home, "credentials")
}

func variable(name string) KeySource {
	if os.Getenv(name) == "" {
		return KeySource{}
	}
	return KeySource{Variable: name}
}

// source returns the zero KeySource for a setting that the section lacks.
func (s *section) source(key, file string) KeySource {
	found := s.last(key)
	if found.key == "" {
		return KeySource{}
	}
	source := KeySource{Setting: key, File: file, Line: found.line}
	if key == process {
		source.CreddProfile = found.calledProfile()
	}
	return source
}
