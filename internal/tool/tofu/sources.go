package tofu

import (
	"net/url"
	"os"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/netrc"
	"credd/internal/tool/lookup"
	"credd/internal/userfile"
)

// Sources follows one of the programs, or one of their other ways of getting a login.
func (m *Model) Sources(program, address string) lookup.Sources {
	switch program {
	case OCI:
		return m.ociSources(credential.ParseAddress(address))
	case Archives:
		return m.archiveSources(credential.ParseAddress(address).Host)
	case Terragrunt:
		return m.terragruntSources(address)
	}
	config, host := m.configs[Program(program)], hostOf(address)
	sources := m.storedTokens(config, host)
	// With several helpers the winner varies from run to run, so credd's is not sure to be asked.
	for _, kind := range []lookup.Kind{lookup.Helper, lookup.Credd} {
		if i := slices.IndexFunc(config.helpers, func(s lookup.Source) bool { return s.Kind == kind }); i >= 0 {
			helper := config.helpers[i]
			if helper.Command != nil {
				helper.Command = append(slices.Clip(helper.Command), host)
			}
			return append(sources, helper)
		}
	}
	return sources
}

// storedTokens returns the variables for a host, and then its blocks from the last back.
func (m *Model) storedTokens(config *Config, host string) lookup.Sources {
	var sources lookup.Sources
	for _, name := range m.variables[host] {
		sources = append(sources, tokenIn(name))
	}
	for _, file := range slices.Backward(config.files) {
		for _, l := range slices.Backward(file.byHost[host]) {
			source := lookup.OfEntry(l)
			source.What = "the credentials block"
			sources = append(sources, source)
		}
	}
	return sources
}

func tokenIn(variable string) lookup.Source {
	token := credential.NewSecret(os.Getenv(variable))
	return lookup.Source{Kind: lookup.Variable, What: variable, Login: credential.Credential{Password: token}}
}

// terragruntToken is terragrunt's token for any registry that has no other.
const terragruntToken = "TG_TF_REGISTRY_TOKEN"

// terragruntSources has no helper, since terragrunt asks none. It reads terraform's
// files, even where it runs tofu.
func (m *Model) terragruntSources(address string) lookup.Sources {
	sources := m.storedTokens(m.configs[Terraform], TerragruntHost(address))
	if os.Getenv(terragruntToken) != "" {
		sources = append(sources, tokenIn(terragruntToken))
	}
	return sources
}

// TerragruntHost returns the name under which terragrunt looks for a URL's token,
// which has no port.
func TerragruntHost(address string) string {
	return (&url.URL{Host: credential.ParseAddress(address).NormalHost()}).Hostname()
}

// archiveSources returns the entry of the netrc file for a host with its port, or
// else the default. No helper is asked.
func (m *Model) archiveSources(host string) lookup.Sources {
	file := netrc.Path(m.scope.Home)
	text, _ := userfile.Read(file) // most people have none
	entries, _ := netrc.Parse(text)
	for _, entry := range entries {
		if entry.Default || entry.Machine == host {
			return lookup.Sources{{
				Kind: lookup.Setting, What: "the login", Place: file, Login: entry.Credential, General: entry.Default,
			}}
		}
	}
	return nil
}
