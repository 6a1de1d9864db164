package tofu

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credfile/tofurc"
	helper "credd/internal/helper/tofu"
	"credd/internal/userfile"
)

// A Program is tofu or terraform, which look for their files in different places.
type Program string

// The programs.
const (
	OpenTofu  Program = "tofu"
	Terraform Program = "terraform"
)

// Override returns the variable that replaces every CLI config file, if one is set.
func Override() (variable, file string) {
	for _, variable := range []string{"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"} {
		file := os.Getenv(variable)
		if file != "" {
			return variable, file
		}
	}
	return "", ""
}

// dropInDir returns the folder whose *.tfrc files both programs read.
func dropInDir(home string) string { return filepath.Join(home, ".terraform.d") }

func isDropIn(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfrc")
}

// ConfigFiles returns those that the program reads when nothing overrides them.
func (p Program) ConfigFiles(home string) []string {
	rcFiles, dir := []string{filepath.Join(home, ".terraformrc")}, dropInDir(home)
	if p == OpenTofu {
		rcFiles = slices.Insert(rcFiles, 0, filepath.Join(home, ".tofurc"))
		dir = helper.ConfigDir(home)
	}
	xdg := os.Getenv("XDG_CONFIG_HOME")
	if p == OpenTofu && xdg != "" {
		rcFiles = append(rcFiles, filepath.Join(xdg, "opentofu", "tofurc"))
	}
	var files []string
	first := slices.IndexFunc(rcFiles, userfile.Exists)
	if first >= 0 {
		files = append(files, rcFiles[first])
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if isDropIn(entry.Name()) {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// filesInForce returns the files that the program reads, in order.
func (p Program) filesInForce(home string) []string {
	if variable, file := Override(); variable != "" {
		return []string{file}
	}
	return p.ConfigFiles(home)
}

// PluginDirs returns the folders in which the program looks for a helper.
func (p Program) PluginDirs(home string) []string {
	dirs := []string{filepath.Join(dropInDir(home), "plugins")}
	xdg := os.Getenv("XDG_DATA_HOME")
	if xdg != "" && p == OpenTofu {
		dirs = append(dirs, filepath.Join(xdg, "opentofu", "plugins"))
	}
	return dirs
}

// ReadConfig parses a CLI config. One that does not exist is empty.
func ReadConfig(path string) (tofurc.File, error) {
	text, err := userfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tofurc.File{}, err
	}
	file, err := tofurc.Parse(text)
	if err != nil {
		return file, userfile.Unparsable(path, err)
	}
	return file, nil
}
