package git

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/netrc"
	"credd/internal/rule"
	"credd/internal/tool/checklist"
	"credd/internal/userfile"
)

// checkRivals finds the logins that git sends without asking any helper.
func checkRivals(e *checklist.Exam, settings []setting) {
	for _, url := range ruledURLs(e.Needs.Git, settings) {
		checkHeader(e, settings, url)
		checkRewriting(e, settings, url)
	}
	for _, s := range settings {
		isRemote := s.name == "url" && strings.HasPrefix(s.key, "remote.")
		if isRemote && hasLogin(s.value) && e.Serves(credential.Git, s.value) {
			fix := "git remote set-url -- " + userfile.ShellQuote(s.url) + " " +
				userfile.ShellQuote(withoutLogin(s.value))
			e.Add("git", checklist.Warn, fix,
				"the URL of the remote %q has a login, which git uses in place of credd's", s.url)
		}
		if isRewrite(s) && hasLogin(s.url) && isRuled(e.Needs.Git, s.url) {
			addRewriteWithLogin(e, s, withoutLogin(s.url))
		}
	}
	checkNetrc(e)
}

// ruledURLs returns URLs that a rule answers: one for each pattern, and each one
// that a setting names, since a setting may be for only a part of a rule.
func ruledURLs(patterns []rule.Pattern, settings []setting) []string {
	var urls []string
	for _, p := range patterns {
		if p.Labels != nil {
			urls = append(urls, p.URL("probe"))
		}
	}
	for _, s := range settings {
		switch {
		case s.name == "extraheader" && isRuled(patterns, s.url):
			urls = append(urls, withoutLogin(s.url))
		case isRewrite(s) && isRuled(patterns, s.value):
			urls = append(urls, withoutLogin(s.value))
		}
	}
	for i, url := range urls {
		urls[i] = strings.TrimSuffix(url, "/")
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

func isRuled(patterns []rule.Pattern, url string) bool {
	return isWeb(url) && slices.ContainsFunc(patterns, func(p rule.Pattern) bool {
		return checklist.Matches(p, credential.Git, url)
	})
}

func checkHeader(e *checklist.Exam, settings []setting, url string) {
	if !slices.ContainsFunc(settings, func(s setting) bool { return s.name == "extraheader" }) {
		return // which spares a git process for each rule
	}
	applied := applying(settings, url)
	header, found := authorization(applied)
	if !found {
		return
	}
	// Either command would also drop a header that a proxy in front of the host needs.
	hasOthers := slices.ContainsFunc(applied, func(s setting) bool {
		return s.name == "extraheader" && s.value != "" && !isAuthorization(s)
	})
	fix := fmt.Sprintf("keep that one header from %s, and leave the rest of %s as it is", url, header.place())
	switch {
	case hasOthers:
	case isRuled(e.Needs.Git, header.url):
		fix = removal(header)
	case header.file != "": // it serves other URLs too
		fix = configCommand(header) + " --add " + userfile.ShellQuote("http."+url+".extraHeader") + " ''"
	}
	e.AddRival("git", checklist.Rival{
		Client: credential.Git, URL: url, Remove: fix, Masks: true,
		Detail: fmt.Sprintf("an extraHeader in %s sends its own Authorization header to %s, in place of credd's",
			header.place(), url),
	})
}

func isRewrite(s setting) bool { return s.name == "insteadof" || s.name == "pushinsteadof" }

// checkRewriting finds an insteadOf that takes a URL away from its rule.
func checkRewriting(e *checklist.Exam, settings []setting, url string) {
	s, found := rewriting(settings, url+"/")
	rewritten := s.url + strings.TrimPrefix(url+"/", s.value)
	switch {
	case !found, isRuled(e.Needs.Git, s.url):
	case !isWeb(rewritten):
		e.Add("git", checklist.Warn, "if that is not meant, remove that [url] section from "+s.place(),
			"an insteadOf in %s has git fetch %s over ssh, so it never asks credd's helper",
			s.place(), url)
	case !isRuled(e.Needs.Git, rewritten):
		e.Add("git", checklist.Warn,
			"add a rule for that URL, or remove that [url] section from "+s.place(),
			"an insteadOf in %s has git fetch %s from %s, for which there is no rule", s.place(), url,
			withoutLogin(rewritten))
	case hasLogin(rewritten):
		addRewriteWithLogin(e, s, withoutLogin(rewritten))
	}
}

// addRewriteWithLogin gives no command, since that would have to spell the login.
func addRewriteWithLogin(e *checklist.Exam, s setting, url string) {
	e.AddRival("git", checklist.Rival{
		Client: credential.Git, URL: url,
		Detail: fmt.Sprintf("an insteadOf in %s puts its own login into %s, in place of credd's",
			s.place(), url),
		Remove: "take the login out of that [url] section in " + s.place(),
	})
}

func isWeb(url string) bool {
	scheme, _, hasScheme := strings.Cut(url, "://")
	return hasScheme && credential.IsWeb(scheme)
}

// hasLogin reports whether a web URL has a password, or a user so long that it
// must be a token.
func hasLogin(url string) bool {
	_, authority, _ := credential.SplitURL(url)
	login, _ := credential.CutUser(authority)
	return isWeb(url) && (len(login) >= credential.ShortestToken || strings.Contains(login, ":"))
}

func withoutLogin(url string) string {
	scheme, host, path := credential.SplitURL(url)
	_, host = credential.CutUser(host)
	return strings.TrimSuffix(scheme+"://"+host+"/"+path, "/")
}

func netrcFile(home string) string { return filepath.Join(home, ".netrc") }

// netrcEntries returns those that curl tries for git before any helper is asked.
func netrcEntries(home string) []netrc.Entry {
	text, _ := userfile.Read(netrcFile(home)) // most people have none
	entries, _ := netrc.Parse(text)
	return slices.DeleteFunc(entries, func(entry netrc.Entry) bool {
		return !entry.Credential.Password.IsSet()
	})
}

func checkNetrc(e *checklist.Exam) {
	path := netrcFile(e.Home)
	for _, entry := range netrcEntries(e.Home) {
		for _, p := range e.Needs.Git {
			host := entry.Machine
			if p.Port != "" {
				host += ":" + p.Port // .netrc has no ports
			}
			switch {
			case entry.Default:
				e.Add("git", checklist.Warn,
					"turn that default into a machine entry for each host that needs it",
					"%s has a default login, which git tries at every host before credd's", path)
			case checklist.Covers([]rule.Pattern{p}, host):
				e.AddRival("git", checklist.Rival{
					Client: credential.Git, URL: p.Scheme() + "://" + host, InFile: true,
					Detail: fmt.Sprintf("%s has a login for %s, which git tries before credd's", path,
						entry.Machine),
					Remove: fmt.Sprintf("remove the entry at line %d of the file, "+
						"unless curl, go, an https module or another port needs it", entry.Line),
				})
			}
		}
	}
}
