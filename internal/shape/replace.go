package shape

import (
	"cmp"
	"encoding/base64"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/gitcredentials"
	"credd/internal/failure"
	"credd/internal/userfile"
)

// Replace returns a copy of data from which Read would answer q with this password.
// Unlike Write, it changes the very field that the client reads, or the account's line
// of a .git-credentials. The username stays, unless q has one.
func (s Spec) Replace(data credential.Fields, q Query, password credential.Secret) (credential.Fields, error) {
	docs, err := s.documents(data)
	if err != nil {
		return nil, err
	}
	if own := documentsFor(q.Client, docs); len(own) > 0 && q.Client == credential.Git {
		data, err = s.replaceLine(data, own, q, password)
	} else {
		data, err = s.writeFields(data, docs, q.Client, passwordFields(without(data, docs), q.Client), password)
		if err == nil && q.Username != "" {
			data, err = s.writeUser(data, q.Client, q.Username)
		}
	}
	if err != nil {
		return nil, err
	}
	result, err := s.Read(data, q)
	if err == nil && !slices.ContainsFunc(textsOf(result.Credential), password.Equal) {
		err = failure.Fault.Failf("the rule answers this host only from a credentials file, so it would not give that login").
			WithHint("give this host a rule of its own")
	}
	return data, err
}

// textsOf returns both places in which a login can have its token.
func textsOf(c credential.Credential) []credential.Secret {
	return []credential.Secret{c.Password, credential.NewSecret(c.Username)}
}

// replaceLine changes the first of git's documents that has the account, and
// otherwise adds the account to the last.
func (s Spec) replaceLine(
	data credential.Fields, docs []document, q Query, password credential.Secret,
) (credential.Fields, error) {
	if n := s.Accounts(data, q); n > 1 && q.Username == "" {
		return nil, failure.Fault.Failf("the field %q has %d accounts for this host", docs[0].field, n).
			WithHint("name one with --username")
	}
	a := q.address()
	request := gitcredentials.Request{Scheme: a.Scheme, Host: a.Host, Path: a.Path, Username: q.Username}
	for _, d := range docs {
		if err := userfile.CheckLineEnds(d.text()); err != nil {
			return nil, brokenDocument(d.field, err)
		}
		if text, found := gitcredentials.Replace(d.text(), request, password); found {
			return d.set(data, text)
		}
	}
	last := docs[len(docs)-1]
	return last.set(data, gitcredentials.Append(last.text(), gitcredentials.Entry{
		Scheme: a.Scheme, Host: a.Host, Path: a.Path, Username: cmp.Or(q.Username, DefaultUsername), Password: password,
	}))
}

// set returns a copy of data in which d has this text, in base64 if it was before.
func (d document) set(data credential.Fields, text []byte) (credential.Fields, error) {
	stored := string(text)
	if raw := d.raw.Reveal(); raw[0] == '"' && unquote(raw) != string(d.text()) {
		stored = base64.StdEncoding.EncodeToString(text)
	}
	return d.field.set(data, 0, credential.NewSecret(stored))
}

// HasDocument reports whether a field of data is a whole credentials file.
func (s Spec) HasDocument(data credential.Fields) bool {
	docs, _ := s.documents(data) // Read reports the fault
	return len(docs) > 0
}
