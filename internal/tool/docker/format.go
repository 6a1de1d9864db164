package docker

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/credfile/jsondoc"
	"credd/internal/userfile"
)

// Formats returns the one that docker, podman and helm share.
func Formats() []*credfile.Format { return []*credfile.Format{loginFormat()} }

func loginFormat() *credfile.Format {
	return &credfile.Format{
		Client:  credential.Docker,
		Names:   []string{configName, "auth.json", ".dockerconfigjson", ".dockercfg"},
		Fits:    isLoginFile,
		Parse:   parseLogins,
		Judge:   judgeFile,
		Without: withoutLogins,
	}
}

func isAuths(name string) bool { return strings.EqualFold(name, authsKey) }

// secrets are the members of an entry that hold one.
type secrets struct{ Auth, Password, IdentityToken, RegistryToken string }

func secretsIn(entry jsondoc.Member) secrets {
	var s secrets
	_ = json.Unmarshal(entry.Value, &s) // what is not an entry has none
	return s
}

func isLoginFile(text []byte) bool {
	if jsondoc.Check(text) != nil {
		return bytes.Contains(text, []byte(`"auths"`)) // so that it gets an error with a line
	}
	entries, isFlat, _ := dockerconfig.Entries(text)
	return !isFlat || slices.ContainsFunc(entries, func(e jsondoc.Member) bool {
		return secretsIn(e).Auth != "" || strings.ContainsAny(e.Name, ".:") && secretsIn(e).Password != ""
	})
}

func parseLogins(text []byte) ([]*credfile.Login, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	read, err := dockerconfig.Logins(text)
	entries, _, _ := dockerconfig.Entries(text)
	lastOf := map[string]int{} // of a key that is there twice, the last counts
	for i, e := range entries {
		lastOf[e.Name] = i
	}

	var logins []*credfile.Login
	for _, entry := range read {
		index := lastOf[entry.Server]
		held := secretsIn(entries[index])
		if held == (secrets{}) {
			continue
		}
		l := &credfile.Login{
			Client: credential.Docker, Credential: entry.Credential, Key: entry.Server, Line: entry.Line, Index: index,
		}
		setAddress(l, entry)
		switch {
		case entry.Err != nil:
			l.Unfit = entry.Err.Error()
		case held.RegistryToken != "":
			l.Unfit = `docker sends its "registrytoken", which no helper can pass on`
			l.Keep = l.Unfit
		case held.IdentityToken != "" && hasPassword(held):
			l.Keep = "it also has a password, and only its identity token was imported"
		case hasMore(entries[index], entry.Credential):
			l.Keep = "it holds more than the login that docker takes from it"
		}
		logins = append(logins, l)
	}
	return logins, err
}

// hasPassword looks past an identity token, beside which docker writes an auth
// that has only a username.
func hasPassword(s secrets) bool {
	pair, _ := base64.StdEncoding.DecodeString(s.Auth)
	_, password, _ := strings.Cut(string(pair), ":")
	return password != "" || s.Password != ""
}

// hasMore reports whether an entry has a value that may be a secret, and is not
// this login: an older password, or a member that docker does not know.
func hasMore(entry jsondoc.Member, login credential.Credential) bool {
	members, _ := entry.Members()
	seen := map[string]bool{}
	return slices.ContainsFunc(members, func(m jsondoc.Member) bool {
		var value string
		name, isText := strings.ToLower(m.Name), json.Unmarshal(m.Value, &value) == nil
		isRepeated := seen[name]
		seen[name] = true
		switch name {
		case "auth", "identitytoken":
			return isRepeated
		case "username", "email", "serveraddress":
			return false
		}
		return !isText || value != "" && value != login.Password.Reveal()
	})
}

func setAddress(l *credfile.Login, entry dockerconfig.Entry) {
	if isHubSession(entry) {
		l.Unused = "it is a token of the docker command's own session with Docker Hub"
		return
	}
	// The pattern is shown, and a key that was pasted from a URL may have a token in it.
	address := credential.ParseAddress(entry.Server).Bare()
	host, path := address.Host, address.Path
	if normalHost(host) == credential.DockerHub {
		host = credential.DockerHub
	}
	if path = strings.Trim(path, "/"); slices.Contains(credential.Docker.Traits().APIRoots, path) {
		path = ""
	}
	l.Pattern = strings.TrimSuffix(host+"/"+path, "/")
	// Only the kubelet takes a wildcard. Any host that fits can stand for it.
	l.URL = strings.ReplaceAll(l.Pattern, "*", "any")
}

// judgeFile marks a key such as https://r.test, where the file also has r.test.
func judgeFile(logins []*credfile.Login) {
	isAlias := func(l *credfile.Login) bool { return l.Key != l.Pattern && l.Key != credential.DockerHubIndex }
	var exact, aliases []*credfile.Login
	for _, l := range logins {
		if isAlias(l) {
			aliases = append(aliases, l)
		} else {
			exact = append(exact, l)
		}
	}
	credfile.Shadow(slices.Concat(exact, aliases), func(earlier, later *credfile.Login) bool {
		return !isAlias(earlier) && isAlias(later) && earlier.Pattern == later.Pattern
	})
}

func withoutLogins(text []byte, indexes []int) ([]byte, error) {
	_, isFlat, _ := dockerconfig.Entries(text)
	if isFlat {
		return userfile.CutMembers(text, nil, indexes)
	}
	return userfile.CutMembers(text, isAuths, indexes)
}
