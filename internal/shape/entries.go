package shape

import (
	"fmt"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/credfile/gitcredentials"
	"credd/internal/credfile/tofurc"
	"credd/internal/failure"
)

// A format is how one client's file is read. E is an entry of it.
type format[E any] struct {
	parse func(text []byte) ([]E, error)
	// index returns a function that gives the index of the entry that answers, or -1.
	index func([]E) func(Query) int
	login func(E) (credential.Credential, error)
	// host returns a host in normal form, or "". A malformed one may be a secret.
	host func(E) string
}

// A documentFormat is a format of any kind of entry.
type documentFormat interface {
	// open parses a client's documents, to answer from them as if they were one file.
	open(docs []document) Reader
	hosts(d document) []string
}

func formatFor(client credential.Client) documentFormat {
	switch client {
	case credential.Docker:
		return format[dockerconfig.Entry]{dockerconfig.Logins, scan(lookupDocker), dockerLogin, dockerHost}
	case credential.Tofu:
		return format[tofurc.Credentials]{parseTofu, scan(lookupTofu), tofuLogin, tofuHost}
	}
	return format[gitcredentials.Entry]{parseGit, indexGit, gitLogin, gitHost}
}

// scan is the index of a format that searches all its entries each time.
func scan[E any](lookup func([]E, Query) int) func([]E) func(Query) int {
	return func(entries []E) func(Query) int {
		return func(q Query) int { return lookup(entries, q) }
	}
}

func hostsOfOtherClients(docs []document) []string {
	var hosts []string
	for _, d := range docs {
		for _, host := range formatFor(d.client).hosts(d) {
			hosts = append(hosts, fmt.Sprintf("%s (%s)", host, d.client))
		}
	}
	return hosts
}

func (f format[E]) open(docs []document) Reader {
	var (
		entries []E
		fields  []Field // of each entry
	)
	for _, d := range docs {
		parsed, err := f.parse(d.text())
		if err != nil {
			return failing(brokenDocument(d.field, err))
		}
		entries = append(entries, parsed...)
		fields = append(fields, slices.Repeat([]Field{d.field}, len(parsed))...)
	}
	lookup := f.index(entries)
	return func(q Query) (Result, error) {
		i := lookup(q)
		if i < 0 {
			return Result{Hosts: f.hostsOf(entries)}, nil
		}
		login, err := f.login(entries[i])
		if err != nil {
			return Result{}, brokenDocument(fields[i], err)
		}
		return found(login, fields[i]), nil
	}
}

func (f format[E]) hosts(d document) []string {
	entries, _ := f.parse(d.text()) // its own client is told what is wrong with it
	return f.hostsOf(entries)
}

func (f format[E]) hostsOf(entries []E) []string {
	var hosts []string
	for _, e := range entries {
		login, _ := f.login(e)
		if host := f.host(e); host != "" && login.Password.IsSet() {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func brokenDocument(field Field, err error) error {
	return failure.Fault.Failf("in the field %q, %v", field, err).
		WithHint("store the file as it is, or base64-encoded once")
}

func parseGit(text []byte) ([]gitcredentials.Entry, error) { return gitcredentials.Parse(text), nil }

func indexGit(entries []gitcredentials.Entry) func(Query) int {
	lookup := gitcredentials.Index(entries)
	return func(q Query) int {
		a := q.address()
		return lookup(gitcredentials.Request{
			Scheme: a.Scheme, Host: a.Host, Path: a.Path, Username: q.Username, Password: q.Password,
		})
	}
}

func gitLogin(e gitcredentials.Entry) (credential.Credential, error) {
	return credential.Credential{Username: e.Username, Password: e.Password}, e.Err
}

func gitHost(e gitcredentials.Entry) string {
	scope, err := e.Scope()
	if err != nil {
		return ""
	}
	return scope.Origin()
}

func lookupDocker(logins []dockerconfig.Entry, q Query) int {
	a := q.address()
	return dockerconfig.Lookup(logins, a.Host, a.Path)
}

func dockerLogin(l dockerconfig.Entry) (credential.Credential, error) { return l.Credential, l.Err }

func dockerHost(l dockerconfig.Entry) string { return l.Host() }

func parseTofu(text []byte) ([]tofurc.Credentials, error) {
	file, err := tofurc.Parse(text)
	return file.Credentials, err
}

// lookupTofu takes the last token for the host, as tofu does. A block that lacks
// one hides no other, and is returned only so that it can be reported.
func lookupTofu(blocks []tofurc.Credentials, q Query) int {
	lacking := -1
	for i, c := range slices.Backward(blocks) {
		switch {
		case tofuHost(c) != q.Target.Host():
		case c.Token.Len() > 0:
			return i
		case !c.Token.IsSet():
			lacking = i
		}
	}
	return lacking
}

func tofuLogin(c tofurc.Credentials) (credential.Credential, error) {
	if !c.Token.IsSet() {
		return credential.Credential{}, fmt.Errorf("the block at line %d has no token", c.Line)
	}
	return credential.Credential{Password: c.Token}, nil
}

func tofuHost(c tofurc.Credentials) string {
	target, err := credential.ParseTarget(credential.Tofu, c.Host)
	if err != nil {
		return ""
	}
	return target.Host()
}
