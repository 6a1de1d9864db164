package gitcredentials

import (
	"slices"

	"credd/internal/credential"
)

// A Request is what git asks a helper, as git spells it.
type Request struct {
	Scheme, Host string
	Path         string // empty without credential.useHttpPath
	Username     string // empty unless the URL or git's config names a user
	// Password is set in a store or an erase, which is about an earlier answer.
	// Username is then that answer's, and might lead to another line.
	Password credential.Secret
}

// LookupAsGit returns the index of the entry that `git credential-store` answers
// with, or -1. That is the first login that has, byte for byte, each part that
// the request has.
func LookupAsGit(entries []Entry, r Request) int {
	return slices.IndexFunc(entries, func(e Entry) bool {
		return e.Err == nil && !e.Ignored && e.Scheme == r.Scheme && e.Host == r.Host &&
			(r.Path == "" || e.Path == r.Path && !e.spaceAfter) &&
			(r.Username == "" || e.Username == r.Username)
	})
}

// Lookup returns the index of the entry that credd answers with, or -1.
//
// It is git's choice where git has one. Otherwise hosts and paths are compared in
// their normal form, and the longest path that contains the request's wins. A user
// whom the host has no line for is answered if that leaves one account. If there is
// still no login, it is a broken line that may have been meant for this host, so
// check the entry's Err.
func Lookup(entries []Entry, r Request) int {
	target, err := credential.NewTarget(credential.Git, r.Scheme, r.Host, r.Path)
	if err != nil {
		return -1
	}
	logins, broken := onHost(entries, target)
	offered := filter(logins, func(l login) bool { return l.Password.Equal(r.Password) })
	if len(offered) > 0 {
		return offered[0].index
	}
	if i := LookupAsGit(entries, r); i >= 0 {
		return i
	}

	own := filter(logins, func(l login) bool { return l.Username == r.Username })
	if r.Username != "" && len(own) > 0 {
		logins = own
	}
	// A line with no password may be a leftover, so it hides no other.
	withPassword := filter(logins, func(l login) bool { return l.Password.Len() > 0 })
	for _, among := range [][]login{withPassword, logins} {
		fitting := closest(among, target)
		if r.Path == "" {
			fitting = append(fitting, among...) // without a path, any line may be meant
		}
		if r.Username != "" && hasSeveralAccounts(fitting) {
			// A line with no user is for any.
			fitting = filter(closest(among, target), func(l login) bool { return l.Username == "" })
		}
		if len(fitting) > 0 {
			return fitting[0].index
		}
	}
	return broken
}

// Index returns [Lookup] for these entries. Where git has a choice of its own, the
// function's time does not grow with their number.
func Index(entries []Entry) func(Request) int {
	type key struct{ scheme, host, path, username string }
	first := make(map[key]int, len(entries))
	for i, e := range slices.Backward(entries) {
		if e.Err != nil || e.Ignored {
			continue
		}
		for _, username := range []string{"", e.Username} {
			first[key{e.Scheme, e.Host, "", username}] = i
			if !e.spaceAfter {
				first[key{e.Scheme, e.Host, e.Path, username}] = i
			}
		}
	}
	return func(r Request) int {
		i, found := first[key{r.Scheme, r.Host, r.Path, r.Username}]
		if found && !r.Password.IsSet() {
			if _, err := entries[i].Scope(); err == nil {
				return i
			}
		}
		return Lookup(entries, r)
	}
}

// Scope returns the entry's address in normal form.
func (e Entry) Scope() (credential.Target, error) {
	return credential.NewTarget(credential.Git, e.Scheme, e.Host, e.Path)
}

// A login is an entry that holds one, with its place in the file.
type login struct {
	*Entry
	index int
	scope credential.Target
}

// onHost returns the logins for the target's host, and the index of the first
// broken line that names this host or none, or -1.
func onHost(entries []Entry, target credential.Target) (logins []login, broken int) {
	broken = -1
	for i, e := range entries {
		scope, err := e.Scope()
		sameHost := err == nil && scope.HTTP == target.HTTP && scope.Host() == target.Host()
		switch {
		case e.Err == nil && sameHost:
			logins = append(logins, login{&entries[i], i, scope})
		case e.Err != nil && broken < 0 && (sameHost || e.Host == ""):
			broken = i
		}
	}
	return logins, broken
}

// closest returns those logins that contain the target and have the longest path.
func closest(logins []login, target credential.Target) []login {
	containing := filter(logins, func(l login) bool { return l.scope.Contains(target) })
	longest := 0
	for _, l := range containing {
		longest = max(longest, len(l.scope.Path))
	}
	return filter(containing, func(l login) bool { return len(l.scope.Path) == longest })
}

func hasSeveralAccounts(logins []login) bool {
	return slices.ContainsFunc(logins, func(l login) bool { return l.Username != logins[0].Username })
}

func filter(logins []login, keep func(login) bool) []login {
	return slices.DeleteFunc(slices.Clone(logins), func(l login) bool { return !keep(l) })
}
