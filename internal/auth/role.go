package auth

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/userfile"
	"credd/internal/vault"
)

// A role is embedded by each login that names one, and explains its refusals.
type role string

func roleOf(s Settings) role { return role(s.Values["role"]) }

func needsRole(s Settings, _ vault.TLS) string {
	if roleOf(s) == "" {
		return "a role (or --role)"
	}
	return ""
}

func (r role) secret() credential.Secret { return credential.NewSecret(string(r)) }

func (r role) Refused(_ *vault.Refusal, usual *failure.Error) (*failure.Error, time.Duration) {
	if usual.Hint != "" {
		return usual, 0 // it is not about the role
	}
	return r.mustAdmit(usual, "this identity"), 0
}

// withJWT returns the body of a login that sends the role and a JWT.
func (r role) withJWT(jwt credential.Secret) map[string]credential.Secret {
	return map[string]credential.Secret{"role": r.secret(), "jwt": jwt}
}

// mustAdmit adds to a denial what the role has to allow.
func (r role) mustAdmit(denial *failure.Error, who string) *failure.Error {
	return denial.WithHint("check that the role %q exists there and admits %s", r, who)
}

func jsonObject(members map[string]string) []byte {
	body, _ := json.Marshal(members) // Strings cannot fail.
	return body
}

// readSecret returns the one word that a file holds.
func readSecret(path string) (credential.Secret, error) {
	text, err := userfile.Read(path)
	return credential.NewSecret(strings.TrimSpace(string(text))), err
}

// readProof is readSecret for a file that a login cannot do without.
func readProof(method, path string) (credential.Secret, error) {
	secret, err := readSecret(path)
	if err == nil && secret.Len() == 0 {
		err = errors.New(path + " is empty")
	}
	if err != nil {
		return credential.Secret{}, noProof(method, err)
	}
	return secret, nil
}

// noProof is an outage, since Vault has not refused anything.
func noProof(method string, cause error) error {
	return failure.Outage.Failf("cannot log in with %s: %v", method, cause).WithHint("check the auth block")
}
