// Package kubelet speaks the kubelet's image credential provider protocol.
package kubelet

import (
	_ "crypto/sha256" // a digest is accepted only if its hash is linked in
	_ "crypto/sha512"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/wire"
)

const apiVersion = "credentialprovider.kubelet.k8s.io/v1"

// A Request asks for the login to pull one image.
type Request struct {
	Registry, Repository string // docker.io and library/nginx, for the image nginx
	// Token is that of the pod's service account, if the kubelet is set to send it.
	Token credential.Secret
}

type response struct {
	APIVersion    string          `json:"apiVersion"`
	Kind          string          `json:"kind"`
	CacheKeyType  string          `json:"cacheKeyType"`
	CacheDuration string          `json:"cacheDuration"`
	Auth          map[string]auth `json:"auth,omitempty"`
}

type auth struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// Answer writes the reply to r, from the docker rules.
func (r Request) Answer(stdout io.Writer, ask helper.Ask) error {
	registry := r.Registry
	resp, err := ask(wire.Request{
		Op: wire.Get, Client: credential.Docker,
		Address: credential.Address{Scheme: "https", Host: registry, Path: r.Repository},
	})
	if err != nil {
		return err
	}
	// By image, since a rule or a document may tell two paths of a registry apart.
	out := response{APIVersion: apiVersion, Kind: "CredentialProviderResponse", CacheKeyType: "Image", CacheDuration: "0s"}
	if c := resp.Credential; resp.Found {
		if c.Username == dockerconfig.TokenUser {
			return failure.Fault.Failf("%s: the credential is an identity token, which the kubelet cannot use", registry).
				WithHint("store a username and password instead")
		}
		login := auth{c.Username, c.Password.Reveal()}
		out.CacheDuration = resp.KeepFor.Truncate(time.Second).String()
		out.Auth = map[string]auth{registry: login}
		if registry == credential.DockerHub {
			out.Auth["index.docker.io"] = login // where the kubelet looks for a short name
		}
	}
	return json.NewEncoder(stdout).Encode(out)
}

// ReadRequest reads the kubelet's request. Its errors quote nothing, since the
// input can hold a token.
func ReadRequest(stdin io.Reader) (Request, error) {
	input, err := io.ReadAll(helper.Limit(stdin))
	if err != nil {
		return Request{}, err
	}
	var fields struct{ APIVersion, Kind, Image, ServiceAccountToken string }
	err = json.Unmarshal(input, &fields)
	if err != nil || fields.APIVersion != apiVersion || fields.Kind != "CredentialProviderRequest" {
		return Request{}, failure.Fault.Failf("the input is not a CredentialProviderRequest of %s", apiVersion).
			WithHint("set that apiVersion for the provider in the CredentialProviderConfig")
	}
	image, err := name.ParseReference(fields.Image)
	if err != nil {
		return Request{}, errors.New("the request's image is not a valid reference")
	}
	request := Request{Registry: image.Context().RegistryStr(), Repository: image.Context().RepositoryStr()}
	if request.Registry == name.DefaultRegistry {
		request.Registry = credential.DockerHub
	}
	if fields.ServiceAccountToken != "" {
		request.Token = credential.NewSecret(fields.ServiceAccountToken)
	}
	return request, nil
}
