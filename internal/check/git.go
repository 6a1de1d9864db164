package check

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"credd/internal/check/source"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/tool/checklist"
	"credd/internal/tool/git"
	"credd/internal/tool/wiring"
)

// A listing is the verdict on a repository, and its branches and tags.
type listing struct {
	verdict
	refs map[string]bool
}

func (c *checker) askGit(ctx context.Context, address source.Address) verdict {
	l := c.listings.get(address.URL, func() listing { return c.list(ctx, address.URL) })
	if l.refs != nil && !mayExist(address.Version, l.refs) {
		return newVerdict(NotFound, "correct the ref",
			"the repository has no branch or tag %q", address.Version)
	}
	return l.verdict
}

// mayExist is true of a commit, and of any ref that a list of branches and tags
// cannot rule out.
func mayExist(ref string, refs map[string]bool) bool {
	commit := ref
	if i := strings.LastIndex(ref, "-g"); i >= 0 {
		commit = ref[i+len("-g"):] // as in what `git describe` prints
	}
	isCommit := len(commit) >= 4 && strings.Trim(strings.ToLower(commit), "0123456789abcdef") == ""
	if ref == "" || ref == "HEAD" || isCommit || strings.ContainsAny(ref, "~^@") {
		return true
	}
	return refs[ref] || refs["refs/"+ref] || refs["refs/tags/"+ref] ||
		refs["refs/heads/"+strings.TrimPrefix(ref, "origin/")]
}

func (c *checker) list(ctx context.Context, address string) listing {
	if !wiring.Installed("git") {
		return listing{verdict: newVerdict(Unreachable, "install git", "git is not installed")}
	}
	config, err := c.gitConfig()
	if err != nil {
		return listing{verdict: errorVerdict(NotWired, err)}
	}
	rewritten := config.Rewrite(address)
	if hostOf(rewritten) == "" {
		return listing{verdict: notOverHTTP(address, rewritten)}
	}
	r := request{kind: source.Git, program: "git", client: credential.Git, url: withoutLogin(rewritten)}
	if c.Offline {
		r.login = config.LoginFor(c.machine.Home, withoutLogin(address))
		r.sendsPath = config.SendsPath(r.url)
		if hasLogin(address) {
			r.login = checklist.Login{Origin: inTheURL}
		}
		r.asksCredd = r.login.Credd
		return listing{verdict: c.offline(r)}
	}

	_ = c.reachDaemon() // a failure is the helper's to meet
	var refs map[string]bool
	ask := func() (verdict, int) {
		t := listRemote(ctx, config, address, r.url)
		refs = t.refs
		v := c.judgeTranscript(ctx, config, address, r, t)
		if !t.sent {
			return v, 0
		}
		return v, t.status
	}
	password, mayLogIn := c.gitPassword(config, address, r)
	if !mayLogIn {
		v, _ := ask()
		return listing{v, refs}
	}
	v, tried := c.trialOf(r, password).try(ctx, ask)
	if tried {
		return listing{v, refs}
	}
	// git first asks without a login, so a public repository works all the same.
	if t := listAnonymously(ctx, withoutLogin(address), r.url); t.refs != nil {
		return listing{c.judgeTranscript(ctx, config, address, r, t), t.refs}
	}
	return listing{verdict: v}
}

// gitPassword returns the password that git is likely to send, as far as that can
// be known without minting one or running another helper.
func (c *checker) gitPassword(
	config git.Config, address string, r request,
) (_ credential.Secret, mayLogIn bool) {
	if hasLogin(address) {
		parsed, _ := url.Parse(address) // hasLogin has parsed it
		return credential.NewSecret(parsed.User.String()), true
	}
	// A failure is the helper's to meet.
	login, found, mints, _ := c.daemon.Peek(r.client, control.TypedAddress(r.url))
	return login.Password, found || mints || config.HasOtherHelper()
}

