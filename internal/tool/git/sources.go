package git

import (
	"cmp"
	"net/url"
	"strings"

	"credd/internal/credential"
	"credd/internal/gitconfig"
	"credd/internal/tool/lookup"
)

// Sources follows git. It rewrites the URL, sends what its config and .netrc give it,
// and asks its helpers once the host has refused that.
func (m *Model) Sources(program, address string) lookup.Sources {
	address, rewrite := m.rewrite(program, address)
	if !isWeb(address) {
		return nil
	}
	config := m.configOf(program).at(address)
	request := storeRequestFor(address)

	var sources lookup.Sources
	for _, header := range config.ExtraHeaders(address) {
		if strings.HasPrefix(strings.ToLower(header.Value), "authorization:") {
			sources = append(sources, lookup.Source{
				Kind: lookup.Setting, What: "the Authorization extraHeader", Place: header.Place(), Masks: true,
			})
		}
	}
	if hasLogin(rewrite.Subsection) {
		sources = append(sources, loginOfRewrite(rewrite))
	}
	sources = append(sources, m.netrc.sources(hostName(address), request)...)

	if user := config.Credential(address, "username").Last(); user.IsSet() && !request.hasUser {
		request.user, request.hasUser = user.Value, true
	}
	if program != sendingPath && !config.SendsPath(address) {
		request.Path = ""
	}
	for _, helper := range config.Helpers(address) {
		sources = append(sources, m.sourcesOf(helper, request)...)
	}
	return sources
}

// rewrite returns the URL that git contacts, and the insteadOf that says so, if any.
func (m *Model) rewrite(program, address string) (string, gitconfig.Setting) {
	if credential.ParseAddress(address).Path == "" {
		address = strings.TrimSuffix(address, "/") + "/"
	}
	return m.configOf(program).at("").Rewrite(address)
}

func hasLogin(url string) bool { return isWeb(url) && credential.ParseAddress(url).HasLogin() }

func loginOfRewrite(s gitconfig.Setting) lookup.Source {
	return lookup.Source{Kind: lookup.Setting, What: "the login of an insteadOf", Place: s.Place()}
}

// sourcesOf returns a `store` as the lines that it would answer with.
func (m *Model) sourcesOf(helper gitconfig.Setting, request storeRequest) lookup.Sources {
	if !helper.Runs(gitconfig.StoreHelper) {
		return lookup.Sources{m.sourceOf(helper)}
	}
	var sources lookup.Sources
	for _, s := range m.stores.readBy(gitconfig.Config{helper}) {
		if l := s.answers[request]; l != nil {
			sources = append(sources, lookup.OfEntry(l))
		}
	}
	return sources
}

func (m *Model) sourceOf(helper gitconfig.Setting) lookup.Source {
	source := lookup.Source{Kind: lookup.Helper, What: helper.Label(), Place: helper.Place()}
	if m.isCredd[helper.Program()] {
		source.Kind = lookup.Credd
	}
	return source
}

// storeRequestFor decodes a URL as git does before it asks a helper.
func storeRequestFor(address string) storeRequest {
	decode := func(text string) string {
		plain, _ := url.PathUnescape(text)
		return cmp.Or(plain, text) // git leaves a stray % as it is
	}
	typed := credential.ParseAddress(address)
	login, host := credential.CutUser(typed.Host)
	user, _, _ := strings.Cut(login, ":")
	return storeRequest{
		Address: credential.Address{Scheme: typed.Scheme, Host: decode(host), Path: strings.Trim(decode(typed.Path), "/")},
		user:    decode(user), hasUser: host != typed.Host,
	}
}
