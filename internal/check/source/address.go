package source

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"
	regaddr "github.com/opentofu/registry-address/v2"

	"credd/internal/credential"
)

// ParseModule reads the source of a module that is not local, and its version
// constraint, as tofu does.
func ParseModule(text, constraint string) Source {
	return parseModule(text, constraint).written(text, credential.Tofu)
}

func parseModule(text, constraint string) Source {
	if fault, found := unfit(text); found {
		return fault
	}
	module, err := regaddr.ParseModuleSource(text)
	if err == nil {
		return inRegistry(Module,
			module.Package.Host.String()+"/"+module.Package.ForRegistryProtocol(), constraint)
	}
	s := parsePackage(text)
	if constraint != "" && (s.Kind != Invalid || isLocalPath(text)) {
		return invalid("tofu takes a version only for a module in a registry",
			"remove the version; a git source takes ?ref=TAG")
	}
	return s
}

func inRegistry(kind Kind, name, constraint string) Source {
	if strings.HasPrefix(name, "localterraform.com/") {
		return skipped("localterraform.com stands for the host of the cloud or remote backend")
	}
	if constraint != "" {
		if _, err := version.NewConstraint(constraint); err != nil {
			return invalid("its version is not a constraint", `write one such as "~> 1.2"`)
		}
	}
	return remote(kind, "https://"+name, constraint)
}

func parseProvider(text, constraint string) Source {
	if fault, found := unfit(text); found {
		return fault
	}
	provider, err := regaddr.ParseProviderSource(text)
	switch {
	case err != nil:
		return invalid("it is not the address of a provider", "write it as HOST/NAMESPACE/TYPE")
	case provider.IsBuiltIn():
		return skipped("it is built into tofu")
	case !provider.HasKnownNamespace() || provider.IsLegacy():
		provider.Namespace = "hashicorp"
	}
	return inRegistry(Provider,
		path.Join(provider.Hostname.String(), provider.Namespace, provider.Type), constraint)
}

// ParsePackage reads an address that is outside any registry, such as the one
// with which a registry answers.
func ParsePackage(text string) Source { return parsePackage(text).written(text, credential.Tofu) }

// A packageAddress is [GETTER::]LOCATION[//SUBDIR][?QUERY].
type packageAddress struct{ getter, location, subdir, query string }

func splitPackage(text string) packageAddress {
	var p packageAddress
	if getter, rest, forced := strings.Cut(text, "::"); forced && credential.IsWord(strings.ToLower(getter)) {
		p.getter, text = getter, rest
	}
	text, p.query, _ = strings.Cut(text, "?")
	start := 0
	if i := strings.Index(text, "://"); i >= 0 {
		start = i + len("://")
	}
	p.location, p.subdir, _ = strings.Cut(text[start:], "//")
	p.location = strings.ToLower(text[:start]) + p.location
	return p
}

// parameters returns the query, and whether it has no keys but the known ones.
func (p packageAddress) parameters(known ...string) (_ url.Values, allKnown bool) {
	parameters, err := url.ParseQuery(p.query)
	for key := range parameters {
		if !slices.Contains(known, key) {
			return nil, false
		}
	}
	return parameters, err == nil
}

// parsePackage follows go-getter, which tofu uses. That library links the
// clouds' SDKs, and so the tests compare this with tofu itself.
func parsePackage(text string) Source {
	p := splitPackage(text)
	for _, part := range []string{text, p.location} {
		if fault, found := unfit(part); found {
			return fault
		}
	}
	if strings.HasPrefix(path.Clean(p.subdir)+"/", "../") {
		return invalid("the folder after // leads out of the module's package", "correct the source")
	}
	scheme, _, hasScheme := strings.Cut(p.location, "://")
	if !hasScheme {
		scheme = ""
	}
	switch getter := cmp.Or(p.getter, scheme); {
	case slices.Contains([]string{"s3", "gcs", "hg", "file"}, getter):
		return withoutHelper()
	case !hasScheme && (getter == "" || getter == "git"):
		return parseShorthand(text, p)
	case !hasScheme:
	case getter == "git":
		return p.repository(p.location)
	case credential.IsWeb(getter):
		return parseDownload(text, strings.TrimSuffix(p.location+"?"+p.query, "?"))
	case getter == "oci":
		return parseOCI(p)
	case getter == "ssh" && p.getter == "":
		return withoutGitPrefix(text)
	}
	return unknownForm()
}

func withoutHelper() Source { return skipped("it is fetched without a credential helper") }

// repository returns the source that clones a URL as the query says.
func (p packageAddress) repository(address string) Source {
	parameters, allKnown := p.parameters("ref", "depth", "sshkey")
	s := parseGit(address, parameters.Get("ref"))
	if !allKnown && s.Kind == Git {
		return skipped("it has a parameter besides ref, depth and sshkey, which git would take for part of the URL")
	}
	depth, _ := strconv.Atoi(parameters.Get("depth"))
	s.Shallow = depth > 0 && s.Version != ""
	return s
}

// parseShorthand reads the addresses that tofu accepts without a scheme.
func parseShorthand(text string, p packageAddress) Source {
	host, rest, _ := strings.Cut(p.location, "/")
	_, port, _ := strings.Cut(host, ":")
	switch {
	case host == "github.com":
		return parseProject(text, p)
	case host == "bitbucket.org":
		s := p.repository("https://" + p.location)
		if s.Kind == Git {
			s.Kind = Bitbucket
		}
		return s
	case strings.HasPrefix(host, "git@") && isSCP(host):
		return p.repository(p.location)
	case host == "":
		return skipped("it is a folder outside the repository")
	case strings.HasSuffix(host, ".amazonaws.com"), strings.HasSuffix(host, ".googleapis.com"):
		return withoutHelper()
	case strings.Trim(port, "0123456789") != "": // such as an alias in ssh's config
		return unknownForm()
	case strings.Contains(strings.Trim(host, "."), ".") && rest != "":
		return invalid("it is neither HOST/NAMESPACE/NAME/SYSTEM in a registry nor a URL",
			"for a git repository, write "+AsGitSource("https://"+strings.TrimPrefix(text, "git::")))
	}
	return invalid("it is not an address, and a local folder must start with ./ or ../",
		"correct the source")
}

