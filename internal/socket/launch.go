package socket

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Launch says how a helper starts the daemon. `credd setup` writes one where
// the defaults will not do, since a helper cannot read a config.
type Launch struct {
	Config string   // empty for UserConfig
	Keep   []string // variables that the config names, and that Passes would withhold
}

// LedgerName is that of setup's record, beside the user's config. docker's helper reads it too.
const LedgerName = "setup.json"

// LaunchFile returns where the user's Launch is kept, or "" if there is no home.
func LaunchFile() string {
	config := UserConfig()
	if config == "" {
		return ""
	}
	return filepath.Join(filepath.Dir(config), "autostart")
}

// ReadLaunch returns the defaults in place of a file or a line that it cannot read.
func ReadLaunch() Launch {
	text, _ := os.ReadFile(LaunchFile())
	return ParseLaunch(string(text))
}

// ParseLaunch is the reverse of Text.
func ParseLaunch(text string) Launch {
	var l Launch
	for line := range strings.Lines(text) {
		key, quoted, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, err := strconv.Unquote(quoted)
		switch {
		case err != nil:
		case key == "config":
			l.Config = value
		case key == "keep":
			l.Keep = append(l.Keep, value)
		}
	}
	return l
}

// Text returns the lines of the file, which are none for the defaults.
func (l Launch) Text() string {
	var text strings.Builder
	if l.Config != "" {
		text.WriteString("config " + strconv.Quote(l.Config) + "\n")
	}
	for _, name := range l.Keep {
		text.WriteString("keep " + strconv.Quote(name) + "\n")
	}
	return text.String()
}

// WiredConfig returns the config that setup last wired, if that is not UserConfig.
func WiredConfig() string { return ReadLaunch().Config }

// CloudChoices are the variables by which a shell picks one cloud identity out
// of several. Those by which a platform gives a machine or a job its own are not
// among them.
var CloudChoices = []string{
	"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
	"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY",
	"AWS_SESSION_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG",
}

// Passes reports whether the daemon gets the helper's variable as it is. The
// daemon outlives one shell and serves all the others, so it takes neither its
// Vault nor its identity from any of them.
func (l Launch) Passes(name string) bool {
	family, _, _ := strings.Cut(name, "_")
	isSetting := family == "VAULT" || family == "BAO" || family == "CREDD"
	return slices.Contains(l.Keep, name) || !isSetting && !slices.Contains(CloudChoices, name)
}

// ShellPrefix goes before those of a helper's variables that say how to get through
// to its shell's Vault, and that no config file should hold. The daemon heeds them
// only if that Vault is the config's.
const ShellPrefix = "CREDD_SHELL_"

var wayToVault = []string{"ADDR", "HEADERS", "PROXY_ADDR", "HTTP_PROXY", "CACERT_BYTES"}

// NameFor returns the name by which the daemon gets a helper's variable, if it does.
func (l Launch) NameFor(name string) (_ string, given bool) {
	if l.Passes(name) {
		return name, true
	}
	family, setting, _ := strings.Cut(name, "_")
	return ShellPrefix + name, (family == "VAULT" || family == "BAO") && slices.Contains(wayToVault, setting)
}
