package git

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"credd/internal/tool/wiring"
)

// WireCommand has git include a file in the command's folder.
func (Tool) WireCommand(c *wiring.Command, n wiring.Needs) error {
	if !n.WantsGit() {
		return nil
	}
	path := filepath.Join(c.Dir, includeName)
	env, err := includeEnv(path)
	if err != nil {
		return err
	}
	c.Env = append(c.Env, env...)
	c.Notes = append(c.Notes, storeHelpers(n)...)
	return os.WriteFile(path, []byte(includeText(n, c.Bin, wholeHost)), 0o600)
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
