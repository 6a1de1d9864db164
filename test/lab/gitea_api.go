package lab

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"
)

// GiteaAccount is a user of a [Gitea]. What it owns is private.
type GiteaAccount struct {
	Name, Password string

	gitea      *Gitea
	tokenNames sync.Map // by token
}

// NewAccount makes a user who owns nothing yet.
func (g *Gitea) NewAccount(t T) *GiteaAccount {
	t.Helper()
	a := &GiteaAccount{Name: Unique("user"), Password: Canary(), gitea: g}
	g.admin.Call(t, http.MethodPost, "admin/users", Data{
		"username": a.Name, "email": a.Name + "@example.test", "password": a.Password,
		"must_change_password": false, "visibility": "private", // or anyone could read its packages
	})
	return a
}

// NewToken returns a token with these scopes, or by default one that may read and
// write repositories and packages.
func (a *GiteaAccount) NewToken(t T, scopes ...string) string {
	t.Helper()
	if len(scopes) == 0 {
		scopes = []string{"write:repository", "write:package"}
	}
	name := Unique("token")
	reply := a.Call(t, http.MethodPost, "users/"+a.Name+"/tokens", Data{"name": name, "scopes": scopes})
	token := Hide(Decode[struct{ SHA1 string }](t, reply).SHA1)
	a.tokenNames.Store(token, name)
	return token
}

// Revoke deletes a token that [GiteaAccount.NewToken] returned.
func (a *GiteaAccount) Revoke(t T, token string) {
	t.Helper()
	name, _ := a.tokenNames.Load(token)
	a.Call(t, http.MethodDelete, "users/"+a.Name+"/tokens/"+name.(string), nil)
}

// AddRepo makes a repository such as "app", with the files (by default a README.md)
// in one commit on main. It returns the URL to clone.
func (a *GiteaAccount) AddRepo(t T, name string, files Files) string {
	t.Helper()
	a.Call(t, http.MethodPost, "user/repos", Data{"name": name, "private": true, "default_branch": "main"})
	if len(files) == 0 {
		files = Files{"README.md": "A private repository.\n"}
	}
	var changes []Data
	for path, content := range files {
		changes = append(changes, Data{"operation": "create", "path": path, "content": []byte(content)})
	}
	a.Call(t, http.MethodPost, "repos/"+a.Name+"/"+name+"/contents", Data{"files": changes})
	return a.gitea.URL + "/" + a.Name + "/" + name + ".git"
}

// Image returns the reference of an image of the account's, such as "app:1".
func (a *GiteaAccount) Image(name string) string { return a.gitea.Host + "/" + a.Name + "/" + name }

// Call makes a request under /api/v1 that has to succeed, and returns the reply.
func (a *GiteaAccount) Call(t T, method, path string, body Data) string {
	t.Helper()
	payload, err := json.Marshal(body)
	check(t, err)
	return a.Send(t, method, "/api/v1/"+path, "application/json", payload)
}

// Send is [GiteaAccount.Call] for any path and content, such as a package's upload.
func (a *GiteaAccount) Send(t T, method, path, contentType string, content []byte) string {
	t.Helper()
	request, err := http.NewRequest(method, a.gitea.URL+path, bytes.NewReader(content))
	check(t, err)
	request.SetBasicAuth(a.Name, a.Password)
	request.Header.Set("Content-Type", contentType)
	response, err := a.gitea.client.Do(request)
	check(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		Fatalf(t, "Gitea answered %s %s with %d: %s", method, path, response.StatusCode, reply)
	}
	return string(reply)
}
