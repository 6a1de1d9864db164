package docker

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/dockerconfig"
	helper "credd/internal/helper/docker"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// The four ways of reading docker's files, each named after one program that has it.
const (
	dockerCLI = "docker"
	crane     = "crane"
	helm      = "helm"
	podman    = "podman"
)

var (
	likeDocker = []string{"docker", "nerdctl", "buildctl"}
	likeCrane  = []string{"crane", "executor"} // executor is kaniko
	likePodman = []string{"podman", "buildah", "skopeo"}
)

const (
	authVariable     = "DOCKER_AUTH_CONFIG"
	authFileVariable = "REGISTRY_AUTH_FILE"
)

// A Model is the files in which docker and its relatives look for a login.
type Model struct {
	scope    lookup.Scope
	programs []lookup.Program

	config *authFile // the one that docker reads
	// own is the user's own config, which is another under `credd run`.
	own        *authFile
	craneFile  *authFile
	helmFile   *authFile
	podmans    []*authFile // in podman's order, with docker's config among them
	listed     []string    // the helpers that registries.conf lists
	inVariable map[string]credential.Credential

	hasDefaultConfig bool // ~/.docker/config.json exists, whichever docker reads

	files   map[string]*authFile // by path
	isCredd map[string]bool      // by a helper's name
	// keyring is the helper that docker picks by itself. ownStore is where credd's
	// helper looks for a host that it does not serve.
	keyring  func() string
	ownStore func() helper.OwnStore
}

// Read reads the files of docker, crane, helm and podman.
func Read(scope lookup.Scope) *Model {
	home := scope.Home
	m := &Model{
		scope: scope, files: map[string]*authFile{}, isCredd: map[string]bool{},
		listed: helpersListedIn(registriesConfFiles(home)), inVariable: loginsInVariable(),
		keyring: sync.OnceValue(helper.DetectKeyring),
	}
	m.own = m.file(helper.OwnConfigFile(home))
	m.config = m.own
	if !scope.Lasting {
		m.config = m.file(helper.ConfigFile(home))
	}
	m.ownStore = sync.OnceValue(func() helper.OwnStore {
		store, _ := helper.OwnStoreFor(m.own.path, "") // the file's own error says it
		return store
	})
	m.hasDefaultConfig = userfile.Exists(defaultConfigFile(home))
	m.craneFile, m.helmFile = m.config, m.file(helmFile(home))
	if fallback := craneFallback(home); fallback != "" && m.config.file == nil {
		m.craneFile = m.file(fallback)
	}
	for _, path := range podmanFiles(home, m.config.path) {
		m.podmans = append(m.podmans, m.file(path))
	}

	hasPodmanFile := slices.ContainsFunc(m.podmans, func(f *authFile) bool { return f != m.config && f.file != nil })
	hasOther := wiring.Installed(slices.Concat(likeCrane, likePodman, []string{helm})...)
	// oras reads docker's config too, and a file alone means a docker that is not on PATH.
	hasDocker := wiring.Installed(append(likeDocker, "oras")...) || !hasOther && m.config.file != nil
	m.add(dockerCLI, hasDocker, true, m.config)
	m.add(crane, wiring.Installed(likeCrane...), false, m.craneFile)
	m.add(helm, wiring.Installed(helm), m.helmFile.file != nil, m.helmFile, m.config)
	m.add(podman, wiring.Installed(likePodman...), hasPodmanFile, m.podmans...)
	return m
}

func (m *Model) add(name string, present, ownsFiles bool, reads ...*authFile) {
	p := lookup.Program{Name: name, Heading: dockerCLI, Client: credential.Docker, Present: present, OwnsFiles: ownsFiles}
	for _, f := range reads {
		p.Err = cmp.Or(p.Err, f.err)
	}
	m.programs = append(m.programs, p)
}

// file reads a file once, under whichever of its paths.
func (m *Model) file(path string) *authFile {
	if f := m.files[path]; f != nil {
		return f
	}
	for _, f := range m.files {
		if f.file != nil && f.file.IsAt(path) {
			m.files[path] = f
			return f
		}
	}
	m.files[path] = readAuthFile(path)
	return m.files[path]
}

