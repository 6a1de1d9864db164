package check

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure/network"
	"credd/internal/tool/docker"
	"credd/internal/wire"
)

const maxRedirects = 10

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: perHost,
	}
}

// send makes one request. A login follows a redirect only within the same scheme,
// host and port, where Go's own rule would let it reach other ports and subdomains.
func send(
	ctx context.Context, via http.RoundTripper, method, address string, header http.Header,
) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, header)
	req.Header.Set("User-Agent", "credd/"+wire.Release)
	client := http.Client{Transport: via}
	client.CheckRedirect = func(next *http.Request, before []*http.Request) error {
		if next.URL.Scheme != req.URL.Scheme || next.URL.Host != req.URL.Host {
			next.Header.Del("Authorization")
		}
		next.Header.Del("Referer") // a URL can hold a token
		if len(before) >= maxRedirects {
			return errors.New("there are too many redirects")
		}
		return nil
	}
	return client.Do(req)
}

// unreachable is the verdict on a request that got no response. It names the
// host that failed, which after a redirect is not the one that was asked.
func (c *checker) unreachable(ctx context.Context, r request, address string, err error) verdict {
	host := credential.ParseAddress(address).NormalHost()
	if failed, ok := errors.AsType[*url.Error](err); ok && strings.Contains(failed.URL, "://") {
		host = cmp.Or(credential.ParseAddress(failed.URL).NormalHost(), host)
	}
	if ctx.Err() != nil {
		return c.timedOut(host)
	}
	cause := network.CauseOf(err)
	switch {
	case cause == network.UnknownAuthority:
		rejected, _ := errors.AsType[*tls.CertificateVerificationError](err)
		return c.untrusted(r.program, host, rejected)
	case cause == network.Unknown && errors.Is(err, errPlainHTTP):
		return cannotConnect(host, r.program, errPlainHTTP.Error())
	}
	return cannotConnect(host, r.program, string(cause))
}

func cannotConnect(host, program, cause string) verdict {
	cause, _, _ = strings.Cut(cause, " after ") // curl adds the time, which would make each cause differ
	v := newVerdict(Unreachable, "check the host's name, your network or VPN, and HTTPS_PROXY",
		"%s cannot connect to %s: %s", program, host, cause)
	v.silentHost = host
	return v
}

func (c *checker) timedOut(host string) verdict {
	v := newVerdict(Unreachable, "check your network or VPN, or give a longer --timeout",
		"there was no answer for %s within %v", host, c.Timeout)
	v.silentHost = host
	return v
}

func unexpectedStatus(host string, status int) verdict {
	return newVerdict(Unreachable, "try again later, or ask whoever runs the host",
		"%s answered with HTTP %d", host, status)
}

func isHTML(contentType string) bool {
	return strings.HasPrefix(strings.ToLower(contentType), "text/html")
}

// redirection returns where a response came from, if the request was for another URL.
func redirection(resp *http.Response) string {
	if resp.Request.Response == nil {
		return ""
	}
	return resp.Request.URL.String()
}

// webPage is the verdict on a host that answers a client as it would a browser, such
// as with a page to sign in on. movedTo is where it redirected to, if it did.
func webPage(r request, movedTo string) verdict {
	fix := fmt.Sprintf("correct the source, or ask whoever runs %s to let %s log in without a browser",
		r.host(), r.program)
	if movedTo == "" {
		return newVerdict(Unreachable, fix, "%s answers %s with a web page", r.host(), r.program)
	}
	return newVerdict(Unreachable, fix, "%s redirects %s to the web page %s", r.host(), r.program,
		credential.ParseAddress(movedTo).WithoutLogin())
}

// untrusted is the verdict on a CA that tofu or docker does not know. git keeps
// a list of its own, which people often mend alone.
func (c *checker) untrusted(program, host string, rejected *tls.CertificateVerificationError) verdict {
	v := newVerdict(Unreachable, "add its CA to the system's trusted certificates",
		"%s does not trust the CA of %s", program, host)
	v.silentHost = host
	file := c.machine().Git.CAFile("https://" + host)
	if !signedBy(file, rejected.UnverifiedCertificates) {
		return v
	}
	v.detail += ", though git does, through " + file
	switch {
	case program == "docker":
		v.fix = "copy " + file + " into " + docker.CADir(host) + ", with a name that ends in .crt"
	case runtime.GOOS != "darwin": // where only the keychain counts
		v.fix = "set SSL_CERT_FILE to " + file
	}
	return v
}

func signedBy(file string, chain []*x509.Certificate) bool {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	text, err := os.ReadFile(file)
	if err != nil || !options.Roots.AppendCertsFromPEM(text) {
		return false
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err = chain[0].Verify(options)
	return err == nil
}

// isUnknownCA knows the words of curl with OpenSSL and with GnuTLS.
func isUnknownCA(message string) bool {
	for _, words := range []string{
		"issuer certificate", "self-signed", "self signed",
		"certificate verification failed", "signer not trusted",
	} {
		if strings.Contains(message, words) {
			return true
		}
	}
	return false
}

// untrustedByGit finds out, with a request that has no login, whether git is
// alone in that.
func (c *checker) untrustedByGit(ctx context.Context, r request) verdict {
	host := r.host()
	v := newVerdict(Unreachable, "add its CA to the system's trusted certificates",
		"git does not trust the CA of %s", host)
	v.silentHost = host
	resp, err := send(ctx, c.https, http.MethodHead, "https://"+host+"/", nil)
	if err != nil {
		return v
	}
	defer resp.Body.Close()
	v.detail += ", though tofu and docker do"
	file, override := os.Getenv("SSL_CERT_FILE"), os.Getenv("GIT_SSL_CAINFO")
	switch {
	case override != "":
		v.fix = "add its CA to " + override + ", which GIT_SSL_CAINFO names"
	case resp.TLS != nil && signedBy(file, resp.TLS.PeerCertificates):
		v.fix = "in git's config, set http.https://" + host + "/.sslCAInfo to " + file
	default:
		v.fix = "add its CA to the file that git's http.sslCAInfo names"
	}
	return v
}
