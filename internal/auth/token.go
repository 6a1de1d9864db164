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
	"credd/internal/vault"
)

// TokenVariables are those that move the token of a `vault login` or `bao login`.
var TokenVariables = []string{"VAULT_CONFIG_PATH", "BAO_CONFIG_PATH", "BAO_TOKEN_PATH"}

var token = Method{
	Name:        "token",
	Keys:        []Key{{Name: "file", Kind: File}},
	TakesTokens: true,
	given:       func(s Settings, p Place) vault.Given { return userToken{p, s.Values["file"], s.Token} },
}

// A userToken is in the block's file, else in VAULT_TOKEN, else where the vault
// command keeps it. A named Vault has only the first.
type userToken struct {
	Place
	file     string
	variable credential.Secret
}

func (u userToken) Hint() string {
	switch {
	case u.file != "":
		return "put a new token in " + u.file
	case u.Vault != "":
		return "log in to that Vault, as in `vault login -token-only | " + u.loginCommand("-") + "`"
	case u.variable.IsSet():
		return "restart credd with a new VAULT_TOKEN, or without it to use your `vault login`"
	}
	return "run `vault login`; credd needs no restart"
}

// Token takes a token that is absent for a logout, and so for a denial. One
// that cannot be read just now is an outage.
func (u userToken) Token(ctx context.Context) (credential.Secret, error) {
	secret, err := u.find(ctx)
	switch {
	case errors.As(err, new(*failure.Error)):
		return secret, err
	case errors.Is(err, fs.ErrNotExist), err == nil && secret.Len() == 0:
		return secret, failure.Denial.Failf("there is no Vault token").WithHint("%s", u.Hint())
	case err != nil:
		return secret, failure.Outage.Failf("cannot get the Vault token: %v", err).WithHint("%s", u.Hint())
	case !IsToken(secret):
		return secret, failure.Outage.Failf("the Vault token is not one word of plain text").
			WithHint("%s", u.Hint())
	}
	return secret, nil
}

// IsToken reports whether text could be a Vault token.
func IsToken(text credential.Secret) bool {
	notPlain := func(r rune) bool { return r <= ' ' || r > '~' }
	return text.Len() > 0 && !strings.ContainsFunc(text.Reveal(), notPlain)
}

func (u userToken) find(ctx context.Context) (credential.Secret, error) {
	switch {
	case u.file != "":
		return readSecret(u.file)
	case u.Vault != "":
		return credential.Secret{}, nil
	case u.variable.IsSet():
		return u.variable, nil
	}
	helper, err := u.findHelper()
	switch {
	case err != nil:
		return credential.Secret{}, err
	case helper != "":
		return u.askHelper(ctx, helper)
	}
	return readSecret(cmp.Or(u.Env.Get("BAO_TOKEN_PATH"), u.inHome(".vault-token")))
}

// inHome returns a name that no file has if there is no home.
func (u userToken) inHome(name string) string {
	if u.Env.Get("HOME") == "" {
		return ""
	}
	return filepath.Join(u.Env.Get("HOME"), name)
}

// findHelper returns the token_helper of the vault command or of bao, if any.
func (u userToken) findHelper() (string, error) {
	named := u.Env.Get("VAULT_CONFIG_PATH") // bao reads this too
	for _, file := range []string{
		cmp.Or(named, u.inHome(".vault")),
		cmp.Or(u.Env.Get("BAO_CONFIG_PATH"), named, u.inHome(".bao")),
	} {
		rest, ok := strings.CutPrefix(file, "~/")
		if ok {
			file = u.inHome(rest)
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
func (u userToken) askHelper(ctx context.Context, helper string) (credential.Secret, error) {
	cmd := exec.CommandContext(ctx, helper, "get")
	for name, value := range u.Env {
		cmd.Env = append(cmd.Env, name+"="+value.Reveal())
	}
	for _, family := range []string{"VAULT_", "BAO_"} {
		cmd.Env = append(cmd.Env, family+"ADDR="+u.Address, family+"NAMESPACE="+u.Namespace, family+"TOKEN=")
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
