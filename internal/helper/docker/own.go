package docker

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"credd/internal/credential"
	"credd/internal/socket"
	"credd/internal/userfile"
)

const (
	// ConfigName is the name of docker's config in its folder.
	ConfigName = "config.json"
	// OriginalNote is a file beside the config of a `credd run`, which holds the
	// path of the user's own.
	OriginalNote = "credd-original"
	// Name is the one by which a config knows credd's helper.
	Name = "vault"
)

// ConfigFile returns the path of the config.json that docker reads.
func ConfigFile(home string) string {
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	path, _ := filepath.Abs(filepath.Join(dir, ConfigName))
	return path
}

// OwnConfigFile is ConfigFile, but under `credd run` it is still the user's own.
func OwnConfigFile(home string) string {
	path := ConfigFile(home)
	return cmp.Or(OriginalOf(filepath.Dir(path)), path)
}

// OriginalOf returns the user's own config if dir is the folder of a `credd run`, or "".
func OriginalOf(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, OriginalNote))
	return string(text)
}

// LoginsFile returns the file, in docker's format, for the logins that would be in
// config if credd were not its credsStore. They cannot go in config itself, which
// docker rewrites from memory once its helper has stored a login.
func LoginsFile(config string) string {
	return filepath.Join(filepath.Dir(config), "credd-logins.json")
}

// An OwnStore is where docker would keep a login if credd were not there. It has
// one of its two fields.
type OwnStore struct {
	Helper string // a helper's name, less docker-credential-
	File   string
}

// configKeys is what a config.json says about where its logins are.
type configKeys struct {
	CredsStore  string
	CredHelpers map[string]string
	Auths       map[string]json.RawMessage
}

func readKeys(config string) (keys configKeys, _ error) {
	text, err := userfile.ReadRaw(config)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return keys, userfile.Unparsable(config, err)
	}
	_ = json.Unmarshal(text, &keys) // docker too carries on without a config that it cannot parse
	return keys, nil
}

// helperFor returns "" for a server whose login is in the file itself.
func (k configKeys) helperFor(server string) string {
	if helper, named := k.CredHelpers[HelperKey(server)]; named {
		return helper
	}
	return k.CredsStore
}

// OwnStoreFor returns the store for a server that credd does not serve, or with no
// server, for those that credHelpers does not name. config is the user's own.
func OwnStoreFor(config, server string) (OwnStore, error) {
	keys, err := readKeys(config)
	if err != nil {
		return OwnStore{}, err
	}
	helper := keys.helperFor(server)
	switch {
	case helper == Name && keys.CredsStore != Name:
		return OwnStore{Helper: keys.CredsStore}.or(LoginsFile(config)), nil
	case helper == Name:
		return OwnStore{Helper: displacedStore(config)}.or(LoginsFile(config)), nil
	case helper == "" && len(keys.CredHelpers)+len(keys.Auths) == 0:
		helper = DetectKeyring()
	}
	return OwnStore{Helper: helper}.or(config), nil
}

func (s OwnStore) or(file string) OwnStore {
	if s.Helper == "" {
		s.File = file
	}
	return s
}

// displacedStore returns the credsStore whose place in config `credd setup` gave to
// credd, from the record that setup keeps for its undo.
func displacedStore(config string) string {
	var ledger struct {
		Docker map[string]struct {
			Store    struct{ Was string }
			Detected string
		}
	}
	text, _ := os.ReadFile(filepath.Join(filepath.Dir(socket.UserConfig()), socket.LedgerName))
	_ = json.Unmarshal(text, &ledger) // setup reports any damage
	for path, record := range ledger.Docker {
		if store := cmp.Or(record.Store.Was, record.Detected); store != Name && userfile.SameFile(path, config) {
			return store
		}
	}
	return ""
}

// DetectKeyring returns the store that the docker command picks by itself, for
// as long as its config has no login and names no helper.
func DetectKeyring() string {
	isInstalled := func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	name := "secretservice"
	switch {
	case runtime.GOOS == "darwin":
		name = "osxkeychain"
	case isInstalled("pass"):
		name = "pass"
	}
	if !isInstalled(helperPrefix + name) {
		return ""
	}
	return name
}

// HelperKey returns the key of credHelpers that goes with a key of auths.
func HelperKey(server string) string {
	if server == credential.DockerHubIndex {
		return server
	}
	_, host, _ := credential.SplitURL(server)
	return host
}
