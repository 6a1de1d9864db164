package auth

import (
	"context"
	"net/http"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

// With these two, whatever runs in a job can get the job's ID tokens.
const (
	actionsURLVariable   = "ACTIONS_ID_TOKEN_REQUEST_URL"
	actionsTokenVariable = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
)

var githubActions = Method{
	Name:       "github-actions",
	Keys:       []Key{mountKey("jwt"), roleKey, {Name: "audience"}},
	OwnsTokens: true,
	needs:      needsRole,
	login: func(s Settings, p Place) vault.Prover {
		return actionsLogin{role: roleOf(s), audience: s.Values["audience"], env: p.Env}
	},
	secretVariables: func(Settings) []string { return []string{actionsURLVariable, actionsTokenVariable} },
}

// actionsLogin logs in to the jwt method as a GitHub Actions job. An ID token
// lasts five minutes, so each login asks for a new one.
type actionsLogin struct {
	cloudLogin
	role     role
	audience string
	env      Env
}

func (l actionsLogin) Prove(ctx context.Context, _ *vault.API) (vault.Proof, error) {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()

	bearer := l.env[actionsTokenVariable]
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, l.env.Get(actionsURLVariable), nil)
	if err != nil || req.URL.Host == "" || bearer.Len() == 0 {
		return vault.Proof{}, failure.Denial.Failf("this job may not ask GitHub for an ID token: it lacks %s or %s",
			actionsURLVariable, actionsTokenVariable).
			WithHint("give the job the permission `id-token: write`, " +
				"which a pull request from a fork never gets")
	}
	if l.audience != "" {
		query := req.URL.Query()
		query.Set("audience", l.audience)
		req.URL.RawQuery = query.Encode()
	}

	github := service{
		name: "GitHub's ID token service",
		hint: "run credd inside the job, and let it reach " + req.URL.Host,
	}
	reply, err := fetchJSON[struct{ Value string }](github, req, bearer)
	if err != nil {
		return vault.Proof{}, err
	}
	if reply.Value == "" {
		return vault.Proof{}, github.failed(http.StatusOK, nil)
	}
	return l.role.withJWT(credential.NewSecret(reply.Value)), nil
}

func (l actionsLogin) Refused(r *vault.Refusal, usual *failure.Error) (*failure.Error, time.Duration) {
	switch {
	case usual.Hint != "":
		return usual, 0
	case r.Mentions("audience"):
		return usual.WithHint("set --audience, or `audience` in the auth block, " +
			"to one of the role's bound_audiences"), 0
	}
	return l.role.pointAt(usual), 0
}
