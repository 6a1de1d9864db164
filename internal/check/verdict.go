package check

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"credd/internal/check/source"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/lookup"
	"credd/internal/wire"
)

// A verdict is the status of an address. Its detail and fix leave out what is
// particular to one source where they can, so that a cause is told once.
type verdict struct {
	status      Status
	detail, fix string

	request    request // for OK and Refused
	vaultPath  string  // the login's, if it is credd's
	overwrites bool    // the fix replaces that login
	silentHost string  // a host that could not be reached at all
}

func newVerdict(status Status, fix, format string, args ...any) verdict {
	return verdict{status: status, detail: fmt.Sprintf(format, args...), fix: fix}
}

func errorVerdict(status Status, err error) verdict {
	cause := failure.From(err)
	return verdict{status: status, detail: cause.Message, fix: cause.Hint}
}

// A request is what a client asks a host for, and with which login.
type request struct {
	kind    source.Kind
	program string // the client's, for a person
	client  credential.Client
	url     string // without a login

	reader tool.Program // whose config says where the login is from
	login  lookup.Source
	// asksCredd is true even if another helper then gave the login.
	asksCredd bool
	sendsPath bool // the client tells credd the path as well as the host
	sent      bool // the host was given a login
	forbidden bool // and answered 403, as most do to a good login that may not read the source
	// scope is the right that a GitLab token needs for this request, if the host
	// looks like GitLab.
	scope string
}

// inTheURL is the origin of a login that is written in a source.
var inTheURL = lookup.Source{Kind: lookup.Setting, What: "the URL itself"}

func (r request) hasOtherLogin() bool { return r.login.Exists() && !r.login.IsCredd() }

func (r request) host() string { return credential.ParseAddress(r.url).NormalHost() }

// origin returns the host as a rule for it is written.
func (r request) origin() string {
	target, _ := credential.ParseTarget(r.client, r.url) // it was checked with the source
	return target.Origin()
}

// asked returns as much of the URL as the client tells credd.
func (r request) asked() credential.Address {
	address := control.TypedAddress(r.url)
	if !r.sendsPath {
		address.Path = ""
	}
	return address
}

// explain returns the rule for an address. With no config yet, there is none.
func (c *checker) explain(client credential.Client, address credential.Address) (wire.Explanation, error) {
	err := c.reachDaemon()
	switch {
	case errors.Is(err, socket.ErrNoDaemon) && c.Unconfigured:
		return wire.Explanation{}, nil
	case err != nil:
		return wire.Explanation{}, err
	}
	return c.daemon.Explain(client, address)
}

// answering returns the path that a rule's answer came from.
func answering(e wire.Explanation) wire.PathReport {
	for _, path := range e.Paths {
		if len(path.Fields) > 0 {
			return path
		}
	}
	if len(e.Paths) > 0 {
		return e.Paths[0]
	}
	return wire.PathReport{}
}

// fetched is the verdict on a source that the host has served.
func (c *checker) fetched(r request) verdict {
	switch {
	case !r.sent:
		return newVerdict(Public, "", "%s needs no login for it", r.host())
	case !r.login.IsCredd():
		return newVerdict(Other, "", "the login is from %s, not from credd", r.login)
	}
	e, _ := c.explain(r.client, r.asked()) // the daemon has just answered the helper
	v := verdict{status: OK, detail: "the login is one that credd remembers", request: r,
		vaultPath: answering(e).Path}
	if e.Rule != nil {
		v.detail = "the login is from " + v.vaultPath + " in Vault"
	}
	return v
}

// absent is the verdict on a source that the host says it does not have. Many
// hosts say that of a private source to anyone who has not logged in.
func (c *checker) absent(r request, what, fix string) verdict {
	if r.sent {
		return newVerdict(NotFound, fix+", or give the account access to it",
			"%s has no such %s for this login", r.host(), what)
	}
	v := c.denied(r)
	if v.status == NoRule {
		return newVerdict(NotFound, fix+"; if it is private, "+v.fix,
			"%s has no such %s that is public", r.host(), what)
	}
	return v
}

// answered returns the request as one that the host has answered with this status.
func (r request) answered(status int) request {
	r.forbidden = status == http.StatusForbidden
	return r
}

// denied is the verdict on a source that the host wants another login for.
func (c *checker) denied(r request) verdict {
	e, err := c.explain(r.client, control.TypedAddress(r.url))
	switch {
	case r.sent && r.login.IsCredd():
		return c.refused(r)
	case r.sent && (e.Rule == nil || r.login.What == inTheURL.What):
		return refusedOther(r, e)
	case err != nil:
		return errorVerdict(NoCredential, err)
	case e.Rule == nil:
		return c.noRule(r, e)
	case !r.asksCredd:
		return c.notWired(r, *e.Rule)
	}
	return c.noCredential(r, e)
}

