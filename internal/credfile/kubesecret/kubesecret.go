// Package kubesecret reads Kubernetes Secrets as kubectl prints them and as
// people write them: JSON or YAML, alone, in a List or one after another.
package kubesecret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"credd/internal/credential"
)

// ErrNotObject is the error for a text that is not meant as a Kubernetes object.
var ErrNotObject = errors.New("it is not a Kubernetes object")

// A Secret is one Kubernetes Secret.
type Secret struct {
	Name   string // namespace/name, or the name alone if it has no namespace
	Type   string
	Labels map[string]string
	// Annotations may hold the data too: `kubectl apply` copies it there.
	Annotations map[string]credential.Secret
	Data        map[string]credential.Secret // decoded, with stringData over it
}

// An object has the fields of every kind left undecoded, since other kinds give
// the same names other types.
type object struct {
	Kind     string
	Items    []object
	Metadata struct {
		Name, Namespace     string
		Labels, Annotations map[string]string
	}
	Type, Data yaml.Node
	StringData yaml.Node `yaml:"stringData"`
}

// Parse returns the Secrets in text, and passes over objects of other kinds.
// An error names a line or a key, and no value.
func Parse(text []byte) ([]Secret, error) {
	if !regexp.MustCompile(`(?m)^\s*kind\s*:|"kind"\s*:`).Match(text) {
		return nil, ErrNotObject
	}
	var secrets []Secret
	isObject := false
	decoder := yaml.NewDecoder(bytes.NewReader(asYAML(text)))
	for {
		var o object
		err := decoder.Decode(&o)
		switch {
		case errors.Is(err, io.EOF) && isObject:
			return secrets, nil
		case errors.Is(err, io.EOF):
			return nil, ErrNotObject
		case err != nil:
			return nil, invalid(err)
		}
		isObject = isObject || o.Kind != ""
		found, err := o.secrets()
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, found...)
	}
}

// asYAML writes JSON again without its escaped surrogate pairs, which YAML lacks.
func asYAML(text []byte) []byte {
	var value any
	if json.Unmarshal(text, &value) != nil {
		return text
	}
	plain, _ := json.Marshal(value) // it came out of the decoder
	return plain
}

// invalid keeps only the line of the library's error, which quotes values.
func invalid(err error) error {
	line := regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?(line \d+):`).FindStringSubmatch(err.Error())
	if line == nil {
		return errors.New("it is not a valid Kubernetes object in YAML or JSON")
	}
	return fmt.Errorf("%s is not valid in a Kubernetes object", line[1])
}

func (o object) secrets() ([]Secret, error) {
	if o.Kind == "Secret" {
		secret, err := o.secret()
		return []Secret{secret}, err
	}
	var secrets []Secret
	for _, item := range o.Items {
		if o.Kind == "SecretList" { // the API server leaves out its items' kind
			item.Kind = "Secret"
		}
		found, err := item.secrets()
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, found...)
	}
	return secrets, nil
}

func (o object) secret() (Secret, error) {
	s := Secret{
		Name:        strings.TrimPrefix(o.Metadata.Namespace+"/"+o.Metadata.Name, "/"),
		Type:        o.Type.Value,
		Labels:      o.Metadata.Labels,
		Annotations: map[string]credential.Secret{},
		Data:        map[string]credential.Secret{},
	}
	for key, value := range o.Metadata.Annotations {
		s.Annotations[key] = credential.NewSecret(value)
	}
	var encoded, plain map[string]string
	if err := errors.Join(o.Data.Decode(&encoded), o.StringData.Decode(&plain)); err != nil {
		return Secret{}, invalid(err)
	}
	for key, value := range encoded {
		decoded, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			return Secret{}, fmt.Errorf("in the Secret %q, %.64q is not base64", s.Name, key)
		}
		s.Data[key] = credential.NewSecret(string(decoded))
	}
	for key, value := range plain {
		s.Data[key] = credential.NewSecret(value)
	}
	return s, nil
}

// A Use is a host that a Secret's username and password are for.
type Use struct {
	Client credential.Client // empty if the Secret does not say
	URL    string            // may have a login or a token in it
	// IsChartRepository marks a classic Helm repository, for which helm asks no helper.
	IsChartRepository bool
}

// argoLabel marks the Secrets that Argo CD reads, and these values those with a
// repository's login. In any other Secret, a `url` may be a dashboard's or a database's.
const argoLabel = "argocd.argoproj.io/secret-type"

var argoRepositories = []string{"repository", "repo-creds", "repository-write", "repo-write-creds"}

// Uses returns the hosts that a Secret names, as Argo CD and Tekton mark them.
func (s Secret) Uses() []Use {
	var uses []Use
	if s.Data["url"].IsSet() && slices.Contains(argoRepositories, s.Labels[argoLabel]) {
		uses = append(uses, s.argoUse())
	}
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		for _, client := range []credential.Client{credential.Git, credential.Docker} {
			if strings.HasPrefix(key, "tekton.dev/"+string(client)+"-") {
				uses = append(uses, Use{Client: client, URL: s.Annotations[key].Reveal()})
			}
		}
	}
	return uses
}

func (s Secret) argoUse() Use {
	value := func(key string) string { return strings.TrimSpace(s.Data[key].Reveal()) }
	kind := strings.ToLower(value("type"))
	url, hasOCIScheme := strings.CutPrefix(value("url"), "oci://")
	enableOCI, _ := strconv.ParseBool(value("enableOCI")) // false if it is absent
	if kind == "oci" || enableOCI || hasOCIScheme {
		return Use{Client: credential.Docker, URL: url}
	}
	return Use{URL: url, IsChartRepository: kind == "helm"}
}
