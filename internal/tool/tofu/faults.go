package tofu

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
)

// WhyUnwired names what keeps a program from calling credd's helper.
func (m *Model) WhyUnwired(program string, pattern rule.Pattern, url string) (lookup.Fault, bool) {
	if program == OCI {
		return m.whyOCIUnwired(pattern, url)
	}
	return m.blockFaults(m.configs[Program(program)])[0], true
}

// Faults returns the rest of what WhyUnwired would name in turn, and the variables
// that are empty.
func (m *Model) Faults(program string, n wiring.Needs) []lookup.Fault {
	if program == OCI || !n.Wants(credential.Tofu) {
		return nil
	}
	var faults []lookup.Fault
	if _, asksCredd := m.Sources(program, "probe").BeforeCredd(); !asksCredd {
		faults = m.blockFaults(m.configs[Program(program)])
	}
	for _, host := range slices.Sorted(maps.Keys(m.variables)) {
		if name := m.variables[host][0]; os.Getenv(name) == "" {
			faults = append(faults, lookup.Fault{
				Detail: fmt.Sprintf("%s is empty, and is sent to %s as it is", name, host),
				Fix:    tokenIn(name).AsRival(program, host).Fix, Minor: true,
			})
		}
	}
	return faults
}

// blockFaults returns at least one fault of a program that does not call credd's helper.
// That takes a block in its config, and a plugin of that name.
func (m *Model) blockFaults(c *Config) []lookup.Fault {
	var faults []lookup.Fault
	hasBlock := false
	for _, file := range c.files {
		for _, name := range slices.Sorted(maps.Keys(file.settings.Helpers)) {
			if name == wiring.HelperName {
				hasBlock = true
				continue
			}
			faults = append(faults, lookup.Fault{
				Detail: fmt.Sprintf("%s has another credentials_helper, %q, which %s takes in place of credd",
					file.Path, name, c.Program),
				Fix: fmt.Sprintf("put that helper's tokens in Vault, then remove its block: %s takes only one", c.Program),
			})
		}
	}
	if !hasBlock {
		faults = append(faults, m.missingBlock(c.Program))
	}
	return append(faults, m.pluginFaults(c.Program)...)
}

func (m *Model) missingBlock(p Program) lookup.Fault {
	fault := lookup.Fault{
		Detail: fmt.Sprintf("%s's config has no credentials_helper block for credd", p), Fix: m.wiringFix(),
	}
	hasBlock := func(f *configFile) bool { return f.settings.Helpers[wiring.HelperName] != nil }
	switch variable, file := Override(); {
	case variable != "":
		fault.Detail = fmt.Sprintf("%s names %s, which has no credentials_helper block for credd", variable, file)
		fault.Fix = m.overrideFix(HelperBlock)
	case m.scope.Volume == "" && slices.ContainsFunc(m.configs[OpenTofu].files, hasBlock):
		fault.Detail = "the credentials_helper block for credd is in a file that only tofu reads"
		fault.Fix = fmt.Sprintf("add to %s: %s", filepath.Join(m.scope.Home, ".terraformrc"), HelperBlock)
	}
	return fault
}

// overrideFix returns the fix for the file that a variable names, which lacks a block.
func (m *Model) overrideFix(block string) string {
	switch variable, file := Override(); {
	case m.scope.Volume != "":
		return m.wiringFix()
	case file == os.DevNull:
		return "unset " + variable
	default: // without the variable, the file's tokens would be lost
		return fmt.Sprintf("add to %s: %s", file, strings.Join(strings.Fields(block), " "))
	}
}

func (m *Model) wiringFix() string {
	return m.scope.WiringFix("TF_CLI_CONFIG_FILE=" + filepath.Join(m.scope.Volume, "tofurc"))
}

func (m *Model) pluginFaults(p Program) []lookup.Fault {
	home, share := m.scope.Home, filepath.Join(m.scope.Volume, "share")
	fault := lookup.Fault{
		Detail: fmt.Sprintf("%s does not find %s in %s", p, wiring.TofuHelperLink, strings.Join(p.PluginDirs(home), " or ")),
		Fix:    m.scope.WiringFix("XDG_DATA_HOME=" + share),
	}
	switch plugins := p.plugins(home, wiring.TofuHelperLink); {
	case home == "":
		fault.Detail = fmt.Sprintf("HOME is not set, and without it %s looks for no helper", p)
		fault.Fix = "set HOME to a folder that you may write, before credd starts"
		if m.scope.Volume != "" {
			fault.Fix = "export HOME=/"
		}
	case len(plugins) > 0 && wiring.IsHelper(plugins[len(plugins)-1], wiring.TofuHelper):
		return nil
	case len(plugins) > 0:
		other := plugins[len(plugins)-1]
		fault = lookup.Fault{Detail: other + " is another program of credd's helper's name", Fix: "move " + other + " away"}
	case m.scope.Volume != "" && p == Terraform:
		fault.Fix = fmt.Sprintf("mount %s at %s", filepath.Join(share, "opentofu", "plugins"), p.PluginDirs(home)[0])
	}
	return []lookup.Fault{fault}
}

func (m *Model) whyOCIUnwired(pattern rule.Pattern, url string) (lookup.Fault, bool) {
	host := credential.ParseAddress(url).Host
	fault := lookup.Fault{Detail: "tofu does not ask credd for oci:// modules", Fix: m.wiringFix()}
	sources := m.Sources(OCI, url)
	switch variable, file := Override(); {
	case pattern.Segments != nil, slices.ContainsFunc(sources, func(s lookup.Source) bool { return s.What == wiring.DockerHelper }):
		// tofu tells a helper only the host, and a helper that is missing is docker's fault too.
		return lookup.Fault{}, false
	case len(sources) > 0 && pattern.IsOneHost():
		fault.Detail = fmt.Sprintf("for oci:// modules of %s, tofu takes %s, and does not ask credd", host, sources[0])
		fault.Fix = "to use credd, add to tofu's config: " + strings.Join(strings.Fields(ociBlock(host, wiring.HelperName)), " ")
	case variable != "" && pattern.IsOneHost():
		fault.Detail = fmt.Sprintf("%s names %s, which does not make tofu ask credd for oci:// modules", variable, file)
		fault.Fix = m.overrideFix(ociBlock(host, wiring.HelperName))
	case variable != "":
		fault.Detail = fmt.Sprintf("%s names %s, which does not make tofu ask credd for oci:// modules", variable, file)
		fault.Fix = m.overrideFix(ociDefaultBlock)
	}
	return fault, true
}