// parseProject reads HOST/OWNER/REPOSITORY[/FOLDER].
func parseProject(text string, p packageAddress) Source {
	parts := strings.SplitN(p.location, "/", 4)
	if len(parts) < 3 {
		return invalid("it names no repository", "write it as HOST/OWNER/REPOSITORY")
	}
	project := credential.TrimGit(path.Join(parts[:3]...))
	folder := path.Join(parts[3:]...)
	switch first, _, _ := strings.Cut(folder, "/"); {
	case first == "tree", first == "blob", first == "-":
		return WebPage("https://" + strings.TrimPrefix(text, "git::"))
	case strings.HasSuffix(folder, ".git"):
		return invalid("all after the second name in its path is taken for a folder of the repository",
			"write "+AsGitSource("https://"+strings.TrimPrefix(text, "git::")))
	case IsArchive(&url.URL{Path: folder}):
		return unknownForm()
	}
	return p.repository("https://" + project + ".git")
}

// isSCP reports whether git takes an address without a scheme for [user@]host:path.
func isSCP(address string) bool {
	host, _, hasColon := strings.Cut(address, ":")
	return hasColon && host != "" && !strings.Contains(host, "/")
}

// encodedControl finds a control character that git would decode for its helpers.
var encodedControl = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)%[01][[:xdigit:]]|%7f`)
})

// parseGit reads an address that is handed to git.
func parseGit(address, ref string) Source {
	if fault, found := unfit(address); found {
		return fault
	}
	transport, _, hasTransport := strings.Cut(address, "::")
	scheme, _, hasScheme := strings.Cut(address, "://")
	switch {
	case encodedControl().MatchString(address):
		return controlCharacter()
	case hasTransport && transport == "ext":
		return invalid("it makes git run a program in place of contacting a host",
			"use an https or ssh URL, and do not clone this repository's submodules unless you trust it")
	case hasTransport && credential.IsWord(strings.ToLower(transport)):
		return skipped("git hands it to another program")
	case scheme == "file" && hasScheme, !hasScheme && !isSCP(address):
		return skipped("it is a folder on this machine")
	case hasScheme && credential.IsWeb(scheme) && !hasHost(address):
		return notAURL()
	}
	return remote(Git, address, ref)
}

func hasHost(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && credential.ParseAddress(address).NormalHost() != ""
}

func notAURL() Source {
	return invalid("it is not a URL with a valid host and port", "correct the source")
}

var archiveTypes = []string{"zip", "tar.gz", "tgz", "tar.bz2", "tar.tbz2", "tar.xz", "txz"}

// IsArchive reports whether tofu unpacks a folder from what is at a URL. It expects
// any other URL to point to a source.
func IsArchive(address *url.URL) bool {
	given := address.Query().Get("archive")
	return slices.ContainsFunc(archiveTypes, func(kind string) bool {
		return given == kind || given == "" && strings.HasSuffix(address.Path, "."+kind)
	})
}

func parseDownload(text, address string) Source {
	parsed, err := url.Parse(address)
	switch {
	case err != nil:
		return notAURL()
	case IsArchive(parsed):
	case strings.Contains(parsed.Path, "/-/tree/"), strings.Contains(parsed.Path, "/-/blob/"):
		return WebPage(text)
	case strings.HasSuffix(strings.TrimSuffix(parsed.Path, "/"), ".git"):
		return withoutGitPrefix(text)
	}
	return remote(Download, address, "")
}

func withoutGitPrefix(text string) Source {
	return invalid("without git:: before it, this URL is not handed to git",
		"write git::"+escaped(Redact(text)))
}

// WebPage returns the fault of a module source that is a project's web page.
func WebPage(text string) Source {
	return invalid("it is the URL of a web page, not of a repository or an archive",
		"write "+AsGitSource(text))
}

// AsGitSource turns the web URL of a project, or of a folder in it, into the
// module source that was probably meant. The result holds no login.
func AsGitSource(webURL string) string {
	p := splitPackage(strings.Replace(Redact(webURL), hidden+"@", "", 1))
	parameters, _ := url.ParseQuery(p.query)
	address, subdir, ref := p.location, p.subdir, parameters.Get("ref")
	for _, marker := range []string{"/-/tree/", "/-/blob/", "/tree/", "/blob/"} {
		if project, view, found := strings.Cut(address, marker); found {
			address = project
			ref, subdir, _ = strings.Cut(view, "/")
			break
		}
	}
	meant := "git::" + credential.TrimGit(strings.TrimSuffix(address, "/")) + ".git"
	if subdir != "" {
		meant += "//" + subdir
	}
	if ref != "" {
		meant += "?ref=" + strings.ReplaceAll(ref, "&", "%26")
	}
	return escaped(meant)
}

// escaped percent-encodes whatever a shell or an HCL string would act on, since a
// fix is made to be pasted and the repository chooses the URL.
func escaped(address string) string {
	var out strings.Builder
	inQuery := false
	for _, c := range []byte(address) {
		inQuery = inQuery || c == '?'
		isAlphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if isAlphanumeric || strings.IndexByte("-._~:/?@=%+,*[]", c) >= 0 || c == '&' && inQuery {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}
