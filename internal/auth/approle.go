package auth

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

const (
	// Five failed logins lock an AppRole for every pod that shares it.
	appRoleLockout = 15 * time.Minute
	untilChanged   = 100 * 365 * 24 * time.Hour
)

// What Vault says of a login that will never work, and that counts towards the lockout.
var saysWrongSecretID = []string{
	"invalid role or secret ID", "invalid role ID", "invalid secret id", "invalid secret_id",
	"wrapping token is not valid",
}

var appRole = Method{
	Name: "approle",
	Keys: []Key{
		mountKey("approle"), {Name: "role_id"}, {Name: "role_id_file", Kind: File},
		{Name: "secret_id_file", Kind: File}, {Name: "wrapped", Kind: Boolean},
	},
	OwnsTokens: true,
	needs: func(s Settings, _ vault.TLS) string {
		v := s.Values
		if v["secret_id_file"] == "" || (v["role_id"] == "") == (v["role_id_file"] == "") {
			return "secret_id_file, and one of role_id and role_id_file, in an auth block"
		}
		return ""
	},
	login: func(s Settings, _ Place) vault.Login {
		v := s.Values
		return &appRoleLogin{
			roleID: v["role_id"], roleIDFile: v["role_id_file"], secretIDFile: v["secret_id_file"],
			wrapped: v["wrapped"] != "", unwrapped: new(atomic.Pointer[unwrapped]),
		}
	},
}

type appRoleLogin struct {
	roleID, roleIDFile, secretIDFile string
	wrapped                          bool
	unwrapped                        *atomic.Pointer[unwrapped]
}

// An unwrapped is a secret ID, and the spent token that it came in.
type unwrapped struct{ wrapping, secretID credential.Secret }

// TakeOverFrom keeps a secret ID across a reload, since it unwraps only once.
func (l *appRoleLogin) TakeOverFrom(old vault.Login) {
	before, same := old.(*appRoleLogin)
	if same && l.wrapped && l.secretIDFile == before.secretIDFile {
		l.unwrapped = before.unwrapped
	}
}

// read returns the role ID, and the secret ID or its wrapping.
func (l *appRoleLogin) read() (roleID, secret credential.Secret, err error) {
	secret, err = readProof("approle", l.secretIDFile)
	kept := l.unwrapped.Load()
	if kept != nil && err != nil {
		secret, err = kept.wrapping, nil // a spent wrapping is often deleted
	}
	roleID = credential.NewSecret(l.roleID)
	if err == nil && l.roleIDFile != "" {
		roleID, err = readProof("approle", l.roleIDFile)
	}
	return roleID, secret, err
}

func (l *appRoleLogin) Identity() (credential.Secret, error) {
	roleID, secret, err := l.read()
	return credential.NewSecret(roleID.Reveal() + "\n" + secret.Reveal()), err
}

func (l *appRoleLogin) Body(ctx context.Context, api *vault.API) (map[string]credential.Secret, error) {
	roleID, secretID, err := l.read()
	if err == nil && l.wrapped {
		secretID, err = l.unwrap(ctx, api, secretID)
	}
	return map[string]credential.Secret{"role_id": roleID, "secret_id": secretID}, err
}

func (l *appRoleLogin) unwrap(
	ctx context.Context, api *vault.API, wrapping credential.Secret,
) (credential.Secret, error) {
	kept := l.unwrapped.Load()
	if kept != nil && wrapping.Equal(kept.wrapping) {
		return kept.secretID, nil
	}
	request := vault.Write[string]("unwrap", "sys/wrapping/unwrap", nil)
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
			l.secretIDFile), untilChanged
	case r.Status == http.StatusForbidden:
		return usual.WithHint("the role may be locked, or the mount wrong; "+
			"credd tries again in 15 minutes, or when %s changes", l.secretIDFile), appRoleLockout
	}
	return usual.WithHint("check that the role admits this machine's address " +
		"(secret_id_bound_cidrs); credd keeps trying"), 0
}
