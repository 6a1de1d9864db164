// Package shape turns the data of a secret into a credential, from its fields
// or from a credentials file that one of them holds.
package shape

import (
	"cmp"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
)

// DefaultUsername goes with a token that names no user. GitLab requires it for
// OAuth tokens, and most hosts accept any name.
const DefaultUsername = "oauth2"

// The fields that are read where a rule names none, in order of preference.
var (
	userNames     = []string{"username", "user", "login"}
	passwordNames = []string{"password"}
	tokenNames    = []string{"token", "access_token", "secret", "pat", "api_key", "value"}
)

// A Spec is what a rule says about the fields. The zero Spec says nothing.
type Spec struct {
	Username      string // a fixed name
	UsernameField Field
	Password      Field
	Document      Field
}

// A Query is what a credential is wanted for.
type Query struct {
	Client   credential.Client
	Target   credential.Target
	Username string // the name in git's request
	// Password is the one in git's store or erase.
	Password credential.Secret
	// Spelled is the target as the client wrote it, if that is known. git and
	// docker compare the entries of their own files with that.
	Spelled credential.Address
	// DocumentsOnly forbids any answer that is not keyed by the target's host.
	DocumentsOnly bool
}

func (q Query) address() credential.Address {
	if q.Spelled.Host != "" {
		return q.Spelled
	}
	address := credential.Address{Scheme: "https", Host: q.Target.Host(), Path: strings.Join(q.Target.Path, "/")}
	if q.Target.HTTP {
		address.Scheme = "http"
	}
	return address
}

// A Result is a credential, if Found, and the names of the fields behind it.
type Result struct {
	Found      bool
	Credential credential.Credential
	Fields     []string
	// Hosts are those that the secret's documents have logins for, if none of them
	// fits. One in another client's document is followed by that client's name, as
	// in "r.test (docker)".
	Hosts []string
}

func found(c credential.Credential, field Field) Result {
	return Result{Found: true, Credential: c, Fields: []string{field.String()}}
}

// Read returns the credential that data holds for q.
func (s Spec) Read(data credential.Fields, q Query) (Result, error) {
	if isLarge(data) {
		decoding <- struct{}{}
		defer func() { <-decoding }()
	}
	return s.Open(data, q.Client)(q)
}

// A Reader answers one client's queries from one secret.
type Reader func(Query) (Result, error)

func failing(err error) Reader { return func(Query) (Result, error) { return Result{}, err } }

// Open is Read for many queries: it parses the secret's documents once.
func (s Spec) Open(data credential.Fields, client credential.Client) Reader {
	find := s.finder(data, client)
	return func(q Query) (Result, error) {
		result, err := find(q)
		if err != nil || !result.Found {
			return result, err
		}
		return complete(result, q)
	}
}

// complete gives a credential the username that its client needs, and checks that
// the client can carry it.
func complete(result Result, q Query) (Result, error) {
	c := &result.Credential
	c.Username = cmp.Or(c.Username, q.Username, DefaultUsername)
	traits := q.Client.Traits()
	if !traits.HasUsername {
		c.Username = ""
	}
	fitsLine := credential.FitsLine(c.Username) && credential.FitsLine(c.Password.Reveal())
	if !traits.TakesLines && !fitsLine {
		return Result{}, failure.Fault.
			Failf("the credential in %s has a line break or NUL, which %s cannot carry",
				quoteAll(result.Fields), q.Client).
			WithHint("store it as one line, or give the rule `clients = [\"docker\"]`")
	}
	return result, nil
}

// Decoding a secret takes several times its size, so large ones take turns.
var decoding = make(chan struct{}, 2)

func isLarge(data credential.Fields) bool {
	size := 0
	for _, value := range data {
		size += value.Len()
	}
	return size > 16<<10
}

func (s Spec) finder(data credential.Fields, client credential.Client) Reader {
	docs, err := s.documents(data)
	if err != nil {
		return failing(err)
	}
	if own := documentsFor(client, docs); len(own) > 0 {
		return formatFor(client).open(own)
	}
	// Another client's document is no password, whatever its field is called.
	data = without(data, docs)
	onlyDocuments := len(docs) > 0 && len(passwordFields(data, client)) == 0
	return func(q Query) (Result, error) {
		if q.DocumentsOnly || s.Document != nil || onlyDocuments {
			return Result{Hosts: hostsOfOtherClients(docs)}, nil
		}
		return s.readFields(data, client)
	}
}

func (s Spec) readFields(data credential.Fields, client credential.Client) (Result, error) {
	candidates := []Field{s.Password}
	if s.Password == nil {
		candidates = passwordFields(data, client)
	}
	if len(candidates) == 0 {
		return Result{}, failure.Fault.Failf("no field holds a password or token; %s", listFields(data)).
			WithHint("name the field in the rule: `password = data.NAME`, " +
				"or `document = data.NAME` if it holds a whole credentials file")
	}
	password, err := agreed(data, candidates, "password")
	if err != nil {
		return Result{}, err
	}
	if password.Len() == 0 {
		return Result{}, failure.Fault.Failf("the field %q is empty", candidates[0]).WithHint("put the password or token in it")
	}
	result := found(credential.Credential{Username: s.Username, Password: password}, candidates[0])
	if users := s.userFields(data); len(users) > 0 && client.Traits().HasUsername {
		user, err := agreed(data, users, "username")
		if err != nil {
			return Result{}, err
		}
		result.Credential.Username = user.Reveal()
		result.Fields = append(result.Fields, users[0].String())
	}
	return result, nil
}

// passwordFields returns the fields of the kind that this client prefers, or
// else of the other kind.
func passwordFields(data credential.Fields, client credential.Client) []Field {
	first, second := preference(client)
	if fields := named(data, first...); len(fields) > 0 {
		return fields
	}
	return named(data, second...)
}

func preference(client credential.Client) (first, second []string) {
	if client.Traits().PrefersToken {
		return tokenNames, passwordNames
	}
	return passwordNames, tokenNames
}

func (s Spec) userFields(data credential.Fields) []Field {
	switch {
	case s.UsernameField != nil:
		return []Field{s.UsernameField}
	case s.Username == "":
		return firstNamed(data, userNames...)
	}
	return nil
}

// agreed returns the text of fields that could each be the one meant.
func agreed(data credential.Fields, fields []Field, ruleKey string) (credential.Secret, error) {
	first, err := fields[0].Text(data)
	if err != nil {
		return credential.Secret{}, err
	}
	for _, other := range fields[1:] {
		if text, err := other.Text(data); err != nil || !text.Equal(first) {
			return credential.Secret{}, failure.Fault.Failf("the fields %q and %q differ; %s", fields[0], other, listFields(data)).
				WithHint("name the right one in the rule, as in `%s = data.NAME`", ruleKey)
		}
	}
	return first, nil
}
