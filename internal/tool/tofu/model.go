package tofu

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/tofurc"
	"credd/internal/tool/docker"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// The ways of getting a login, besides those of the two programs for a registry.
const (
	OCI        = "tofu's client for oci://"
	Archives   = "tofu's client for https://" // terraform and terragrunt have the same
	Terragrunt = "terragrunt"                 // for tfr://
)

// A Model is the CLI config of tofu and of terraform.
type Model struct {
	scope   lookup.Scope
	docker  *docker.Model
	hasTofu bool
	files   []*configFile // all that exist, whether or not they are in force
	configs map[Program]*Config
	// variables has the names of the TF_TOKEN_ variables, by their host in normal form.
	variables map[string][]string
}

// A Config is the files that one program reads, in order.
type Config struct {
	Program Program
	home    string
	files   []*configFile
	err     error
	helpers lookup.Sources // as yet without the host that they are asked about
}

type configFile struct {
	*credfile.File
	settings tofurc.Settings
	byHost   map[string][]*credfile.Login
}

// Read reads the files of both programs. tofu takes its OCI logins from docker's too.
func Read(scope lookup.Scope, docker *docker.Model) *Model {
	m := &Model{scope: scope, docker: docker, configs: map[Program]*Config{}, variables: tokenVariables()}
	variable, _ := Override()
	// A config without either program means a tofu that is run by a path of its own.
	m.hasTofu = wiring.Installed(string(OpenTofu)) ||
		!wiring.Installed(string(Terraform)) && (variable != "" || userfile.Exists(dropInDir(scope.Home)))
	programs := []Program{OpenTofu, Terraform}
	var paths []string
	for _, p := range programs {
		paths = slices.Concat(paths, p.filesInForce(scope.Home), p.ConfigFiles(scope.Home))
	}
	for _, file := range loginFormat().Read(paths...) {
		m.files = append(m.files, newConfigFile(file))
	}
	for _, p := range programs {
		c := &Config{Program: p, home: scope.Home}
		for _, path := range p.filesInForce(scope.Home) {
			if i := slices.IndexFunc(m.files, func(f *configFile) bool { return f.IsAt(path) }); i >= 0 {
				c.add(m.files[i])
			}
		}
		m.configs[p] = c
	}
	return m
}

func newConfigFile(file *credfile.File) *configFile {
	f := &configFile{File: file, byHost: map[string][]*credfile.Login{}}
	if f.Err == nil {
		f.settings, f.Err = tofurc.ParseSettings(file.Text())
	}
	for _, l := range file.Logins {
		f.byHost[l.URL] = append(f.byHost[l.URL], l)
	}
	return f
}

func (c *Config) add(file *configFile) {
	c.files = append(c.files, file)
	if file.Err != nil {
		c.err = cmp.Or(c.err, userfile.Unparsable(file.Path, file.Err))
	}
	for _, name := range slices.Sorted(maps.Keys(file.settings.Helpers)) {
		plugins := c.Program.plugins(c.home, "terraform-credentials-"+name)
		if len(plugins) == 0 {
			// The program goes on without a word, and without any other helper.
			if name != wiring.HelperName {
				c.helpers = append(c.helpers, lookup.Source{Kind: lookup.Helper, What: "the helper " + name, Place: file.Path})
			}
			continue
		}
		plugin := plugins[len(plugins)-1]
		source := lookup.Source{
			Kind: lookup.Helper, What: plugin,
			Command: slices.Concat([]string{plugin}, file.settings.Helpers[name].Args, []string{"get"}),
		}
		if wiring.IsHelper(plugin, wiring.TofuHelper) {
			source.Kind = lookup.Credd
		}
		c.helpers = append(c.helpers, source)
	}
}

// Config returns that of tofu, unless only terraform is installed.
func (m *Model) Config() *Config { return m.configs[Default()] }

// Default returns tofu, unless only terraform is installed.
func Default() Program {
	if !wiring.Installed(string(OpenTofu)) && wiring.Installed(string(Terraform)) {
		return Terraform
	}
	return OpenTofu
}

// Programs lists the two, and their other ways of getting a login.
func (m *Model) Programs() []lookup.Program {
	program := func(p Program, present bool) lookup.Program {
		return lookup.Program{
			Name: string(p), Heading: string(p), Client: credential.Tofu,
			Present: present, OwnsFiles: true, Err: m.configs[p].err,
		}
	}
	return []lookup.Program{
		program(OpenTofu, m.hasTofu),
		{Name: OCI, Heading: "tofu oci", Client: credential.Docker, Present: m.hasTofu, Rare: true, Err: m.ociErr()},
		program(Terraform, wiring.Installed(string(Terraform))),
		{Name: Archives, Client: credential.Tofu},
		{Name: Terragrunt, Client: credential.Tofu},
	}
}

// Files returns every CLI config, also those that a variable turns off.
func (m *Model) Files() []*credfile.File {
	variable, _ := Override()
	var files []*credfile.File
	for _, file := range m.files {
		files = append(files, file.File)
		if variable != "" && !slices.Contains(m.configs[OpenTofu].files, file) {
			for _, l := range file.Logins {
				l.Unused = "this file is not read while " + variable + " is set"
				l.Keep = l.Unused
			}
		}
	}
	return files
}

// URLs lists the hosts of the variables and of the blocks.
func (m *Model) URLs() []string {
	hosts := slices.Collect(maps.Keys(m.variables))
	for _, file := range m.files {
		hosts = slices.AppendSeq(slices.AppendSeq(hosts, maps.Keys(file.byHost)), maps.Keys(file.settings.OCI))
	}
	var urls []string
	for _, host := range hosts {
		if host != "" {
			urls = append(urls, "https://"+host)
		}
	}
	return urls
}

// TokenVariable returns the name of the variable that holds a token for one host,
// which must have no port.
func TokenVariable(host string) string {
	return "TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(host)
}

// tokenVariables returns their names by host, with the one that wins first.
func tokenVariables() map[string][]string {
	names := map[string][]string{}
	for _, variable := range slices.Backward(os.Environ()) {
		name, _, _ := strings.Cut(variable, "=")
		if encoded, isToken := strings.CutPrefix(name, "TF_TOKEN_"); isToken {
			host := hostOf(strings.NewReplacer("__", "-", "_", ".").Replace(encoded))
			names[host] = append(names[host], name)
		}
	}
	return names
}

// hostOf returns a registry's host in normal form, or "".
func hostOf(url string) string {
	target, _ := credential.ParseTarget(credential.Tofu, url)
	return target.Host()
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

// Err returns why the program cannot read its config, or nil.
func (c *Config) Err() error { return c.err }

// Service returns the URL of a registry's service, if a host block takes the place
// of its discovery document. It is empty if that block lacks the service.
func (c *Config) Service(host, service string) (location string, configured bool) {
	for _, file := range c.files {
		for label, block := range file.settings.Hosts {
			if hostOf(label) == hostOf(host) {
				location, _ = block.Services[service].(string)
				return location, true
			}
		}
	}
	return "", false
}
