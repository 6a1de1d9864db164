package git

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/gitcredentials"
	"credd/internal/credfile/jsondoc"
	"credd/internal/failure"
)

const storeFileName = ".git-credentials"

// Formats returns the files from which git takes logins: those of its `store` helper,
// and .netrc, which curl tries before git asks any helper.
func Formats() []*credfile.Format { return []*credfile.Format{storeFormat(), netrcFormat()} }

func storeFormat() *credfile.Format {
	return &credfile.Format{
		Client: credential.Git,
		Names:  []string{storeFileName, "git-credentials"},
		Fits: func(text []byte) bool {
			return regexp.MustCompile(`(?m)^[a-zA-Z]+://[^/\s]*:[^/\s]*@`).Match(text)
		},
		Parse:    parseStore,
		Judge:    judgeStore,
		Without:  withoutLines,
		Document: storedFile,
		Advise:   adviseOnAccounts,
	}
}

func parseStore(text []byte) ([]*credfile.Login, error) {
	var logins []*credfile.Login
	for _, e := range gitcredentials.Parse(text) {
		l := &credfile.Login{Client: credential.Git, Line: e.Line, Index: e.Line}
		logins = append(logins, l)
		scope, err := e.Scope()
		switch {
		case e.Err != nil:
			l.Unused = e.Err.Error()
			continue
		case err != nil:
			l.Unfit = err.Error()
			continue
		case strings.Contains(e.Path, "@") && !strings.Contains(e.Host, "."):
			// What passes for the host is likely a part of the password, so it is not shown.
			l.Unused = "its password has a / that is not percent-encoded"
			continue
		case e.Ignored:
			l.Unused = "git cannot read it: a space is around it, or a character is not percent-encoded"
		}
		l.Credential = credential.Credential{Username: e.Username, Password: e.Password}
		l.URL, l.Pattern = e.URL(), scope.Origin()
	}
	return logins, nil
}

// judgeStore counts a line with a path as in use whatever git's config says, since
// any repository may set useHttpPath for itself.
func judgeStore(logins []*credfile.Login) {
	type request struct{ username, url string }
	answers := map[request]*credfile.Login{}
	for _, l := range logins {
		if !l.InUse() || l.URL == "" {
			continue
		}
		own := request{l.Credential.Username, l.URL}
		if earlier := answers[own]; earlier != nil {
			earlier.Hide(l)
			continue
		}
		scheme, host, _ := credential.SplitURL(l.URL)
		wholeHost := request{own.username, scheme + "://" + host}
		answers[own], answers[wholeHost] = l, cmp.Or(answers[wholeHost], l)
	}
}

// withoutLines takes out lines by their numbers.
func withoutLines(text []byte, numbers []int) ([]byte, error) {
	var kept []byte
	number, numbers := 0, slices.Sorted(slices.Values(numbers))
	for line := range bytes.Lines(text) {
		number++
		if _, isGone := slices.BinarySearch(numbers, number); !isGone {
			kept = append(kept, line...)
		}
	}
	return kept, nil
}

// storedFile returns a .git-credentials of the logins, in their order, unless they
// are all one username and password for the whole host.
func storedFile(logins []*credfile.Login) credential.Fields {
	var lines []string
	seen, needed := map[string]bool{}, false
	for _, l := range logins {
		e := gitcredentials.Entry{Username: l.Credential.Username, Password: l.Credential.Password}
		e.Scheme, e.Host, e.Path = credential.SplitURL(l.URL)
		if line := gitcredentials.Render(e).Reveal(); !seen[line] {
			lines, seen[line] = append(lines, line), true
		}
		isPartial := e.Username == "" || e.Password.Len() == 0
		needed = needed || isPartial || e.Path != "" || !l.Is(logins[0].Credential)
	}
	if !needed {
		return nil
	}
	return credential.Fields{storeFileName: jsondoc.Quote(credential.NewSecret(strings.Join(lines, "")))}
}

// adviseOnAccounts warns of a host that has several accounts.
func adviseOnAccounts(logins []*credfile.Login) []error {
	first := logins[0]
	isOther := func(l *credfile.Login) bool { return l.Credential.Username != first.Credential.Username }
	if !slices.ContainsFunc(logins, isOther) {
		return nil
	}
	return []error{failure.Fault.
		Failf("%s has several accounts, and git gets the one from %s unless it names another",
			first.Pattern, first.Where()).
		WithHint("some builds of git do not pass on the user of a URL; " +
			"`git config credential.username NAME` works with all")}
}
