package auth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
	"credd/internal/wire"
)

var oidc = Method{
	Name:        "oidc",
	Keys:        []Key{mountKey("oidc"), roleKey, {Name: "port", Kind: Number, Default: "8250"}},
	TakesTokens: true,
	OwnsTokens:  true,
	given:       func(_ Settings, p Place) vault.Given { return browserToken{p} },
}

// A browserToken stands where the token of a login in the browser will be
// handed in. Until then there is none.
type browserToken struct{ Place }

func (b browserToken) Token(context.Context) (credential.Secret, error) {
	f := failure.Denial.Failf("you are not logged in to Vault at %s", b.Address).WithHint("%s", b.Hint())
	f.NeedsLogin, f.Vault = true, b.Vault
	return credential.Secret{}, f
}

func (b browserToken) Hint() string { return "run `" + b.loginCommand() + "`" }

func (s Settings) checkBrowser(p Place) error {
	if s.Method == oidc.Name {
		return nil
	}
	noBrowser := failure.Fault.Failf("the auth method is %s, which does not use the browser", s.Method)
	if !s.Describe().TakesTokens {
		return noBrowser.WithHint("it needs no `credd login`; `credd status` shows whether it works")
	}
	return noBrowser.WithHint("use auth \"oidc\", or hand over a token: `vault login -token-only | %s`",
		p.loginCommand("-"))
}

// BeginBrowserLogin returns the URL to open, and the port of localhost to which
// the browser will come back.
func (s Settings) BeginBrowserLogin(
	ctx context.Context, p Place, api *vault.API, nonce credential.Secret,
) (wire.BrowserStart, error) {
	err := s.checkBrowser(p)
	if err != nil {
		return wire.BrowserStart{}, err
	}
	port, _ := strconv.Atoi(s.Values["port"]) // The config has checked it.
	redirect := fmt.Sprintf("http://localhost:%d/oidc/callback", port)
	request := vault.Write("login", s.oidcPath("auth_url"), map[string]string{
		"role": s.Values["role"], "redirect_uri": redirect, "client_nonce": nonce.Reveal(),
	}).Proving(nonce)
	resp, err := api.Call(ctx, request)
	if err != nil {
		return wire.BrowserStart{}, s.browserRefused(p, err)
	}
	data, err := vault.Decode[struct {
		URL string `json:"auth_url"`
	}](api, resp)
	if err == nil && data.URL == "" {
		err = failure.Denial.Failf("Vault gave no URL to sign in at").
			WithHint("add %s to the role's allowed_redirect_uris; if it is there, see Vault's log", redirect)
	}
	return wire.BrowserStart{URL: data.URL, Port: port}, err
}

// FinishBrowserLogin trades for a token the encoded query that the browser
// brought back, to which the client_nonce has been added.
func (s Settings) FinishBrowserLogin(
	ctx context.Context, p Place, api *vault.API, callback credential.Secret,
) (credential.Secret, error) {
	err := s.checkBrowser(p)
	if err != nil {
		return credential.Secret{}, err
	}
	reply, _ := url.ParseQuery(callback.Reveal()) // Vault refuses one that lacks a part.
	var proofs []credential.Secret
	for _, name := range []string{"code", "id_token", "state", "client_nonce"} {
		proofs = append(proofs, credential.NewSecret(reply.Get(name)))
	}

	// Vault takes an ID token only in a call of its own. It answers that with a
	// web page, so it is the next call that tells whether this one worked.
	if reply.Get("id_token") != "" {
		request := vault.Write("login", s.oidcPath("callback"), map[string]string{
			"state": reply.Get("state"), "id_token": reply.Get("id_token"),
		}).Proving(proofs...)
		_, _ = api.Call(ctx, request)
	}
	reply.Del("id_token")

	request := vault.Read("login", s.oidcPath("callback"), reply.Encode()).Proving(proofs...)
	resp, err := api.Call(ctx, request)
	if err != nil {
		return credential.Secret{}, s.browserRefused(p, err)
	}
	if resp.Auth == nil || resp.Auth.ClientToken == "" {
		return credential.Secret{}, failure.Denial.Failf("Vault wants a second factor for the oidc login").
			WithHint("run `vault login -method=oidc -token-only | %s`", p.loginCommand("-"))
	}
	return credential.NewSecret(resp.Auth.ClientToken), nil
}

func (s Settings) oidcPath(step string) string { return "auth/" + s.Values["mount"] + "/oidc/" + step }

func (s Settings) browserRefused(p Place, err error) error {
	r, refused := errors.AsType[*vault.Refusal](err)
	// The plugin sends its verdict on a subject as a 500.
	if !refused || r.Unwrap() != nil && !r.Mentions("bound subject") {
		return err
	}
	denial := failure.Denial.Failf("Vault refused the oidc login at auth/%s (%s)",
		s.Values["mount"], r.Brief())
	switch {
	case r.Mentions("audience"):
		return denial.WithHint("the role's bound_audiences must have the mount's oidc_client_id")
	case r.Mentions("OAuth state"):
		return denial.WithHint("the sign-in took too long, or was used already; run `%s` again", p.loginCommand())
	}
	return roleOf(s).pointAt(denial)
}
