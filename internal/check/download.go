package check

import (
	"cmp"
	"context"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"strings"

	"credd/internal/check/source"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/tool/tofu"
	"credd/internal/wire"
)

const (
	maxHops = 10
	maxPage = 1 << 20

	useAnotherSource = "use a git::, oci:// or registry source"
)

// askDownload asks for an https source, for which tofu runs no helper.
func (c *checker) askDownload(ctx context.Context, address source.Address, hops int) verdict {
	target, _ := url.Parse(address.URL) // it was checked with the source
	r := request{
		kind: source.Download, program: string(tofu.Default()), client: credential.Tofu,
		url: credential.ParseAddress(address.URL).WithoutLogin(),
	}
	if c.Offline {
		return newVerdict(Skipped, "", "%s asks no helper for an https source", r.program)
	}
	if target.User != nil || source.HasLogin(address.URL) {
		r.login = inTheURL
	} else if r.login = c.sources(c.program(tofu.Archives), r.url).First(); r.login.Exists() {
		target.User = url.UserPassword(r.login.Login.Username, r.login.Login.Password.Reveal())
	}
	r.sent = r.hasOtherLogin()

	isArchive, query := source.IsArchive(target), target.Query()
	if !isArchive {
		query.Add("terraform-get", "1")
	}
	if !isArchive || query.Has("archive") || query.Has("checksum") {
		query.Del("archive") // both are for tofu, not for the host
		query.Del("checksum")
		target.RawQuery = query.Encode()
	}
	resp, err := send(ctx, c.https, http.MethodGet, target.String(), nil)
	if err != nil {
		return c.unreachable(ctx, r, r.url, err)
	}
	defer resp.Body.Close()

	isPage := isHTML(resp.Header.Get("Content-Type"))
	wantsLogin := resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden
	switch {
	case isArchive && resp.StatusCode/100 == 2 && !isPage:
		return c.fetched(r)
	case isArchive && resp.StatusCode/100 == 2:
		v := webPage(r, redirection(resp))
		if !r.sent { // some hosts show that page only to those who send no login
			v.fix = "correct the URL; if it is private: " + withNetrc(r)
		}
		return v
	case resp.StatusCode/100 == 2:
		location := cmp.Or(resp.Header.Get("X-Terraform-Get"),
			metaLocation(io.LimitReader(resp.Body, maxPage)))
		switch {
		case location != "":
			return c.follow(ctx, c.fetched(r), resp.Request.URL, location, hops)
		case isPage:
			return localVerdict(source.WebPage(address.URL))
		}
		return newVerdict(Skipped, "", "it is no archive that check knows, and points to no other source")
	case wantsLogin && !isArchive && !r.sent && !strings.Contains(target.Path, "/api/"):
		return localVerdict(source.WebPage(address.URL))
	case wantsLogin:
		return c.deniedDownload(r.answered(resp.StatusCode))
	case resp.StatusCode != http.StatusNotFound:
		return unexpectedStatus(r.host(), resp.StatusCode)
	case isArchive:
		return newVerdict(NotFound, "correct the URL; if it is private: "+withNetrc(r),
			"%s has no such archive", r.host())
	}
	return newVerdict(NotFound, "for a git repository, write "+source.AsGitSource(address.URL),
		"%s has no such page", r.host())
}

// withNetrc returns the way to give an https source its login from Vault. Only Linux
// has one.
func withNetrc(r request) string {
	if runtime.GOOS != "linux" {
		return useAnotherSource
	}
	return "credd run --netrc " + failure.Command(r.host()) + " -- " + r.program + " init"
}

func (c *checker) deniedDownload(r request) verdict {
	if r.sent {
		return refusedOther(r, wire.Explanation{})
	}
	v := newVerdict(NotWired, withNetrc(r),
		"%s wants a login, and %s asks no helper for an https source", r.host(), r.program)
	if e, _ := c.explain(r.client, r.asked()); e.Rule == nil {
		v.status, v.fix = NoRule, c.addRule(r)+", then "+v.fix
	}
	return v
}

// metaLocation returns the source in a page's <meta name="terraform-get">, or "".
func metaLocation(page io.Reader) string {
	decoder := xml.NewDecoder(page) // as tofu reads it
	decoder.Strict = false
	for {
		token, err := decoder.RawToken()
		if err != nil {
			return ""
		}
		tag, _ := token.(xml.StartElement)
		attributes := map[string]string{}
		for _, attribute := range tag.Attr {
			attributes[strings.ToLower(attribute.Name.Local)] = attribute.Value
		}
		if strings.EqualFold(tag.Name.Local, "meta") && attributes["name"] == "terraform-get" {
			return attributes["content"]
		}
	}
}

// follow asks for the package that a registry or a page points to. soFar is the
// verdict on the pointer, which stands unless the package has more to say.
func (c *checker) follow(ctx context.Context, soFar verdict, from *url.URL, location string, hops int) verdict {
	first, _, hasSlash := strings.Cut(location, "/")
	if hasSlash && (first == "" || first == "." || first == "..") {
		if resolved, err := from.Parse(location); err == nil {
			location = resolved.String()
		}
	}
	next := source.ParsePackage(location)
	var v verdict
	switch {
	case hops == maxHops:
		return newVerdict(Invalid, "ask whoever runs the host",
			"the source points from page to page without end")
	case next.Local():
		v = localVerdict(next)
	default:
		v = c.ask(ctx, next.Address, hops+1)
	}
	switch {
	case v.status.Fails():
		v.silentHost = "" // the first host has answered
		return v
	case v.status == Skipped:
		v.detail = from.Host + " points to a package that was not checked: " + v.detail
		return v
	case soFar.status == Public && next.Kind != source.Download:
		return v
	}
	return soFar
}
