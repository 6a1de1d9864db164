package auth

import (
	"context"

	"credd/internal/credential"
	"credd/internal/vault"
)

// NeedsJWT is what [Settings.Needs] says of a jwt block that names no source.
// Only a command that logs in must have one.
const NeedsJWT = "one of jwt_file and jwt_env (or --jwt-file or --jwt-env)"

var jwt = Method{
	Name: "jwt",
	Keys: []Key{
		mountKey("jwt"), roleKey, {Name: "jwt_file", Kind: File}, {Name: "jwt_env", Kind: Variable},
	},
	OwnsTokens: true,
	needs: func(s Settings, tls vault.TLS) string {
		file, variable := s.Values["jwt_file"], s.Values["jwt_env"]
		switch {
		case s.Values["role"] == "":
			return needsRole(s, tls)
		case file != "" && variable != "":
			return "only one of jwt_file and jwt_env"
		case file == "" && variable == "" && !s.JWT.IsSet():
			return NeedsJWT
		}
		return ""
	},
	login:           newJWTLogin,
	secretVariables: variablesOf("jwt_env"),
}

// A jwtLogin sends a JWT that something else keeps fresh.
type jwtLogin struct {
	role
	settings Settings
	env      Env
}

func newJWTLogin(s Settings, p Place) vault.Prover { return jwtLogin{roleOf(s), s, p.Env} }

func (l jwtLogin) Identity() (credential.Secret, error) {
	if l.settings.JWT.IsSet() {
		return l.settings.JWT, nil
	}
	return l.settings.readProof("jwt", l.env)
}

func (l jwtLogin) Prove(context.Context, *vault.API) (vault.Proof, error) {
	jwt, err := l.Identity()
	return l.withJWT(jwt), err
}
