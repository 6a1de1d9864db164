package tofu

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/credfile/tofurc"
	"credd/internal/tool/checklist"
	"credd/internal/tool/docker"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// A Config is the CLI config of one program, from all of its files.
type Config struct {
	Program Program
	home    string
	files   []configFile
}

type configFile struct {
	path string
	tofurc.File
	settings tofurc.Settings
}

// Default returns tofu, unless only terraform is installed.
func Default() Program {
	if !wiring.Installed(string(OpenTofu)) && wiring.Installed(string(Terraform)) {
		return Terraform
	}
	return OpenTofu
}

// LoadConfig reads the files that the program would.
func (p Program) LoadConfig(home string) (Config, error) {
	c := Config{Program: p, home: home}
	for _, path := range p.filesInForce(home) {
		text, err := userfile.Read(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Config{}, err
		}
		file := configFile{path: path}
		file.File, err = tofurc.Parse(text)
		if err == nil {
			file.settings, err = tofurc.ParseSettings(text)
		}
		if err != nil {
			return Config{}, userfile.Unparsable(path, err)
		}
		c.files = append(c.files, file)
	}
	return c, nil
}

// TokenVariable returns the name of the variable that holds a token for one host,
// which must have no port.
func TokenVariable(host string) string {
	return "TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(host)
}

// tokenVariables returns the host of each TF_TOKEN_ variable, by its name.
func tokenVariables() map[string]string {
	hosts := map[string]string{}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if encoded, isToken := strings.CutPrefix(name, "TF_TOKEN_"); isToken {
			hosts[name] = strings.NewReplacer("__", "-", "_", ".").Replace(encoded)
		}
	}
	return hosts
}

func sameHost(a, b string) bool {
	first, err := credential.ParseTarget(credential.Tofu, a)
	second, _ := credential.ParseTarget(credential.Tofu, b)
	return err == nil && first.Host() == second.Host()
}

// StoredLogin returns the token that a variable or a credentials block has for a
// registry. Either comes before any helper.
func (c Config) StoredLogin(host string) checklist.Login {
	for name, itsHost := range tokenVariables() {
		if sameHost(itsHost, host) {
			token := credential.NewSecret(os.Getenv(name))
			return checklist.Login{Origin: name, Stored: credential.Credential{Password: token}}
		}
	}
	for _, file := range slices.Backward(c.files) {
		for _, block := range slices.Backward(file.Credentials) {
			if sameHost(block.Host, host) {
				return checklist.Login{Origin: file.path,
					Stored: credential.Credential{Password: block.Token}}
			}
		}
	}
	return checklist.Login{}
}

// LoginFor returns where the program gets its token for a registry.
func (c Config) LoginFor(host string) checklist.Login {
	stored := c.StoredLogin(host)
	if stored.Exists() {
		return stored
	}
	for _, file := range c.files {
		for name, block := range file.settings.Helpers {
			plugins := c.Program.plugins(c.home, "terraform-credentials-"+name)
			if len(plugins) == 0 {
				continue // tofu goes on without a word
			}
			plugin := plugins[len(plugins)-1]
			login := checklist.Login{Helper: slices.Concat([]string{plugin}, block.Args,
				[]string{"get", host})}
			login.Credd = wiring.IsHelper(plugin, wiring.TofuHelper)
			if !login.Credd {
				login.Origin = plugin
			}
			return login
		}
	}
	return checklist.Login{}
}

// plugins returns the files that the program takes for the plugin of this name.
// It never looks on PATH. One with a version in its name wins, and comes last.
func (p Program) plugins(home, name string) []string {
	var found []string
	for _, top := range p.PluginDirs(home) {
		for _, dir := range []string{top, filepath.Join(top, runtime.GOOS+"_"+runtime.GOARCH)} {
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				file := filepath.Join(dir, entry.Name())
				base, _, _ := strings.Cut(entry.Name(), "_v")
				if base == name && home != "" && userfile.Exists(file) {
					found = append(found, file)
				}
			}
		}
	}
	slices.SortStableFunc(found, func(a, b string) int {
		return strings.Compare(filepath.Base(a), filepath.Base(b))
	})
	return found
}

// OCILoginFor returns where tofu gets its login for an OCI repository: from the
// nearest oci_credentials block, from docker's or podman's entry for the host,
// or from a helper for every host.
func (c Config) OCILoginFor(host, repository string) (checklist.Login, error) {
	server := "https://" + host
	for label := path.Join(host, repository); label != "."; label = path.Dir(label) {
		for _, file := range c.files {
			block := file.settings.OCI[label]
			switch {
			case block == nil:
			case block.Helper != "":
				return docker.HelperLogin(block.Helper, server), nil
			case block.RefreshToken != "":
				return inlineLogin(file.path, dockerconfig.TokenUser, block.RefreshToken), nil
			default:
				return inlineLogin(file.path, block.Username, block.Password), nil
			}
		}
	}
	ambient := docker.TofuFiles(c.home)
	var helper string
	for _, file := range c.files {
		block := file.settings.OCIDefault
		helper = cmp.Or(helper, block.Helper)
		if block.Files != nil || block.Discover != nil && !*block.Discover {
			ambient = block.Files
		}
	}
	login, store, err := docker.LoginAsContainers(ambient, host, repository, server)
	if err != nil || login.Exists() || cmp.Or(helper, store) == "" {
		return login, err
	}
	return docker.HelperLogin(cmp.Or(helper, store), server), nil
}

func inlineLogin(origin, user, password string) checklist.Login {
	return checklist.Login{Origin: origin,
		Stored: credential.Credential{Username: user, Password: credential.NewSecret(password)}}
}

// Service returns the URL of a registry's service, if a host block takes the place
// of its discovery document. It is empty if that block lacks the service.
func (c Config) Service(host, service string) (location string, configured bool) {
	for _, file := range c.files {
		for label, block := range file.settings.Hosts {
			if sameHost(label, host) {
				location, _ = block.Services[service].(string)
				return location, true
			}
		}
	}
	return "", false
}
