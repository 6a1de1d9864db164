package check

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"credd/internal/check/source"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/tool/git"
	"credd/internal/tool/lookup"
)

// A listing is the verdict on a repository, and its branches and tags.
type listing struct {
	verdict
	refs map[string]bool
}

func (c *checker) askGit(ctx context.Context, address source.Address) verdict {
	l := c.listings.get(address.URL, func() listing { return c.list(ctx, address.URL) })
	if l.refs == nil || l.status.Fails() {
		return l.verdict
	}
	return l.judgeRef(address.Version, address.Shallow)
}

// judgeRef says whether tofu can check out a ref, once it has cloned the repository.
func (l listing) judgeRef(ref string, shallow bool) verdict {
	tag := strings.TrimPrefix(strings.TrimPrefix(ref, "refs/"), "tags/")
	isCommit := len(ref) >= 4 && strings.Trim(strings.ToLower(ref), "0123456789abcdef") == ""
	switch {
	case ref == "", l.refs["refs/heads/"+ref], l.refs["refs/tags/"+ref]:
	case shallow:
		return newVerdict(NotFound, "correct the ref, or remove the depth",
			"the repository has no branch or tag %q, and with a depth the ref must be one", ref)
	case ref == "HEAD", l.refs["refs/tags/"+tag], l.refs["refs/heads/"+strings.TrimPrefix(ref, "origin/")]:
	case isCommit:
		l.detail += "; the commit was not looked for"
	case revisionSyntax().MatchString(ref):
		return newVerdict(Skipped, "", "the repository can be read, but only a clone can tell what %q is", ref)
	default:
		return newVerdict(NotFound, "correct the ref", "the repository has no branch or tag %q", ref)
	}
	return l.verdict
}

