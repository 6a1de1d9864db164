package run

import (
	"strings"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/shape"
)

// A SecretVariable is one --secret.
type SecretVariable struct {
	Name  string
	Path  string // in normal form, so that two spellings lead to one read
	Field string
}

// ParseSecretVariable reads NAME=PATH#FIELD.
func ParseSecretVariable(flag string) (SecretVariable, error) {
	name, rest, _ := strings.Cut(flag, "=")
	path, field, _ := strings.Cut(rest, "#")
	if !config.IsVariableName(name) || path == "" || field == "" {
		return SecretVariable{}, config.FlagError(
			"--secret takes NAME=PATH#FIELD, as in PGPASSWORD=database/creds/app#password")
	}
	template, err := rule.Literal(path).AsPath()
	if err != nil {
		return SecretVariable{}, config.FlagError("--secret " + name + ": that is not a Vault path: " + err.Error())
	}
	return SecretVariable{name, template.String(), field}, nil
}

// valueIn returns the variable's field as text, or as JSON if it is a list or an object.
func (v SecretVariable) valueIn(data credential.Fields) (credential.Secret, error) {
	// A name with a dot in it, such as tls.crt, is first tried whole.
	name := v.Field
	for !data[name].IsSet() {
		outer, inner, _ := strings.Cut(name, ".")
		members := jsondoc.Split(data[outer])
		if members == nil {
			break
		}
		data, name = members, inner
	}
	raw := data[name].Reveal()
	switch {
	case strings.IndexAny(raw, "[{") == 0:
		return data[name], nil
	case raw == "null": // as is the session_token of an IAM user's key
		return credential.Secret{}, failure.Fault.Failf("%s: the field %q is null", v.Path, v.Field).
			WithHint("leave this --secret out, or give the field a value")
	}
	value, err := shape.Field{name}.Text(data)
	if err != nil {
		return value, failure.Fault.Failf("%s: %v", v.Path, err).
			WithHint("add the field, or correct its name after the #")
	}
	return value, nil
}
