package git

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"credd/internal/failure"
	"credd/internal/gitconfig"
)

// Config returns what git has outside any repository, which is all that applies when
// tofu clones a module or git a submodule.
func (m *Model) Config() gitconfig.Config { return m.outside.all }

// CAFile returns the file of CAs that git is told to trust for a URL, or "".
func (m *Model) CAFile(url string) string {
	return cmp.Or(os.Getenv("GIT_SSL_CAINFO"), m.Config().HTTP(url, "sslCAInfo").Last().Value)
}

// HelperMark starts the line that another helper than credd's prints on stderr
// under [Model.ReadOnlyHelpers]. The helper's name follows.
const HelperMark = "asking "

// onlyGet is a helper that, for a get, prints one line and runs one command.
const onlyGet = `!only_get() { test "$1" = get || return 0; printf '%%s\n' %s >&2; eval %s; }; only_get`

// HasOtherHelper reports whether any URL has a helper that is not credd's.
func (m *Model) HasOtherHelper() bool {
	return slices.ContainsFunc(m.Config().Named("credential", "helper"), func(s gitconfig.Setting) bool {
		return s.Value != "" && !s.IsCredd()
	})
}

// ReadOnlyHelpers returns settings that list the user's helpers again, so that
// the others are only ever asked to get. git would have them store each login
// that works, and erase each one that a host refuses.
func (m *Model) ReadOnlyHelpers() []Override {
	if !m.HasOtherHelper() {
		return nil
	}
	overrides := []Override{{"credential.helper", ""}}
	for _, s := range m.Config().Named("credential", "helper") {
		switch {
		case s.Value == "" || s.IsCredd():
			overrides = append(overrides, Override{s.Key(), s.Value})
		default:
			script := fmt.Sprintf(onlyGet,
				failure.ShellWord(HelperMark+s.Title()), failure.ShellWord(s.ShellCommand()+" get"))
			overrides = append(overrides, Override{s.Key(), script})
		}
	}
	return overrides
}

// An Override is a setting for one git command.
type Override struct{ Key, Value string }

// OverrideVariable returns the variable that makes git read these settings after
// all others. Unlike -c, it keeps their values off the command line.
func OverrideVariable(overrides []Override) string {
	const name = "GIT_CONFIG_PARAMETERS"
	words := []string{os.Getenv(name)}
	for _, o := range overrides {
		words = append(words, failure.ShellWord(o.Key)+"="+failure.ShellWord(o.Value))
	}
	return name + "=" + strings.TrimSpace(strings.Join(words, " "))
}
