package migrate

import (
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/shape"
)

// A secret is the data at one Vault path, as the daemon reads it for one client.
type secret struct {
	fields credential.Fields
	read   shape.Reader
}

// plainSecret reads fields as a rule does that names none of them.
func plainSecret(fields credential.Fields, client credential.Client) secret {
	return secret{fields, shape.Spec{}.Open(fields, client)}
}

// secretFor returns the secret for one host's logins, as far as one can hold them.
func secretFor(logins []*credfile.Login) secret {
	first := logins[0]
	if document := mainFormat(first.Client).Document; document != nil {
		if fields := document(logins); fields != nil {
			return plainSecret(fields, first.Client)
		}
	}
	fields, _ := shape.Spec{}.Write(nil, first.Client, first.Credential) // nothing is in its way
	return plainSecret(fields, first.Client)
}

// gives reports whether the daemon would answer with l.
func (s secret) gives(l *credfile.Login) bool {
	answer, ok := s.answerTo(l, l.Credential.Username)
	return ok && l.Is(answer)
}

// answerTo returns what the daemon would answer when it is asked about l's address
// and this user.
func (s secret) answerTo(l *credfile.Login, user string) (credential.Credential, bool) {
	query := shape.Query{Client: l.Client}
	query.Target, _ = l.Target()
	query.Spelled.Scheme, query.Spelled.Host, query.Spelled.Path = credential.SplitURL(l.URL)
	if l.Client.Traits().SendsUsername {
		query.Username = user
	}
	result, err := s.read(query)
	return result.Credential, err == nil && result.Found
}