// Programs lists one for each way of reading the files.
func (m *Model) Programs() []lookup.Program { return m.programs }

// Builder names the program with whose login a build on this machine pulls an image.
func (m *Model) Builder() string {
	switch {
	case wiring.Installed(likeDocker...):
	case wiring.Installed("podman", "buildah"):
		return podman
	case wiring.Installed(likeCrane...):
		return crane
	}
	return dockerCLI
}

func (m *Model) authFiles() []*authFile {
	all := slices.Concat([]*authFile{m.own, m.file(helper.LoginsFile(m.own.path))}, m.podmans, []*authFile{m.helmFile})
	var existing []*authFile
	for _, f := range all {
		if f.file != nil && !slices.Contains(existing, f) {
			existing = append(existing, f)
		}
	}
	return existing
}

// Files returns those of docker, of credd's helper, of podman and of helm.
func (m *Model) Files() []*credfile.File {
	var files []*credfile.File
	for _, f := range m.authFiles() {
		files = append(files, f.file)
	}
	canAsk := wiring.Installed(wiring.DockerHelper)
	for _, l := range credfile.Logins(files) {
		target, _ := l.Target()
		switch {
		case strings.Contains(l.Pattern, "*"):
			l.URL, l.Pattern, l.Unused = "", "", "only the kubelet reads a key with a wildcard"
		case target.Path != nil:
			l.Pattern = credential.ParseAddress(l.URL).Host
			l.Unfit = cmp.Or(l.Unfit, "it is for one repository, and docker tells a helper only the host")
		case !canAsk:
			l.Unfit = wiring.DockerHelper + " is not on PATH, so docker could not ask credd"
		}
	}
	return files
}

// URLs lists the keys of every file, and of the variable.
func (m *Model) URLs() []string {
	keys := slices.Sorted(maps.Keys(m.inVariable))
	for _, f := range m.authFiles() {
		keys = slices.Concat(keys, slices.Sorted(maps.Keys(f.Helpers)), slices.Sorted(maps.Keys(f.byKey)))
	}
	var urls []string
	for _, key := range keys {
		if target, err := credential.ParseTarget(credential.Docker, key); err == nil {
			urls = append(urls, "https://"+strings.Join(append([]string{target.Host()}, target.Path...), "/"))
		}
	}
	return urls
}

// loginsInVariable returns none unless each entry has an "auth" and nothing else,
// since docker then ignores the whole variable.
func loginsInVariable() map[string]credential.Credential {
	var strict struct {
		Auths map[string]struct{ Auth string }
	}
	text := os.Getenv(authVariable)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	entries, err := dockerconfig.Logins([]byte(text))
	if err != nil || decoder.Decode(&strict) != nil {
		return nil
	}
	logins := map[string]credential.Credential{}
	for _, e := range entries {
		if !e.HasAuth || e.Err != nil {
			return nil
		}
		logins[e.Server] = e.Credential
	}
	return logins
}

// podmanFiles returns the files that podman reads, in order. config is docker's.
func podmanFiles(home, config string) []string {
	if named := os.Getenv(authFileVariable); named != "" {
		return []string{named}
	}
	files := append(sharedAuthFiles(home), config, filepath.Join(home, legacyName))
	// Once root has run podman, the folder above is closed to others, who then have no file there.
	inRun := filepath.Join("/run/containers", strconv.Itoa(os.Getuid()), "auth.json")
	if os.Getenv("XDG_RUNTIME_DIR") == "" && userfile.Exists(inRun) {
		files = slices.Insert(files, 0, inRun)
	}
	return files
}

// helmFile returns the file that helm reads before docker's.
func helmFile(home string) string {
	dir := userfile.ConfigHome(home)
	if runtime.GOOS == "darwin" && os.Getenv("XDG_CONFIG_HOME") == "" {
		dir = filepath.Join(home, "Library", "Preferences")
	}
	dir = cmp.Or(os.Getenv("HELM_CONFIG_HOME"), filepath.Join(dir, "helm"))
	return cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), filepath.Join(dir, "registry", "config.json"))
}
