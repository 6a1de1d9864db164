package auth

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

const untilChanged = 100 * 365 * 24 * time.Hour

// What Vault says of a login that will never work, and that counts towards the lockout.
var saysWrongSecretID = []string{
	"invalid role or secret ID", "invalid role ID", "invalid secret id", "invalid secret_id",
	"wrapping token is not valid",
}

var appRole = Method{
	Name: "approle",
	Keys: []Key{
		mountKey("approle"), {Name: "role_id"}, {Name: "role_id_file", Kind: File}, {Name: "role_id_env", Kind: Variable},
		{Name: "secret_id_file", Kind: File}, {Name: "secret_id_env", Kind: Variable}, {Name: "wrapped", Kind: Boolean},
	},
	OwnsTokens: true,
	locksOut:   true,
	needs: func(s Settings, _ vault.TLS) string {
		switch {
		case s.count("secret_id_file", "secret_id_env") != 1:
			return "one of secret_id_file and secret_id_env (or --secret-id-env)"
		case s.count("role_id", "role_id_file", "role_id_env") != 1:
			return "one of role_id, role_id_file and role_id_env (or --role-id-env)"
		}
		return ""
	},
	login: func(s Settings, p Place) vault.Prover {
		return &appRoleLogin{settings: s, env: p.Env, unwrapped: new(atomic.Pointer[unwrapped])}
	},
	secretVariables: variablesOf("secret_id_env"),
}

type appRoleLogin struct {
	settings  Settings
	env       Env
	unwrapped *atomic.Pointer[unwrapped]
}

func (l *appRoleLogin) isWrapped() bool { return l.settings.Values["wrapped"] != "" }

// source names where the secret ID comes from.
func (l *appRoleLogin) source() string {
	return cmp.Or(l.settings.Values["secret_id_file"], "$"+l.settings.Values["secret_id_env"])
}

// An unwrapped is a secret ID, and the spent token that it came in.
type unwrapped struct{ wrapping, secretID credential.Secret }

// TakeOverFrom keeps a secret ID across a reload, since it unwraps only once.
func (l *appRoleLogin) TakeOverFrom(old vault.Auth) {
	before, same := old.Login.(*appRoleLogin)
	if same && l.isWrapped() && l.source() == before.source() {
		l.unwrapped = before.unwrapped
	}
}

// read returns the role ID, and the secret ID or its wrapping.
func (l *appRoleLogin) read() (roleID, secret credential.Secret, err error) {
	secret, err = l.settings.readProof("secret_id", l.env)
	kept := l.unwrapped.Load()
	if kept != nil && err != nil {
		secret, err = kept.wrapping, nil // a spent wrapping is often deleted
	}
	roleID = credential.NewSecret(l.settings.Values["role_id"])
	if err == nil && roleID.Len() == 0 {
		roleID, err = l.settings.readProof("role_id", l.env)
	}
	return roleID, secret, err
}

func (l *appRoleLogin) Identity() (credential.Secret, error) {
	roleID, secret, err := l.read()
	return credential.NewSecret(roleID.Reveal() + "\n" + secret.Reveal()), err
}

func (l *appRoleLogin) Prove(ctx context.Context, api *vault.API) (vault.Proof, error) {
	roleID, secretID, err := l.read()
	if err == nil && l.isWrapped() {
		secretID, err = l.unwrap(ctx, api, secretID)
	}
	return vault.Proof{
		Body:    map[string]credential.Secret{"role_id": roleID, "secret_id": secretID},
		Secrets: []credential.Secret{roleID, secretID},
	}, err
}

func (l *appRoleLogin) unwrap(
	ctx context.Context, api *vault.API, wrapping credential.Secret,
) (credential.Secret, error) {
	kept := l.unwrapped.Load()
	if kept != nil && wrapping.Equal(kept.wrapping) {
		return kept.secretID, nil
	}
	request := vault.Write[string]("unwrap", "sys/wrapping/unwrap", nil).Proving(wrapping)
	request.Token = wrapping
	resp, err := api.Call(ctx, request)
	if err != nil {
		return credential.Secret{}, err
	}
	data, err := vault.Decode[struct {
		SecretID string `json:"secret_id"`
	}](api, resp)
	if err != nil {
		return credential.Secret{}, err
	}
	secretID := credential.NewSecret(data.SecretID)
	l.unwrapped.Store(&unwrapped{wrapping, secretID})
	return secretID, nil
}

func (l *appRoleLogin) Refused(r *vault.Refusal, usual *failure.Error) (*failure.Error, time.Duration) {
	switch {
	case usual.Hint != "":
		return usual, 0 // it is not about the role
	case r.Mentions(saysWrongSecretID...):
		return usual.WithHint("put a new secret ID in %s; credd waits for that, so as not to lock the role",
			l.source()), untilChanged
	case r.Status == http.StatusForbidden:
		return usual.WithHint("a locked role gets this answer too, "+
			"so credd tries again in 15 minutes, or when %s changes", l.source()), vault.Lockout
	}
	return usual.WithHint("credd keeps trying, so it needs no restart once that is mended"), 0
}
