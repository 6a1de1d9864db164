package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/hcl"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/userfile"
)

// inHome returns a name that no file has if there is no home.
func (p Place) inHome(name string) string {
	if p.Env.Get("HOME") == "" {
		return ""
	}
	return filepath.Join(p.Env.Get("HOME"), name)
}

// findHelper returns the token_helper of the vault command or of bao, if any.
func (p Place) findHelper() (string, error) {
	named := p.Env.Get("VAULT_CONFIG_PATH") // bao reads this too
	for _, file := range []string{
		cmp.Or(named, p.inHome(".vault")),
		cmp.Or(p.Env.Get("BAO_CONFIG_PATH"), named, p.inHome(".bao")),
	} {
		rest, ok := strings.CutPrefix(file, "~/")
		if ok {
			file = p.inHome(rest)
		}
		text, err := userfile.Read(file)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) {
			continue
		}
		if err != nil {
			return "", err
		}
		var config struct {
			TokenHelper string `hcl:"token_helper"`
		}
		if hcl.Unmarshal(text, &config) != nil {
			return "", fmt.Errorf("%s is not valid", file)
		}
		if config.TokenHelper != "" {
			return filepath.Abs(config.TokenHelper) // neither command searches PATH
		}
	}
	return "", nil
}

// askHelper quotes nothing that the helper prints.
func (p Place) askHelper(ctx context.Context, helper, address string) (credential.Secret, error) {
	cmd := exec.CommandContext(ctx, helper, "get")
	for name, value := range p.Env {
		cmd.Env = append(cmd.Env, name+"="+value.Reveal())
	}
	for _, family := range []string{"VAULT_", "BAO_"} {
		cmd.Env = append(cmd.Env, family+"ADDR="+address, family+"NAMESPACE="+p.Namespace, family+"TOKEN=")
	}
	cmd.WaitDelay = 50 * time.Millisecond // it may leave an agent behind that holds the pipe
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return credential.Secret{}, failure.Outage.Failf("the token helper %s did not answer in time", helper).
			WithHint("run it with the argument `get` to see what it waits for")
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return credential.Secret{}, fmt.Errorf("the token helper %s failed (%s)", helper, err.Error())
	}
	return credential.NewSecret(strings.TrimSpace(string(out))), nil
}
