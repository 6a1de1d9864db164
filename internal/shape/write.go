package shape

import (
	"maps"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/failure"
)

// Write returns a copy of data from which Read would give this client login.
// It sets the kind of field that the client prefers, so that a docker password
// and a tofu token in one secret leave each other alone. It refuses to replace or
// hide anything but the client's earlier login.
func (s Spec) Write(
	data credential.Fields, client credential.Client, login credential.Credential,
) (credential.Fields, error) {
	docs, err := s.documents(data)
	if err != nil {
		return nil, err
	}
	names, _ := preference(client)
	data, err = s.writeFields(data, docs, client, named(without(data, docs), names...), login.Password)
	if err != nil {
		return nil, err
	}
	return s.writeUser(data, client, login.Username)
}

// writeFields puts a password in the field that the rule names, or else in these, or
// else in a new one of the kind that the client prefers. docs are those of data.
func (s Spec) writeFields(
	data credential.Fields, docs []document, client credential.Client, fields []Field, password credential.Secret,
) (credential.Fields, error) {
	if own := documentsFor(client, docs); len(own) > 0 {
		return nil, failure.Fault.
			Failf("the field %q holds a whole credentials file, which credd does not edit", own[0].field).
			WithHint("update the file in Vault")
	}
	if s.Password != nil {
		fields = []Field{s.Password}
	}
	names, _ := preference(client)
	data, err := setAll(data, orDefault(fields, names[0]), password, "password")
	if err != nil {
		return nil, err
	}
	return data, s.checkStillRead(docs, data)
}

func (s Spec) writeUser(data credential.Fields, client credential.Client, user string) (credential.Fields, error) {
	switch {
	case !client.Traits().HasUsername:
	case s.Username == "":
		return setAll(data, orDefault(s.userFields(data), userNames[0]), credential.NewSecret(user), "username")
	case s.Username != user:
		return nil, failure.Fault.Failf("the rule fixes the username as %q", s.Username).
			WithHint("log in under that name, or take `username` out of the rule")
	}
	return data, nil
}

func orDefault(fields []Field, name string) []Field {
	if len(fields) == 0 {
		return []Field{{name}}
	}
	return fields
}

// checkStillRead fails if one of docs is no longer a document in the changed data.
func (s Spec) checkStillRead(docs []document, changed credential.Fields) error {
	kept, _ := s.documents(changed) // it fails only for a field that is missing
	for _, d := range docs {
		if !slices.ContainsFunc(kept, func(k document) bool { return slices.Equal(k.field, d.field) }) {
			return failure.Fault.
				Failf("storing the login would hide the credentials file in the field %q", d.field).
				WithHint("give this client a rule with a path of its own")
		}
	}
	return nil
}

// setAll sets fields that all hold the same value. Where they differ, one of them
// is some other secret.
func setAll(
	data credential.Fields, fields []Field, text credential.Secret, ruleKey string,
) (credential.Fields, error) {
	if len(fields) > 1 {
		if _, err := agreed(data, fields, ruleKey); err != nil {
			return nil, err
		}
	}
	for _, f := range fields {
		var err error
		data, err = f.set(data, 0, text)
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// set returns a copy of data in which f holds text. data is the object that the
// first depth names of f lead to.
func (f Field) set(
	data credential.Fields, depth int, text credential.Secret,
) (credential.Fields, error) {
	name, isLast := f[depth], depth == len(f)-1
	old := data[name].Reveal()
	isEmpty := old == "" || old == "null"
	value := jsondoc.Quote(text)
	switch {
	case isLast && !isEmpty && (old[0] == '{' || old[0] == '['):
		return nil, wouldReplace(f, "an object or a list")
	case !isLast && !isEmpty && old[0] != '{':
		return nil, wouldReplace(f[:depth+1], "a value that is not an object")
	case !isLast:
		inner, err := f.set(jsondoc.Split(data[name]), depth+1, text)
		if err != nil {
			return nil, err
		}
		value = jsondoc.Join(inner)
	}
	changed := credential.Fields{}
	maps.Copy(changed, data)
	changed[name] = value
	return changed, nil
}

func wouldReplace(f Field, what string) error {
	return failure.Fault.Failf("the field %q holds %s, which the login would replace", f, what).
		WithHint("name another field in the rule, or change the secret in Vault")
}
