package shape

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/userfile"
)

// documentNames are the fields that always hold a client's whole file.
var documentNames = map[string]credential.Client{
	".dockerconfigjson":     credential.Docker,
	"config.json":           credential.Docker,
	".dockercfg":            credential.Docker,
	"auths":                 credential.Docker, // the secret itself is a config.json
	".git-credentials":      credential.Git,
	".tofurc":               credential.Tofu,
	"tofu.rc":               credential.Tofu,
	".terraformrc":          credential.Tofu,
	"credentials.tfrc.json": credential.Tofu,
}

// likelyDocumentNames are the same files as people name them where a dot is
// awkward, less any punctuation. They count only in a secret that has no password
// or token, so that a secret which is answered from its fields stays that way.
var likelyDocumentNames = map[string]credential.Client{
	"dockerconfigjson":    credential.Docker,
	"dockerconfig":        credential.Docker,
	"dockercfg":           credential.Docker,
	"gitcredentials":      credential.Git,
	"tofurc":              credential.Tofu,
	"terraformrc":         credential.Tofu,
	"credentialstfrcjson": credential.Tofu,
}

var punctuation = strings.NewReplacer(".", "", "-", "", "_", "")

// A document is a whole credentials file in one field.
type document struct {
	field  Field
	client credential.Client
	raw    credential.Secret // the field's JSON
}

func (d document) text() []byte { return documentText(d.raw.Reveal()) }

// documents returns those in data, in the order of their fields' names.
func (s Spec) documents(data credential.Fields) ([]document, error) {
	if s.Document != nil {
		raw, err := s.Document.raw(data)
		if err != nil {
			return nil, err
		}
		client, known := documentNames[strings.ToLower(s.Document[len(s.Document)-1])]
		if !known {
			client = recognise(documentText(raw))
		}
		return []document{{s.Document, client, credential.NewSecret(raw)}}, nil
	}
	if s.Password != nil {
		return nil, nil
	}
	docs := certainDocuments(data)
	if len(passwordFields(without(data, docs), credential.Git)) == 0 {
		docs = append(docs, likelyDocuments(data, docs)...)
	}
	slices.SortFunc(docs, func(a, b document) int { return slices.Compare(a.field, b.field) })
	return docs, nil
}

func certainDocuments(data credential.Fields) []document {
	var docs []document
	for name, raw := range data {
		client, known := documentNames[strings.ToLower(name)]
		switch {
		case known:
			docs = append(docs, document{Field{name}, client, raw})
		case strings.EqualFold(name, "password") || !mayBeJSON(raw.Reveal()):
		case hasMember(documentText(raw.Reveal()), "auths"):
			docs = append(docs, document{Field{name}, credential.Docker, raw})
		}
	}
	return docs
}

// likelyDocuments returns those for the clients that have no certain one.
func likelyDocuments(data credential.Fields, certain []document) []document {
	var docs []document
	for name, raw := range data {
		client, known := likelyDocumentNames[punctuation.Replace(strings.ToLower(name))]
		if known && len(documentsFor(client, certain)) == 0 {
			docs = append(docs, document{Field{name}, client, raw})
		}
	}
	return docs
}

func documentsFor(client credential.Client, docs []document) []document {
	return slices.DeleteFunc(slices.Clone(docs), func(d document) bool { return d.client != client })
}

// mayBeJSON spares most fields from being decoded on every request. Base64
// of "{" starts with "e", and of a byte order mark with "77u/".
func mayBeJSON(raw string) bool {
	return strings.Contains(raw, "auths") || strings.HasPrefix(raw, `"e`) || strings.HasPrefix(raw, `"77u/`)
}

// documentText takes an object, text or base64 of text to the text. No format
// of ours is itself valid base64.
func documentText(raw string) []byte {
	if raw[0] != '"' {
		return []byte(raw)
	}
	text := unquote(raw)
	if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text)); err == nil {
		if plain, err := userfile.Decode(decoded); err == nil {
			return plain
		}
	}
	return []byte(text)
}

func hasMember(text []byte, name string) bool {
	members, _ := jsondoc.Members(text)
	return slices.ContainsFunc(members, func(m jsondoc.Member) bool { return m.Name == name })
}

// recognise tells the format of a document whose field name does not.
func recognise(text []byte) credential.Client {
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		if hasMember(text, "credentials") {
			return credential.Tofu
		}
		return credential.Docker
	}
	for line := range bytes.Lines(text) {
		if words := bytes.Fields(line); len(words) > 0 && string(words[0]) == "credentials" {
			return credential.Tofu
		}
	}
	return credential.Git
}

func without(data credential.Fields, docs []document) credential.Fields {
	if len(docs) == 0 {
		return data
	}
	rest := maps.Clone(data)
	for _, d := range docs {
		delete(rest, d.field[0])
	}
	return rest
}
