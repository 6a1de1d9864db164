package lab

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// OIDCAuth is a role of the oidc method, with the same Vault as its provider.
type OIDCAuth struct {
	Login
	Port string // of the callback that the role allows; nothing listens there

	vault  *Vault
	person string // the token with which someone is signed in to the provider
}

// OIDCAuth enables the oidc method.
func (v *Vault) OIDCAuth(t T, g Grant) OIDCAuth {
	t.Helper()
	_, port, err := net.SplitHostPort(FreeAddr(t))
	check(t, err)
	o := OIDCAuth{Login: v.enableAuth(t, "oidc"), Port: port, vault: v}

	v.Write(t, "auth/token/roles/people", Data{"allowed_entity_aliases": "*", "allowed_policies": "default", "orphan": true})
	v.Write(t, "identity/oidc/scope/profile", Data{"template": `{"preferred_username": {{identity.entity.metadata.username}}}`})
	o = o.As(t, "dev")

	callback := "http://localhost:" + port + "/oidc/callback"
	v.Write(t, "identity/oidc/client/"+o.Mount, Data{"redirect_uris": callback, "assignments": "allow_all"})
	client := v.Read(t, "identity/oidc/client/"+o.Mount)
	v.Write(t, o.provider(),
		Data{"issuer": v.Addr, "allowed_client_ids": client.Field("client_id"), "scopes_supported": "profile"})
	v.Write(t, "auth/"+o.Mount+"/config", Data{
		"oidc_discovery_url":    v.Addr + "/v1/" + o.provider(),
		"oidc_discovery_ca_pem": ReadFile(t, v.CA.File),
		"oidc_client_id":        client.Field("client_id"),
		"oidc_client_secret":    Hide(client.Field("client_secret")),
		"default_role":          o.Role,
	})
	v.Write(t, "auth/"+o.Mount+"/role/"+o.Role,
		g.role(Data{"user_claim": "sub", "allowed_redirect_uris": callback}))
	return o
}

// As returns o with another person signed in to the provider. The scope `profile`
// gives their name as the claim preferred_username.
func (o OIDCAuth) As(t T, name string) OIDCAuth {
	t.Helper()
	// The provider signs in only a token that has an entity.
	o.person = o.vault.Write(t, "auth/token/create/people", Data{"entity_alias": o.Mount + "-" + name}).Auth.Token
	entity := o.vault.Write(t, "auth/token/lookup", Data{"token": o.person}).Field("entity_id")
	o.vault.Write(t, "identity/entity/id/"+entity, Data{"metadata": Data{"username": name}})
	return o
}

func (o OIDCAuth) provider() string { return "identity/oidc/provider/" + o.Mount }

// HCL returns the auth block of a credd config.
func (o OIDCAuth) HCL() string {
	return fmt.Sprintf("auth \"oidc\" {\n  mount = %q\n  role = %q\n  port = %s\n}\n", o.Mount, o.Role, o.Port)
}

// Authorize signs in at the provider, as a person does on the page at authURL.
// It returns the URL to which the provider then sends the browser.
func (o OIDCAuth) Authorize(t T, authURL string) *url.URL {
	t.Helper()
	page, err := url.Parse(authURL)
	check(t, err)
	request, err := http.NewRequest(http.MethodGet,
		o.vault.Addr+"/v1/"+o.provider()+"/authorize?"+page.RawQuery, nil)
	check(t, err)
	request.Header.Set("X-Vault-Token", o.person)
	response, err := o.vault.client.Do(request)
	check(t, err)
	defer response.Body.Close()

	var granted struct{ Code, State, Error string }
	check(t, json.NewDecoder(response.Body).Decode(&granted))
	if granted.Code == "" {
		Fatalf(t, "the provider signed nobody in: %s", granted.Error)
	}
	callback, err := url.Parse(page.Query().Get("redirect_uri"))
	check(t, err)
	callback.RawQuery = url.Values{"code": {Hide(granted.Code)}, "state": {granted.State}}.Encode()
	return callback
}

// SignIn is [OIDCAuth.Authorize] and then [Visit].
func (o OIDCAuth) SignIn(t T, authURL string) (status int, page string) {
	t.Helper()
	return Visit(t, o.Authorize(t, authURL))
}

// Visit loads a page from localhost, as a browser does.
func Visit(t T, page *url.URL) (status int, text string) {
	t.Helper()
	if page.Hostname() != "localhost" {
		Fatalf(t, "the browser was sent to %s", page.Host)
	}
	client := &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(page.String())
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(body)
}

// Browser is a script for $BROWSER that notes each URL for the test to act on.
// Like a real browser it chatters, and it stays open until the test ends.
type Browser struct {
	Path string

	log   string
	taken int
}

// NewBrowser returns a browser that has opened nothing.
func NewBrowser(t T) *Browser {
	t.Helper()
	dir := Dir(t)
	b := &Browser{Path: dir + "/browser", log: WriteFile(t, dir+"/opened", "")}
	WriteFile(t, b.Path, fmt.Sprintf(`#!/bin/sh
echo "Opening in existing browser session."
printf '%%s\n' "$1" >>'%[1]s'
while [ -e '%[1]s' ]; do sleep 1; done
`, b.log))
	check(t, os.Chmod(b.Path, 0o755))
	t.Cleanup(func() { os.Remove(b.log) })
	return b
}

// Opened returns the URLs so far, oldest first.
func (b *Browser) Opened(t T) []string {
	t.Helper()
	return strings.Fields(ReadFile(t, b.log))
}

// Next waits for a URL that it has not returned before, while p runs.
func (b *Browser) Next(t T, p *Process) string {
	t.Helper()
	p.Await(t, func() bool { return len(b.Opened(t)) > b.taken })
	b.taken++
	return b.Opened(t)[b.taken-1]
}
