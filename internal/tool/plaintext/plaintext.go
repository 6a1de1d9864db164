// Package plaintext finds the secrets that lie in the files of tools which ask no
// helper. credd cannot move those, and can only say where they are and what to do.
//
// It parses nothing: each kind of file has a pattern for a line with a secret.
package plaintext

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"credd/internal/userfile"
)

// A kind is one tool's file.
type kind struct {
	tool string
	// paths begin with a variable, and count only if that is set. XDG_CONFIG_HOME always is.
	paths []string
	// pattern matches a secret in its group. Its other matches, such as comments, are passed over.
	pattern string
	recipe  string // how to do without the file
	page    string // where the manual has all of the recipe
}

// Parts of the patterns.
const (
	comment = `^[ \t]*[#;].*|`
	// value begins one that is neither empty nor the name of a variable.
	value = `[ \t]*["']?[^\s"'$#]`
)

const store = "store it in Vault, "

var kinds = []kind{
	{
		"npm", []string{"$HOME/.npmrc", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig"},
		comment + `(_(?:authToken|auth|password)[ \t]*=` + value + `)`,
		store + "write ${NPM_TOKEN} in its place, and use `credd run --env NPM_TOKEN=HOST`", "other-tools.md#npm",
	},
	{
		"pip", []string{
			"$XDG_CONFIG_HOME/pip/pip.conf", "$HOME/.pip/pip.conf",
			"$HOME/Library/Application Support/pip/pip.conf", "$PIP_CONFIG_FILE",
		},
		comment + `(://(?:[^\s/:]*:[^\s/]+|[^\s/:]{20,})@)`,
		store + "take the login out of the URL, and use `credd run --netrc HOST`", "other-tools.md#pip",
	},
	{
		"twine", []string{"$HOME/.pypirc"},
		`(^[ \t]*password[ \t]*[=:]` + value + `)`,
		store + "delete the line, and use `credd run --env TWINE_PASSWORD=HOST`", "other-tools.md#pip",
	},
	{
		"cargo", []string{
			"$HOME/.cargo/credentials.toml", "$HOME/.cargo/credentials", "$HOME/.cargo/config.toml",
			"$CARGO_HOME/credentials.toml", "$CARGO_HOME/credentials", "$CARGO_HOME/config.toml",
		},
		comment + `(\btoken[ \t]*=` + value + `)`,
		store + "delete the line, and name credd as the registry's credential-provider", "other-tools.md#cargo",
	},
	{
		// A value in braces is encrypted, and GitLab's token goes in a header.
		"Maven", []string{"$HOME/.m2/settings.xml"},
		`<!--(?s:.*?)-->|(<password>\s*(?:<!\[CDATA\[|[^\s<${])|-Token</name>\s*<value>\s*[^\s<${])`,
		store + "write ${env.MAVEN_REPO_TOKEN} in its place, and use `credd run --env MAVEN_REPO_TOKEN=HOST`", "other-tools.md#maven",
	},
	{
		"gh", []string{"$XDG_CONFIG_HOME/gh/hosts.yml", "$GH_CONFIG_DIR/hosts.yml"},
		`(^[ \t]*oauth_token:` + value + `)`,
		store + "run `gh auth logout`, and use `credd run --env GH_TOKEN=HOST` or GH_ENTERPRISE_TOKEN", "other-tools.md#gh-and-glab",
	},
	{
		// glab tags a token as null if it has replaced an empty value.
		"glab", []string{
			"$XDG_CONFIG_HOME/glab-cli/config.yml", "$HOME/Library/Application Support/glab-cli/config.yml",
			"$GLAB_CONFIG_DIR/config.yml",
		},
		`token: !!null[ \t"]*\r?$|(^[ \t]*(?:job_)?token:(?: !!null [^\s"]|[ \t]*["']?[^\s"'$#!]))`,
		store + "delete the line, and use `credd run --env GITLAB_TOKEN=HOST`", "other-tools.md#gh-and-glab",
	},
	{
		"Helm", []string{
			"$XDG_CONFIG_HOME/helm/repositories.yaml", "$HOME/Library/Preferences/helm/repositories.yaml",
			"$HELM_CONFIG_HOME/repositories.yaml", "$HELM_REPOSITORY_CONFIG",
		},
		`(^[ \t-]*password:` + value + `)`,
		store + "run `helm repo remove`, and give Helm the login for each command", "other-tools.md#helm",
	},
	{
		"AWS", []string{"$HOME/.aws/credentials", "$HOME/.aws/config", "$AWS_SHARED_CREDENTIALS_FILE"},
		`(^[ \t]*aws_secret_access_key[ \t]*[=:]` + value + `)`,
		"replace the keys by a profile that runs `credd aws`", "cloud.md#aws-keys-that-refresh",
	},
	{
		// NETRC is left out, since `credd run --netrc` sets it to what is in no file.
		"netrc", []string{"$HOME/.netrc"},
		comment + `(\bpassword\s+\S)`,
		"move it with `credd import --to VAULT_PREFIX --remove ~/.netrc`, and use `credd run --netrc HOST`", "other-tools.md#curl",
	},
}

// A Find is a file that holds a secret. It has no text from that file.
type Find struct {
	Tool, Path string
	Line       int // of the first secret
	Recipe     string
}

func (f Find) String() string {
	return fmt.Sprintf("%s:%d holds a secret in plain text, for %s", f.Path, f.Line, f.Tool)
}

// Search looks in each known file of a home, and passes over those that it cannot read.
func Search(home string) []Find {
	var finds []Find
	for _, k := range kinds {
		for _, path := range k.paths {
			path, known := expand(path, home)
			if !known || slices.ContainsFunc(finds, func(f Find) bool { return userfile.SameFile(f.Path, path) }) {
				continue
			}
			if line := k.firstSecret(path); line > 0 {
				recipe := fmt.Sprintf("%s; see docs/%s", k.recipe, k.page)
				finds = append(finds, Find{k.tool, path, line, recipe})
			}
		}
	}
	return finds
}

func expand(path, home string) (_ string, known bool) {
	name, rest, _ := strings.Cut(path[1:], "/")
	start := cmp.Or(map[string]string{"HOME": home, "XDG_CONFIG_HOME": userfile.ConfigHome(home)}[name], os.Getenv(name))
	return filepath.Join(start, rest), start != ""
}

// firstSecret returns the number of a line, or 0.
func (k kind) firstSecret(path string) int {
	raw, err := userfile.ReadRaw(path)
	if err != nil {
		return 0
	}
	decoded, _ := userfile.Decode(raw) // what cannot be decoded has no match
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	for _, match := range regexp.MustCompile("(?im)"+k.pattern).FindAllStringSubmatchIndex(text, -1) {
		if start := match[2]; start >= 0 {
			return 1 + strings.Count(text[:start], "\n")
		}
	}
	return 0
}