// revisionSyntax finds a ref that may mean something without being a branch or a tag,
// such as main~2 or what `git describe` prints.
var revisionSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[~^@:]|^(refs|heads|remotes)/|^origin(/HEAD)?$|-g[[:xdigit:]]{4,}$`)
})

// askBitbucket asks for bitbucket.org/OWNER/NAME. tofu clones it only if Bitbucket's
// API, which it asks with no login, knows it.
func (c *checker) askBitbucket(ctx context.Context, address source.Address) verdict {
	if c.Offline {
		return newVerdict(Skipped, "", "written in this way, it works only if it is public")
	}
	_, _, name := credential.SplitURL(address.URL)
	r := request{program: "tofu", url: "https://api.bitbucket.org/2.0/repositories/" + name}
	resp, err := send(ctx, c.https, http.MethodGet, r.url, nil)
	if err != nil {
		return c.unreachable(ctx, r, r.url, err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		address.URL = credential.TrimGit(address.URL) + ".git"
		return c.askGit(ctx, address)
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return newVerdict(Invalid, "write "+source.AsGitSource(address.URL)+", followed by any //folder and ?ref",
			"written in this way, it is looked up with no login, and Bitbucket has no such public repository")
	}
	return unexpectedStatus(r.host(), resp.StatusCode)
}

func (c *checker) list(ctx context.Context, address string) listing {
	reader, config := c.program(git.Program), c.machine().Git
	switch {
	case !reader.Present:
		return listing{verdict: newVerdict(Unreachable, "install git", "git is not installed")}
	case reader.Err != nil:
		return listing{verdict: errorVerdict(NotWired, reader.Err)}
	}
	rewritten, _ := config.Config().Rewrite(address)
	contacted := credential.ParseAddress(rewritten)
	if !strings.Contains(rewritten, "://") || contacted.NormalHost() == "" {
		return listing{verdict: notOverHTTP(address, rewritten)}
	}
	r := request{kind: source.Git, program: "git", client: credential.Git, url: contacted.WithoutLogin(), reader: reader}
	if c.Offline {
		sources := c.sources(reader, address)
		if credential.ParseAddress(address).HasLogin() {
			sources = lookup.Sources{inTheURL}
		}
		r = r.expecting(sources)
		r.sendsPath = config.Config().SendsPath(r.url)
		return listing{verdict: c.offline(r)}
	}

	_ = c.reachDaemon() // a failure is the helper's to meet
	var refs map[string]bool
	ask := func() (verdict, int) {
		t := listRemote(ctx, config, address, r.url)
		refs = t.refs
		v := c.judgeTranscript(ctx, config, address, r, t)
		if !t.sent || t.endedOnPage() {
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
	if t := listAnonymously(ctx, r.url); t.refs != nil && !t.endedOnPage() {
		return listing{c.judgeTranscript(ctx, config, address, r, t), t.refs}
	}
	return listing{verdict: v}
}

// gitPassword returns the password that git is likely to send, as far as that can
// be known without minting one or running another helper.
func (c *checker) gitPassword(
	config *git.Model, address string, r request,
) (_ credential.Secret, mayLogIn bool) {
	if a := credential.ParseAddress(address); a.HasLogin() {
		return credential.NewSecret(a.Login()), true
	}
	// A failure is the helper's to meet.
	login, found, mints, _ := c.daemon.Peek(r.client, control.TypedAddress(r.url))
	return login.Password, found || mints || config.HasOtherHelper()
}

// judgeTranscript works out whose login git has sent, and what came of it.
func (c *checker) judgeTranscript(
	ctx context.Context, config *git.Model, address string, r request, t transcript,
) verdict {
	firstHost := r.host()
	r.url, r.sent, r.asksCredd = t.url, t.sent, t.askedCredd
	switch {
	case credential.ParseAddress(address).HasLogin() && t.sent:
		r.login = inTheURL
	case t.sent && t.helper == "":
		r.login = inTheURL
		if first := c.sources(r.reader, address).First(); first.IsStored() {
			r.login = first
		}
		r.asksCredd = false
	case t.helper == creddHelper:
		r.login, r.sendsPath = lookup.Source{Kind: lookup.Credd}, config.Config().SendsPath(r.url)
	default:
		if t.helper != "" {
			r.login = lookup.Source{Kind: lookup.Helper, What: t.helper}
		}
		r.sendsPath = t.askedCredd && config.Config().SendsPath(r.url)
	}
	v := c.judgeGit(ctx, r, t)
	if r.login.IsCredd() && r.sent {
		rewritten, _ := config.Config().Rewrite(address)
		c.noteAccounts(&v, r, config, rewritten)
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

func (c *checker) judgeGit(ctx context.Context, r request, t transcript) verdict {
	const fix = "correct the URL"
	switch {
	case t.endedOnPage():
		return webPage(r, t.movedTo)
	case t.refs != nil:
		return c.fetched(r)
	case ctx.Err() != nil:
		return c.timedOut(r.host())
	case t.connectionError != "" && isUnknownCA(t.connectionError):
		return c.untrustedByGit(ctx, r)
	case t.connectionError != "":
		return cannotConnect(r.host(), "git", t.connectionError)
	case t.status == http.StatusUnauthorized, t.status == http.StatusForbidden && r.sent:
		return c.denied(r.answered(t.status))
	case t.status == 0, t.status == http.StatusOK:
		return newVerdict(Unreachable, "run `git ls-remote` on the URL to see why",
			"git could not list the repository at %s", r.host())
	case t.status != http.StatusNotFound:
		return unexpectedStatus(r.host(), t.status)
	case r.sent:
		return c.absent(r, "repository", fix)
	}
	// git asks for a login only after a 401, so no rule would help here.
	return newVerdict(NotFound, fix, "%s has no such repository", r.host())
}

// noteAccounts says so where Vault has several accounts for a repository, and
// git's config does not pick one. The user in a URL is not enough, since some
// builds of git do not tell their helpers that user.
func (c *checker) noteAccounts(v *verdict, r request, config *git.Model, address string) {
	e, _ := c.explain(r.client, r.asked()) // the daemon has just answered the helper
	if answering(e).Accounts < 2 || config.Config().Credential(r.url, "username").Last().Value != "" {
		return
	}
	v.detail += "; the host has more than one account in Vault, and "
	if a := credential.ParseAddress(address); a.Login() != "" && !a.HasLogin() {
		v.detail += "some builds of git do not tell credd the user in a URL"
		v.fix = fmt.Sprintf("in git's config, set credential.%s.username to %s", r.url, a.Login())
		return
	}
	v.detail += "git does not say which it wants"
	scheme, _, _ := strings.Cut(r.url, "://")
	pick := fmt.Sprintf("to pick one, give git's config a credential.%s://%s.username", scheme, r.host())
	v.fix = strings.TrimSuffix(pick+"; or "+v.fix, "; or ")
}
