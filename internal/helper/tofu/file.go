package tofu

import (
	"os"
	"path/filepath"

	"credd/internal/userfile"
)

// ConfigDir returns the folder whose *.tfrc files tofu reads, and in which it keeps its logins.
func ConfigDir(home string) string {
	dir := filepath.Join(home, ".terraform.d")
	if xdg := os.Getenv("XDG_CONFIG_HOME"); xdg != "" && !userfile.Exists(dir) {
		return filepath.Join(xdg, "opentofu")
	}
	return dir
}

// saveAsTofu puts a host's JSON object where `tofu login` does when it has no
// helper. From then on tofu reads it, and `tofu logout` removes it, without asking credd.
func saveAsTofu(host, object string) (file string, _ error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	file = filepath.Join(ConfigDir(home), "credentials.tfrc.json")
	return file, userfile.EditJSON(file, func(doc userfile.JSON) {
		doc.MakeChild("credentials").SetLiteral(host, object)
	})
}
