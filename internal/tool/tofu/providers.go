package tofu

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"credd/internal/userfile"
)

// ProviderDetour says what makes the program take a provider, HOST/NAMESPACE/TYPE,
// from elsewhere than its registry, or returns "". It is run in rootModule.
func (c *Config) ProviderDetour(provider, rootModule string) string {
	program := string(c.Program)
	for _, variable := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_init"} {
		if strings.Contains(os.Getenv(variable), "-plugin-dir") {
			return program + " takes it from the -plugin-dir in " + variable
		}
	}
	for _, file := range c.files {
		if file.settings.InstallsProviders {
			return program + " may take it from a mirror, because of " + file.Path
		}
	}
	for _, dir := range c.Program.impliedMirrors(c.home, rootModule) {
		if userfile.Exists(filepath.Join(dir, provider)) {
			return program + " takes it from " + dir
		}
	}
	return ""
}

// impliedMirrors returns the folders that count where there is no
// provider_installation block. No registry is asked for a provider that one has.
func (p Program) impliedMirrors(home, rootModule string) []string {
	dirs := append(p.PluginDirs(home), filepath.Join(rootModule, "terraform.d", "plugins"))
	if runtime.GOOS == "darwin" {
		const support = "/Library/Application Support/io.terraform/plugins"
		return append(dirs, home+support, support)
	}
	own := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share"))
	shared := cmp.Or(os.Getenv("XDG_DATA_DIRS"), "/usr/local/share:/usr/share")
	for _, data := range append([]string{own}, filepath.SplitList(shared)...) {
		dirs = append(dirs, filepath.Join(data, "terraform", "plugins"))
	}
	return dirs
}
