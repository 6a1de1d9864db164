package auth

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

// TokenVariables are those that move the token of a `vault login` or `bao login`.
var TokenVariables = []string{"VAULT_CONFIG_PATH", "BAO_CONFIG_PATH", "BAO_TOKEN_PATH"}

var token = Method{
	Name:        "token",
	Keys:        []Key{{Name: "file", Kind: File}},
	TakesTokens: true,
	given: func(s Settings, p Place) vault.Given {
		if file := s.Values["file"]; file != "" || p.Vault != "" || s.Token.IsSet() {
			return namedToken{p, file, s.Token}
		}
		return newShellToken(p)
	},
}

// A namedToken is in the block's file, or else in VAULT_TOKEN. A named Vault may
// have neither, and then waits for `credd login`.
type namedToken struct {
	Place
	file     string
	variable credential.Secret
}

func (n namedToken) Hint() string {
	switch {
	case n.file != "":
		return "put a new token in " + n.file
	case n.Vault != "":
		return "log in to that Vault, as in `vault login -token-only | " + n.loginCommand("-") + "`"
	}
	return "restart credd with a new VAULT_TOKEN, or without it to use your `vault login`"
}

func (n namedToken) Token(context.Context) (secret credential.Secret, err error) {
	secret = n.variable
	if n.file != "" {
		secret, err = readSecret(n.file)
	}
	return secret, checkToken(secret, err, n.Hint())
}

// checkToken takes a token that is absent for a logout, and so for a denial. One
// that cannot be read just now is an outage.
func checkToken(secret credential.Secret, err error, hint string) error {
	switch {
	case errors.As(err, new(*failure.Error)):
		return err
	case errors.Is(err, fs.ErrNotExist), err == nil && secret.Len() == 0:
		return failure.Denial.Failf("there is no Vault token").WithHint("%s", hint)
	case err != nil:
		return failure.Outage.Failf("cannot get the Vault token: %v", err).WithHint("%s", hint)
	case !IsToken(secret):
		return failure.Outage.Failf("the Vault token is not one word of plain text").WithHint("%s", hint)
	}
	return nil
}

// IsToken reports whether text could be a Vault token.
func IsToken(text credential.Secret) bool {
	notPlain := func(r rune) bool { return r <= ' ' || r > '~' }
	return text.Len() > 0 && !strings.ContainsFunc(text.Reveal(), notPlain)
}
