package auth

import (
	"errors"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/userfile"
)

// readSecret returns the one word that a file holds.
func readSecret(path string) (credential.Secret, error) {
	text, err := userfile.Read(path)
	return credential.NewSecret(strings.TrimSpace(string(text))), err
}

// readProofFile is readSecret for a file that a login cannot do without.
func readProofFile(method, path string) (credential.Secret, error) {
	secret, err := readSecret(path)
	if err == nil && secret.Len() == 0 {
		err = errors.New(path + " is empty")
	}
	if err != nil {
		return credential.Secret{}, noProof(method, err)
	}
	return secret, nil
}

// readProof returns what the key NAME_env or NAME_file leads to.
func (s Settings) readProof(name string, env Env) (credential.Secret, error) {
	variable := s.Values[name+"_env"]
	if variable == "" {
		return readProofFile(s.Method, s.Values[name+"_file"])
	}
	proof := strings.TrimSpace(env[variable].Reveal())
	if proof == "" {
		return credential.Secret{}, noProof(s.Method, errors.New("$"+variable+" is empty"))
	}
	return credential.NewSecret(proof), nil
}

// variablesOf is the secretVariables of a method in which one key may name one.
func variablesOf(key string) func(Settings) []string {
	return func(s Settings) []string { return strings.Fields(s.Values[key]) }
}

// noProof is an outage, since Vault has not refused anything.
func noProof(method string, cause error) error {
	return failure.Outage.Failf("cannot log in with %s: %v", method, cause).WithHint("check the auth block")
}
