package lab

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
)

// SignIn does what the account's browser would with the URL of a login at Gitea as an OIDC
// provider: it signs in, allows the client, and follows the redirect to localhost.
func (a *GiteaAccount) SignIn(t T, authURL string) {
	t.Helper()
	browser := *a.gitea.client
	browser.Jar, _ = cookiejar.New(nil) // it fails for no options
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	var callback *url.URL
	// open returns the hidden fields of a page's forms, and notes where it redirects to.
	open := func(method, address string, form url.Values) url.Values {
		t.Helper()
		request, err := http.NewRequest(method, address, strings.NewReader(form.Encode()))
		check(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := browser.Do(request)
		check(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		check(t, err)
		callback, _ = response.Location() // nil for none
		fields := url.Values{}
		for _, input := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllSubmatch(page, -1) {
			fields.Set(string(input[1]), string(input[2]))
		}
		return fields
	}

	login := open(http.MethodGet, a.gitea.URL+"/user/login", nil)
	login.Set("user_name", a.Name)
	login.Set("password", a.Password)
	open(http.MethodPost, a.gitea.URL+"/user/login", login)
	if grant := open(http.MethodGet, authURL, nil); callback == nil { // only the first time does it ask
		grant.Set("granted", "true")
		open(http.MethodPost, a.gitea.URL+"/login/oauth/grant", grant)
	}
	if callback == nil {
		Fatalf(t, "Gitea did not sign %s in", a.Name)
	}
	if status, page := Visit(t, callback); status != http.StatusOK {
		Fatalf(t, "the callback answered %d: %s", status, page)
	}
}
