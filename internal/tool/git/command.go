package git

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"credd/internal/credential"
	"credd/internal/gitconfig"
	"credd/internal/rule"
	"credd/internal/tool/wiring"
)

// WireCommand has git include a file in the command's folder.
func (Tool) WireCommand(c *wiring.Command, n wiring.Needs) error {
	if !n.Wants(credential.Git) {
		return nil
	}
	path := filepath.Join(c.Dir, includeName)
	env, err := includeEnv(path)
	if err != nil {
		return err
	}
	c.Env = append(c.Env, env...)
	return os.WriteFile(path, []byte(includeText(n, c.Bin, scopeBesideUsersHelpers())), 0o600)
}

// scopeBesideUsersHelpers lets a rule with a path take its whole host, so that any
// spelling of the path reaches credd, unless that would displace a helper of the user's.
func scopeBesideUsersHelpers() func(rule.Pattern) scope {
	read := sync.OnceValues(func() (gitconfig.Config, error) { return gitconfig.Read("", os.Environ()) })
	return func(p rule.Pattern) scope {
		if p.Segments == nil {
			return wholeHost
		}
		config, _ := read() // a git that cannot list its config runs no helper
		for _, helper := range config.PossibleHelpers(p.Scheme(), p.Host("any"), "") {
			if !helper.IsCredd() {
				return pathPrefix
			}
		}
		return wholeHost
	}
}

// UnwireCommand has nothing to do, since git's wiring is all in the command's folder.
func (Tool) UnwireCommand(*wiring.Command) error { return nil }

// includeEnv returns the variables that make git read a file after all its other config.
func includeEnv(path string) ([]string, error) {
	count, err := strconv.ParseUint(cmp.Or(os.Getenv("GIT_CONFIG_COUNT"), "0"), 10, 16)
	if err != nil {
		return nil, errors.New("GIT_CONFIG_COUNT is not a number")
	}
	return []string{
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", count+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=include.path", count),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, path),
	}, nil
}