// offline judges a source by the rules and the client's config alone.
func (c *checker) offline(r request) verdict {
	e, err := c.explain(r.client, control.TypedAddress(r.url))
	switch {
	case err != nil:
		return errorVerdict(NoCredential, err)
	case e.Rule == nil && !r.hasOtherLogin():
		return newVerdict(Skipped, "", "no rule matches, so it works only if it is public")
	case e.Rule == nil:
		return newVerdict(Skipped, "", "no rule matches, so any login is from %s", r.login)
	case !r.asksCredd:
		return c.notWired(r, *e.Rule)
	}
	if asked, _ := c.explain(r.client, r.asked()); asked.Rule == nil {
		return c.notWired(r, *e.Rule)
	}
	return newVerdict(OK, "",
		"%s asks credd, and the rule %q matches; the host was not asked", r.program, e.Rule.Pattern)
}

func (c *checker) noRule(r request, e wire.Explanation) verdict {
	v := newVerdict(NoRule, c.addRule(r), "%s wants a login, and no rule matches", r.host())
	for _, near := range e.Near {
		pattern, err := rule.ParsePattern(near.Pattern)
		if host, _ := pattern.ExactHost(); err != nil || host != r.host() {
			continue // a rule for another port is for another service
		}
		v.detail += fmt.Sprintf("; the rule %q (%s) comes close, but %s", near.Pattern, near.Source,
			near.Reason)
		if pattern.Segments == nil && !slices.Contains(near.Clients, r.client) {
			v.fix = fmt.Sprintf("add %q to the clients of the rule at %s, then run `credd setup`",
				r.client, near.Source)
		}
		break
	}
	return v
}

// addRule returns the fix for a host that has no rule.
func (c *checker) addRule(r request) string {
	if c.where.Volume != "" {
		return fmt.Sprintf("add a rule for %s to the sidecar's config", r.origin())
	}
	return "credd setup --rule " + failure.Command(r.origin()+"=VAULT_PATH")
}

func (c *checker) noCredential(r request, e wire.Explanation) verdict {
	if asked, _ := c.explain(r.client, r.asked()); asked.Rule == nil {
		return c.notWired(r, *e.Rule)
	}
	_, found, err := c.daemon.Get(r.client, r.asked())
	switch {
	case err != nil:
		return errorVerdict(NoCredential, err)
	case found:
		return newVerdict(NotWired, "credd doctor",
			"credd has a login for %s, but its helper gave %s none", r.host(), r.program)
	}
	path := answering(e)
	v := newVerdict(NoCredential, "put the login there, or correct the rule at "+e.Rule.Source,
		"the rule %q matches, but Vault has no login for %s at %s", e.Rule.Pattern, r.host(), path.Path)
	if len(path.Hosts) > 0 {
		v.detail += "; the file there has logins for " + strings.Join(path.Hosts, ", ")
	}
	return v
}

// refusal is the verdict on a login that the host did not take. replace is the fix
// for a wrong one.
func (r request) refusal(login, replace string) verdict {
	if r.forbidden {
		return newVerdict(Refused, "give the token the scope to read it, or the account access to it",
			"%s answered 403 to the login %s, so it may lack a scope or access", r.host(), login)
	}
	return newVerdict(Refused, replace, "%s refused the login %s", r.host(), login)
}

func (c *checker) refused(r request) verdict {
	e, _ := c.explain(r.client, r.asked()) // the daemon has just answered the helper
	flush := "credd flush " + failure.Command(r.host())
	if e.Rule == nil {
		return r.refusal("that credd remembers for it", flush)
	}
	path := answering(e)
	fix, mints := e.Replace, e.Replace == ""
	if mints {
		fix = fmt.Sprintf("give the role behind %s access to it, then run `%s`", path.Path, flush)
	}
	v := r.refusal(fmt.Sprintf("from %s in Vault (rule at %s)", path.Path, e.Rule.Source), fix)
	v.request, v.vaultPath, v.overwrites = r, path.Path, !mints && !r.forbidden
	return v
}

func refusedOther(r request, e wire.Explanation) verdict {
	fix := "renew that login"
	if r.login.What == inTheURL.What {
		fix = "take the login out of the URL"
	}
	v := r.refusal("from "+r.login.String()+", which is not credd's", fix)
	if e.Rule != nil {
		v.status, v.fix = NotWired, fix
	}
	return v
}
