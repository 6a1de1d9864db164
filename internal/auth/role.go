package auth

import (
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

// A role is embedded by each login that names one, and explains its refusals.
type role struct {
	name string
	path string // where Vault keeps it
}

func roleOf(s Settings) role {
	folder := "/role/"
	if s.Method == "cert" {
		folder = "/certs/"
	}
	return role{s.Values["role"], "auth/" + s.Values["mount"] + folder + s.Values["role"]}
}

func needsRole(s Settings, _ vault.TLS) string {
	if s.Values["role"] == "" {
		return "a role (or --role)"
	}
	return ""
}

func (r role) secret() credential.Secret { return credential.NewSecret(r.name) }

func (r role) Refused(_ *vault.Refusal, usual *failure.Error) (*failure.Error, time.Duration) {
	return r.pointAt(usual), 0
}

// pointAt gives a failure that has no next step one that holds whatever its cause.
func (r role) pointAt(f *failure.Error) *failure.Error {
	switch {
	case f.Hint != "":
		return f
	case r.name == "":
		return f.WithHint("credd asked for no role, since the auth block has no `role`")
	}
	return f.WithHint("credd asked for the role %q; Vault's administrator sees what it admits at %s", r.name, r.path)
}

// withJWT returns the proof of a login that sends the role and a JWT.
func (r role) withJWT(jwt credential.Secret) vault.Proof {
	return vault.Proof{
		Body: map[string]credential.Secret{"role": r.secret(), "jwt": jwt}, Secrets: []credential.Secret{jwt},
	}
}
