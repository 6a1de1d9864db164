package git

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/tool/checklist"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// A Config is the user's git config outside any repository, which is all that
// applies when tofu clones a module or git a submodule.
type Config struct {
	settings []setting
}

// LoadConfig has git list its config.
func LoadConfig() (Config, error) {
	settings, err := gitSettings(outsideRepository)
	return Config{settings}, err
}

// Rewrite returns the URL that git contacts in place of this one: the longest
// insteadOf that fits wins.
func (c Config) Rewrite(url string) string {
	if s, found := rewriting(c.settings, url); found {
		return s.url + strings.TrimPrefix(url, s.value)
	}
	return url
}

func rewriting(settings []setting, url string) (winner setting, found bool) {
	for _, s := range settings {
		fits := s.name == "insteadof" && strings.HasPrefix(url, s.value)
		if fits && (!found || len(s.value) > len(winner.value)) {
			winner, found = s, true
		}
	}
	return winner, found
}

// LoginFor returns the first place that git gets a login for a URL from.
func (c Config) LoginFor(home, url string) checklist.Login {
	if s, found := rewriting(c.settings, url); found && hasLogin(s.url) {
		return checklist.Login{Origin: "an insteadOf in " + s.place()}
	}
	url = c.Rewrite(url)
	applied := applying(c.settings, url)
	if header, found := authorization(applied); found {
		return checklist.Login{Origin: "an extraHeader in " + header.place()}
	}
	target, _ := credential.ParseTarget(credential.Git, url)
	for _, entry := range netrcEntries(home) {
		if entry.Default || strings.EqualFold(entry.Machine, target.Name) {
			return checklist.Login{Origin: netrcFile(home)}
		}
	}
	helpers := helpersIn(applied)
	switch {
	case len(helpers) == 0:
		return checklist.Login{}
	case !slices.ContainsFunc(helpers, isOurs), isOurs(helpers[0]) && !helpers[0].isCredd():
		return checklist.Login{Origin: helpers[0].title()}
	}
	// Any other helper may have nothing for this host, and git then goes on to credd.
	return checklist.Login{Credd: true}
}

// isCredd reports whether a helper that has credd's name is really its program.
func (s setting) isCredd() bool {
	path, err := exec.LookPath(s.program())
	return err == nil && wiring.IsHelper(path, wiring.GitHelper)
}

// SendsPath reports whether git tells its helpers the path of a URL.
func (c Config) SendsPath(url string) bool { return usesPath(applying(c.settings, url)) }

// User returns the account that git's config names for a URL, or "".
func (c Config) User(url string) string { return last(applying(c.settings, url), "username").value }

// CAFile returns the file of CAs that git is told to trust for a URL, or "".
func (c Config) CAFile(url string) string {
	return cmp.Or(os.Getenv("GIT_SSL_CAINFO"), last(applying(c.settings, url), "sslcainfo").value)
}

// HelperMark starts the line that another helper than credd's prints on stderr
// under [Config.ReadOnlyHelpers]. The helper's name follows.
const HelperMark = "asking "

// onlyGet is a helper that, for a get, prints one line and runs one command.
const onlyGet = `!only_get() { test "$1" = get || return 0; printf '%%s\n' %s >&2; eval %s; }; only_get`

// HasOtherHelper reports whether any URL has a helper that is not credd's.
func (c Config) HasOtherHelper() bool {
	return slices.ContainsFunc(c.settings, func(s setting) bool {
		return s.name == "helper" && s.value != "" && !isOurs(s)
	})
}

// ReadOnlyHelpers returns settings that list the user's helpers again, so that
// the others are only ever asked to get. git would have them store each login
// that works, and erase each one that a host refuses.
func (c Config) ReadOnlyHelpers() []Override {
	if !c.HasOtherHelper() {
		return nil
	}
	overrides := []Override{{"credential.helper", ""}}
	for _, s := range c.settings {
		switch {
		case s.name != "helper":
		case s.value == "" || isOurs(s):
			overrides = append(overrides, Override{s.key, s.value})
		default:
			script := fmt.Sprintf(onlyGet,
				userfile.ShellQuote(HelperMark+s.title()), userfile.ShellQuote(s.command()+" get"))
			overrides = append(overrides, Override{s.key, script})
		}
	}
	return overrides
}

// command returns the shell command to which git appends the operation.
func (s setting) command() string {
	if script, isScript := strings.CutPrefix(s.value, "!"); isScript || filepath.IsAbs(s.value) {
		return script
	}
	return "git credential-" + s.value
}

// An Override is a setting for one git command.
type Override struct{ Key, Value string }

// OverrideVariable returns the variable that makes git read these settings after
// all others. Unlike -c, it keeps their values off the command line.
func OverrideVariable(overrides []Override) string {
	const name = "GIT_CONFIG_PARAMETERS"
	words := []string{os.Getenv(name)}
	for _, o := range overrides {
		words = append(words, userfile.ShellQuote(o.Key)+"="+userfile.ShellQuote(o.Value))
	}
	return name + "=" + strings.TrimSpace(strings.Join(words, " "))
}