// judgeTranscript works out whose login git has sent, and what came of it.
func (c *checker) judgeTranscript(
	ctx context.Context, config git.Config, address string, r request, t transcript,
) verdict {
	firstHost := r.host()
	r.url, r.sent, r.asksCredd = t.url, t.sent, t.askedCredd
	switch {
	case hasLogin(address) && t.sent:
		r.login.Origin = inTheURL
	case t.sent && t.helper == "":
		r.login.Origin = cmp.Or(config.LoginFor(c.machine.Home, address).Origin, inTheURL)
		r.asksCredd = false
	case t.helper == creddHelper:
		r.login.Credd, r.sendsPath = true, config.SendsPath(r.url)
	default:
		r.login.Origin, r.sendsPath = t.helper, t.askedCredd && config.SendsPath(r.url)
	}
	v := c.judgeGit(ctx, r, t)
	if r.login.Credd && r.sent {
		c.noteAccounts(&v, r, config, config.Rewrite(address))
	}
	if r.host() != firstHost {
		v.detail = fmt.Sprintf("%s redirects to another host: %s", firstHost, v.detail)
	}
	return v
}

func notOverHTTP(address, rewritten string) verdict {
	how := "over ssh"
	scheme, _, hasScheme := strings.Cut(rewritten, "://")
	if hasScheme && !strings.Contains(scheme, "ssh") || filepath.IsAbs(rewritten) {
		how = "without http"
	}
	if rewritten != address {
		return newVerdict(Skipped, "",
			"an insteadOf in git's config has it fetched %s, where no helper is asked", how)
	}
	return newVerdict(Skipped, "", "it is fetched %s, where no helper is asked", how)
}

// withoutLogin returns a URL less its user, its password and its query.
func withoutLogin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return address
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return parsed.String()
}

func (c *checker) judgeGit(ctx context.Context, r request, t transcript) verdict {
	const fix = "correct the URL"
	switch {
	case t.refs != nil:
		return c.fetched(r)
	case ctx.Err() != nil:
		return c.timedOut(r.host())
	case t.connectionError != "" && isUnknownCA(t.connectionError):
		return c.untrustedByGit(ctx, r)
	case t.connectionError != "":
		return cannotConnect(r.host(), "git", t.connectionError)
	case t.status == http.StatusUnauthorized, t.status == http.StatusForbidden && r.sent:
		return c.denied(r)
	case t.status >= http.StatusInternalServerError, t.status == http.StatusTooManyRequests:
		return unexpectedStatus(r.host(), t.status)
	case t.status == 0:
		return newVerdict(Unreachable, "run `git ls-remote` on the URL to see why",
			"git failed before %s answered", r.host())
	case r.sent:
		return c.absent(r, "repository", fix)
	}
	// git asks for a login only after a 401, so no rule would help here.
	return newVerdict(NotFound, fix, "%s has no such repository", r.host())
}

// noteAccounts says so where Vault has several accounts for a repository, and
// git's config does not pick one. The user in a URL is not enough, since some
// builds of git do not tell their helpers that user.
func (c *checker) noteAccounts(v *verdict, r request, config git.Config, address string) {
	e, _ := c.explain(r.client, r.asked()) // the daemon has just answered the helper
	if answering(e).Accounts < 2 || config.User(r.url) != "" {
		return
	}
	v.detail += "; the host has more than one account in Vault, and "
	parsed, err := url.Parse(address)
	if err == nil && parsed.User != nil && !source.HasLogin(address) {
		v.detail += "some builds of git do not tell credd the user in a URL"
		v.fix = "git config --global " + shellWord("credential."+r.url+".username") + " " +
			shellWord(parsed.User.Username())
		return
	}
	v.detail += "git does not say which it wants"
	scheme, _, _ := strings.Cut(r.url, "://")
	pick := fmt.Sprintf("to pick one, give git's config a credential.%s://%s.username", scheme, r.host())
	v.fix = strings.TrimSuffix(pick+"; or "+v.fix, "; or ")
}
