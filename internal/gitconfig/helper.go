package gitconfig

import (
	"fmt"
	"path"
	"strings"

	"credd/internal/failure"
)

// The programs of credd's helper, and of git's own two.
const (
	CreddHelper = "git-credential-vault"
	StoreHelper = "git-credential-store"
	CacheHelper = "git-credential-cache"
)

// PossibleHelpers returns every helper that git might hand a login to, given only
// what it tells a helper. The path is empty unless git sends it. The user is never
// certain, since `git credential approve` matches the one in the login.
func (c Config) PossibleHelpers(scheme, host, path string) Config {
	told := request{scheme: scheme, host: host, path: path}
	helpers, _ := c.Named("credential", "helper").Where(func(s Setting) bool {
		if s.Value == "" {
			return told.isUnder(s)
		}
		return told.mightMatch(s.Subsection)
	}).AfterReset()
	return helpers
}

// PossibleUsernames is like [Config.PossibleHelpers], for credential.username.
func (c Config) PossibleUsernames(scheme, host, path string) Config {
	told := request{scheme: scheme, host: host, path: path}
	return c.Named("credential", "username").Where(func(s Setting) bool { return told.mightMatch(s.Subsection) })
}

// ShellCommand returns a helper's command, to which git appends the operation.
func (s Setting) ShellCommand() string {
	if command, isShell := strings.CutPrefix(s.Value, "!"); isShell || path.IsAbs(command) {
		return command
	}
	return "git credential-" + s.Value
}

// Program returns the name or path of the one program that a helper runs, such as
// "git-credential-store" for both `store` and `!git credential-store`. It returns
// "" for a script, which may do anything with a password.
func (s Setting) Program() string {
	words := plainWords(s.ShellCommand())
	switch {
	case len(words) == 0 || strings.Contains(words[0], "=") && !path.IsAbs(words[0]): // a variable
		return ""
	case path.Base(words[0]) == "git" && len(words) > 1 && strings.HasPrefix(words[1], "credential-"):
		return "git-" + words[1]
	}
	return words[0]
}

// Runs reports whether a helper runs the program of this name, and nothing else.
func (s Setting) Runs(program string) bool { return path.Base(s.Program()) == program }

// IsCredd reports whether a helper runs credd's program, and nothing else.
func (s Setting) IsCredd() bool { return s.Runs(CreddHelper) }

// Label names a helper without its arguments, which may hold a secret.
func (s Setting) Label() string {
	if program := s.Program(); program != "" {
		return fmt.Sprintf("the helper %q", strings.TrimPrefix(path.Base(program), "git-credential-"))
	}
	return "a shell helper"
}

// Title names a helper and its place.
func (s Setting) Title() string { return s.Label() + " in " + s.Place() }

// UnsetCommand returns the command that takes a helper out of its file, and leaves
// the key's other values. It spells only the start of the value, since the rest may
// hold a secret.
func (s Setting) UnsetCommand() string {
	file := "--file " + failure.ShellWord(s.File)
	if s.File == ".git/config" {
		file = "--local" // which works from any folder of the repository
	}
	start := strings.TrimSuffix(s.Value, strings.TrimLeft(s.Value, alphanumeric+`!/'"._-`))
	return fmt.Sprintf("git config %s --unset-all %s %s", file, failure.ShellWord(s.Key()), failure.ShellWord("^"+start))
}

// plainWords splits a shell command into words. It returns none if the command
// might be more than one program and its arguments.
func plainWords(command string) []string {
	var (
		words []string
		word  []byte
		quote byte
	)
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			word = append(word, c)
		case c == '\\' && i+1 < len(command):
			i++
			word = append(word, command[i])
		case c == '`', c == '(', quote == 0 && strings.IndexByte(";&|<>\n", c) >= 0:
			return nil
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && (c == ' ' || c == '\t'):
			if word != nil {
				words, word = append(words, string(word)), nil
			}
		default:
			word = append(word, c)
		}
	}
	if word != nil {
		words = append(words, string(word))
	}
	return words
}
