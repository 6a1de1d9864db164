// Package gitconfig reads git's config. One run of git lists the settings, and
// the methods of [Config] then answer for any number of URLs without another.
//
// git's helper links this package, so it imports nothing that is slow to start.
package gitconfig

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A Scope is the kind of place that a setting is in. A file that is included has
// the scope of the one that includes it.
type Scope string

// The scopes, in the order that git reads them. Apple's git has one more file of
// its own before these, whose scope is "unknown".
const (
	System   Scope = "system"
	Global   Scope = "global"
	Local    Scope = "local"
	Worktree Scope = "worktree"
	Command  Scope = "command" // -c, or the GIT_CONFIG_* variables
)

// A Setting is one line of git's config. The zero Setting is one that is not set.
type Setting struct {
	// Section and Name are in lower case. Subsection is as written, and may hold a
	// secret where it is a URL.
	Section, Subsection, Name string
	Value                     string // may hold a secret
	HasValue                  bool   // false of a key with no equals sign
	Scope                     Scope
	// File is empty for -c and the variables. A relative one is from the top of the
	// repository.
	File string

	literal bool // git before 2.26 compares a credential section with a URL byte for byte
}

// Key returns the name by which `git config` knows the setting.
func (s Setting) Key() string {
	if s.Subsection == "" {
		return s.Section + "." + s.Name
	}
	return s.Section + "." + s.Subsection + "." + s.Name
}

// Is reports whether the setting has this section and name, in any subsection.
func (s Setting) Is(section, name string) bool {
	return strings.EqualFold(s.Section, section) && strings.EqualFold(s.Name, name)
}

// IsSet reports whether s is a setting at all.
func (s Setting) IsSet() bool { return s.Name != "" }

// Bool returns the value as git reads a boolean, and false if it is not set.
func (s Setting) Bool() bool {
	if n, err := strconv.Atoi(s.Value); err == nil {
		return n != 0
	}
	return s.IsSet() && !s.HasValue || slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(s.Value))
}

// Place names where the setting is, for a message.
func (s Setting) Place() string { return cmp.Or(s.File, "-c or the GIT_CONFIG_* variables") }

// A Config is settings in the order that git reads them.
type Config []Setting

// Where returns the settings that keep is true of.
func (c Config) Where(keep func(Setting) bool) Config {
	var kept Config
	for _, s := range c {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// Named returns the settings with this section and name, in any subsection.
func (c Config) Named(section, name string) Config {
	return c.Where(func(s Setting) bool { return s.Is(section, name) })
}

// Last returns the last setting, or the zero Setting.
func (c Config) Last() Setting {
	if len(c) == 0 {
		return Setting{}
	}
	return c[len(c)-1]
}

// AfterReset returns what is left of a list such as credential.helper or
// http.extraHeader, where an empty value drops all before it. It also returns the
// last such reset, or the zero Setting.
func (c Config) AfterReset() (left Config, reset Setting) {
	for i, s := range slices.Backward(c) {
		if s.Value == "" {
			return c[i+1:], s
		}
	}
	return c, Setting{}
}

// Credential returns the credential.NAME settings that git applies to a URL. The
// last one wins, however closely the others match.
func (c Config) Credential(url, name string) Config {
	return c.Named("credential", name).Where(parseRequest(url).isUnder)
}

// Helpers returns the credential helpers that git runs for a URL, in order.
func (c Config) Helpers(url string) Config {
	helpers, _ := c.Credential(url, "helper").AfterReset()
	return helpers
}

// SendsPath reports whether git tells its helpers the path of a URL.
func (c Config) SendsPath(url string) bool { return c.Credential(url, "useHttpPath").Last().Bool() }

// HTTP returns the http.NAME settings that git applies to a URL. git passes over
// one that matches less closely than an earlier one, so the last one wins.
func (c Config) HTTP(url, name string) Config {
	target, isURL := normalize(url)
	var closest closeness
	return c.Named("http", name).Where(func(s Setting) bool {
		var found closeness
		if s.Subsection != "" {
			section, ok := normalize(s.Subsection)
			if !ok || !isURL || !section.covers(target) {
				return false
			}
			found = section.closeness()
		}
		if slices.Compare(found[:], closest[:]) < 0 {
			return false
		}
		closest = found
		return true
	})
}

// ExtraHeaders returns the http.extraHeader settings that git sends to a URL.
func (c Config) ExtraHeaders(url string) Config {
	headers, _ := c.HTTP(url, "extraHeader").AfterReset()
	return headers
}

// Rewrite returns the URL that git fetches in place of url, and the insteadOf that
// says so: the longest that fits. With none, it returns url and the zero Setting.
func (c Config) Rewrite(url string) (rewritten string, by Setting) {
	for _, s := range c.Named("url", "insteadOf") {
		if strings.HasPrefix(url, s.Value) && (!by.IsSet() || len(s.Value) > len(by.Value)) {
			by = s
		}
	}
	return by.Subsection + strings.TrimPrefix(url, by.Value), by
}
