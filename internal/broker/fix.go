package broker

import (
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
)

func (m match) flushCommand() string { return failure.Command("credd", "flush", m.Host) }

// setCommand returns the `credd set` that replaces the login which m is given. It
// says as little as it can, so that the requests for one login share it.
func (m match) setCommand(nameClient bool) string {
	login := m.cachedLogin()
	m = m.shortest()
	words := []string{"credd", "set", m.Target.Pattern()}
	if nameClient {
		words = append(words, "--client", string(m.Client))
	}
	if c, data, ok := m.cachedSecret(); ok && m.Client == credential.Git && m.Rule.Shape.Accounts(data, m.shapeQuery(c)) > 1 {
		user := "USER"
		if login.Password.Len() > 0 && len(login.Username) < credential.ShortestToken {
			user = login.Username // a longer one may be a token
		}
		words = append(words, "--username", user)
	}
	return failure.Command(words...)
}

// shortest returns a request for the same account's login, with as little of the path as leads there.
func (m match) shortest() match {
	login, path := m.cachedLogin(), m.Target.Path
	m.ask.Offered = credential.Credential{Username: login.Username}
	for n := len(m.Rule.Pattern.Segments); n < len(path); n++ {
		shorter := m
		shorter.Target.Path, shorter.ask.Address.Path = path[:n], strings.Join(path[:n], "/")
		if shorter.cachedLogin().Password.Equal(login.Password) {
			return shorter
		}
	}
	return m
}

// cachedSecret returns the first of the rule's secrets that is in the cache.
func (m match) cachedSecret() (call, credential.Fields, bool) {
	for _, c := range m.calls() {
		if held, ok := m.cached(c); ok {
			return c, held.Reply.Data, true
		}
	}
	return call{}, nil, false
}

// cachedLogin returns the zero Credential if the cache has none for the request.
func (m match) cachedLogin() credential.Credential {
	c, data, ok := m.cachedSecret()
	if !ok {
		return credential.Credential{}
	}
	result, _ := m.read(c, data)
	return result.Credential
}

// replaceCommand returns the command that replaces m's login, or "" if that is minted.
// It names the client unless `credd set` is sure to reach that login by itself.
func (s *snapshot) replaceCommand(m match) string {
	isMinted := func(c call) bool { held, _ := m.cached(c); return held.Reply.Minted }
	if m.Rule.Params != nil || m.Rule.Exchange != "" || slices.ContainsFunc(m.calls(), isMinted) {
		return ""
	}
	anyClient := m.ask
	anyClient.Client, anyClient.Offered = "", credential.Credential{}
	anyClient.Address = credential.ParseAddress(m.shortest().Target.Pattern())
	first := s.match(anyClient)
	if first.Rule == nil || first.Client == m.Client {
		return m.setCommand(false)
	}
	own, firsts := m.cachedLogin().Password, first.cachedLogin().Password
	isReached := own.Equal(firsts) && (own.IsSet() || first.Rule == m.Rule)
	return m.setCommand(!isReached)
}
