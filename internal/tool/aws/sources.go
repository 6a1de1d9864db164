package aws

import (
	"cmp"
	"fmt"
	"os"
	"slices"
)

// A KeySource is a variable, or else a setting, from which the AWS CLI would get keys.
type KeySource struct {
	Variable string
	Setting  string
	File     string
	Line     int
	// CreddProfile is the aws_profile that a credential_process asks credd for, if any.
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
// No client gets keys from a file that cannot be read, so that has no sources.
func KeySources(home, profile string) []KeySource {
	configPath, credentialsPath := string(userConfig(home)), credentialsFile(home)
	config, _ := readSections(configPath)
	credentials, _ := readFile(credentialsPath)
	inConfig := func(key string) KeySource { return config.find(profileHeader(profile)).source(key, configPath) }
	inCredentials := func(key string) KeySource { return credentials.find(profile).source(key, credentialsPath) }
	inEither := func(key string) KeySource { return cmp.Or(inCredentials(key), inConfig(key)) }

	role, webToken := inEither("role_arn"), inEither("web_identity_token_file")
	if webToken.Setting != "" {
		role = KeySource{} // it is the role of the web identity
	}
	candidates := []KeySource{
		variable("AWS_ACCESS_KEY_ID"),
		role,
		variable("AWS_WEB_IDENTITY_TOKEN_FILE"),
		webToken,
		cmp.Or(inEither("sso_account_id"), inEither("sso_role_name")),
		inCredentials(accessKey),
		inEither("login_session"),
		inCredentials(process),
		inConfig(process),
		inConfig(accessKey),
	}
	return slices.DeleteFunc(candidates, func(s KeySource) bool { return s == KeySource{} })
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
