package docker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/docker/docker-credential-helpers/client"
	"github.com/docker/docker-credential-helpers/credentials"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/userfile"
)

const (
	helperPrefix = "docker-credential-"
	// passedOnVariable is set for the other helper, which may be one that wraps credd's.
	passedOnVariable = "CREDD_DOCKER_PASSED_ON"
)

// Open returns the store as a helper.
func (s OwnStore) Open() credentials.Helper {
	if s.Helper == "" {
		return fileStore(s.File)
	}
	return otherHelper(s.Helper)
}

// An otherHelper is the name of a helper program.
type otherHelper string

func (h otherHelper) program() client.ProgramFunc {
	return client.NewShellProgramFuncWithEnv(helperPrefix+string(h), &map[string]string{passedOnVariable: "1"})
}

// blame names the program. Its own words are on stderr, or in err.
func (h otherHelper) blame(err error) error {
	if err == nil || credentials.IsErrCredentialsNotFound(err) {
		return err
	}
	return fmt.Errorf("%s%s: %w", helperPrefix, h, err)
}

func (h otherHelper) Add(c *credentials.Credentials) error {
	return h.blame(client.Store(h.program(), c))
}

// Delete asks first, since helpers differ in how they fail for a login that they lack.
func (h otherHelper) Delete(server string) error {
	if _, secret, _ := h.Get(server); secret == "" {
		return nil
	}
	return h.blame(client.Erase(h.program(), server))
}

func (h otherHelper) Get(server string) (username, secret string, _ error) {
	c, err := client.Get(h.program(), server)
	if err != nil {
		return "", "", h.blame(err)
	}
	return c.Username, c.Secret, nil
}

func (h otherHelper) List() (map[string]string, error) {
	logins, err := client.List(h.program())
	return logins, h.blame(err)
}

// A fileStore is the path of a file in the format of config.json, which need not exist.
type fileStore string

// logins returns the entries that hold one.
func (f fileStore) logins() ([]dockerconfig.Entry, error) {
	text, err := userfile.ReadRaw(string(f))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	var entries, logins []dockerconfig.Entry
	if err == nil {
		entries, err = dockerconfig.Logins(text)
	}
	if err != nil {
		return nil, userfile.Unparsable(string(f), err)
	}
	for _, l := range entries {
		if l.Credential.Password.IsSet() {
			logins = append(logins, l)
		}
	}
	return logins, nil
}

// find picks as docker does, but for any client's name of Docker Hub.
func (f fileStore) find(server string) (dockerconfig.Entry, error) {
	logins, err := f.logins()
	if err != nil {
		return dockerconfig.Entry{}, err
	}
	_, host, _ := credential.SplitURL(server)
	i := dockerconfig.LookupAsDocker(logins, host)
	if target, err := credential.ParseTarget(credential.Docker, host); i < 0 && err == nil {
		i = dockerconfig.LookupAsDocker(logins, target.Host())
	}
	if i < 0 {
		return dockerconfig.Entry{}, credentials.NewErrCredentialsNotFound()
	}
	return logins[i], nil
}

func (f fileStore) Get(server string) (username, secret string, _ error) {
	l, err := f.find(server)
	return l.Credential.Username, l.Credential.Password.Reveal(), err
}

func (f fileStore) Add(c *credentials.Credentials) error {
	login := credential.Credential{Username: c.Username, Password: credential.NewSecret(c.Secret)}
	return userfile.EditJSON(string(f), func(doc userfile.JSON) { PutLogin(doc, c.ServerURL, login) })
}

func (f fileStore) Delete(server string) error {
	l, err := f.find(server)
	switch {
	case credentials.IsErrCredentialsNotFound(err):
		return nil
	case err != nil:
		return err
	}
	return userfile.EditJSON(string(f), func(doc userfile.JSON) { doc.MakeChild("auths").Unset(l.Server) })
}

func (f fileStore) List() (map[string]string, error) {
	logins, err := f.logins()
	users := map[string]string{}
	for _, l := range logins {
		users[l.Server] = l.Credential.Username
	}
	return users, err
}

// PutLogin gives a config.json the entry that `docker login` would.
func PutLogin(config userfile.JSON, server string, c credential.Credential) {
	entry := map[string]string{"auth": c.Basic().Reveal()}
	if c.Username == dockerconfig.TokenUser {
		entry = map[string]string{"identitytoken": c.Password.Reveal()}
	}
	text, _ := json.Marshal(entry) // strings only
	auths := config.MakeChild("auths")
	auths.Unset(server)
	auths.SetLiteral(server, string(text))
}

// errNoOwnStore is for a helper that has nowhere to pass a login on to.
var errNoOwnStore = errors.New("credd does not serve this host, and has no store of yours to pass the login on to")

// ownStore opens the store for a server, as this process's environment has it.
func ownStore(server string) (credentials.Helper, error) {
	home := os.Getenv("HOME")
	if os.Getenv(passedOnVariable) != "" || home == "" && os.Getenv("DOCKER_CONFIG") == "" {
		return nil, errNoOwnStore
	}
	// A client that came by another way, as skopeo does, never used docker's keyring.
	if inForce, _ := readKeys(ConfigFile(home)); inForce.helperFor(server) != Name {
		return fileStore(LoginsFile(OwnConfigFile(home))), nil
	}
	store, err := OwnStoreFor(OwnConfigFile(home), server)
	return store.Open(), err
}
