package check

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/opentofu/svchost"
	"github.com/opentofu/svchost/disco"

	"credd/internal/check/source"
	"credd/internal/credential"
	"credd/internal/tool/tofu"
)

type registryKey struct {
	host string
	kind source.Kind
}

// A registry is where a host serves modules or providers, or why it does not.
type registry struct {
	base  *url.URL
	fault verdict
}

// A registryCall is the conversation about one module or provider.
type registryCall struct {
	*checker
	request
	token credential.Secret
}

func (call registryCall) with(token credential.Secret) registryCall {
	call.token, call.sent = token, token.IsSet()
	return call
}

// askRegistry speaks the module and provider registry protocols, as far as the
// address of the package.
func (c *checker) askRegistry(ctx context.Context, address source.Address) verdict {
	config := c.machine().Tofu.Config()
	if err := config.Err(); err != nil {
		return errorVerdict(NotWired, err)
	}
	host, name, _ := strings.Cut(registryName(config, address.URL), "/")
	r := request{kind: address.Kind, program: string(config.Program), client: credential.Tofu,
		url: "https://" + host}
	r.reader = c.program(r.program)
	if address.Kind == source.TerragruntModule {
		r.reader = c.program(tofu.Terragrunt)
	}
	sources := c.sources(r.reader, r.url)
	if c.Offline {
		return c.offline(r.expecting(sources))
	}

	r, token := c.resolve(ctx, r, sources)
	if token.err != nil && address.Kind == source.Provider {
		return c.helperFailed(r, token.err) // for a module, tofu goes on without a token
	}
	call := registryCall{checker: c, request: r}.with(token.Password)
	found := c.registries.get(registryKey{host, address.Kind}, func() registry {
		return call.discover(ctx, config)
	})
	if found.base == nil {
		return call.orProject(found.fault, name)
	}
	if address.Kind == source.TerragruntModule {
		// tofu sends a registry's token wherever its discovery document points.
		// terragrunt looks one up for each request.
		call.login = c.sources(r.reader, found.base.String()).First()
		call = call.with(call.login.Login.Password)
	}
	if strings.Contains(found.base.Path, "/api/v4/packages/") {
		call.scope = "the scope read_api (read_package_registry for a deploy token)"
	}
	if address.Kind == source.TerragruntModule { // which lists no versions
		return call.fetchModule(ctx, call.getFirst, found.base.JoinPath(name, address.Version))
	}
	return call.fetch(ctx, found.base, name, address.Version)
}

// registryName returns the HOST/NAME of a module or a provider.
func registryName(config *tofu.Config, address string) string {
	_, host, name := credential.SplitURL(address)
	if config.Program == tofu.Terraform && host == "registry.opentofu.org" {
		host = "registry.terraform.io" // what terraform takes an address without a host for
	}
	return host + "/" + name
}

func (call registryCall) noun() string {
	if call.kind == source.Provider {
		return "provider"
	}
	return "module"
}

// get returns the reply, and a verdict unless that is a success.
func (call registryCall) get(ctx context.Context, address string) (reply, verdict) {
	header := http.Header{}
	if call.sent {
		header.Set("Authorization", "Bearer "+call.token.Reveal())
	}
	resp, err := send(ctx, call.https, http.MethodGet, address, header)
	if err != nil {
		return reply{}, call.unreachable(ctx, call.request, address, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxOutput))
	answer := reply{resp.StatusCode, resp.Request.URL, resp.Header, body}
	switch status := resp.StatusCode; {
	case err != nil:
		return reply{}, call.unreachable(ctx, call.request, address, err)
	case status == http.StatusOK && isHTML(resp.Header.Get("Content-Type")) && len(body) > 0 && !json.Valid(body):
		return reply{}, webPage(call.request, redirection(resp))
	case status/100 == 2:
		return answer, verdict{}
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return answer, call.denied(call.answered(status))
	case status == http.StatusNotFound:
		return answer, call.absent(call.request, call.noun(), "correct its name")
	}
	return reply{}, unexpectedStatus(call.host(), resp.StatusCode)
}

type reply struct {
	status int
	url    *url.URL // after any redirect
	header http.Header
	body   []byte
}

// A discovery is how tofu's own library reaches a host: through [registryCall.get],
// which has the verdict on a failure.
type discovery struct {
	registryCall
	fault verdict
}

func (d *discovery) RoundTrip(req *http.Request) (*http.Response, error) {
	document, fault := d.get(req.Context(), req.URL.String())
	if fault.status != "" && document.status != http.StatusNotFound {
		d.fault = fault
		return nil, errors.New(fault.detail)
	}
	if d.kind == source.TerragruntModule {
		document.header.Set("Content-Type", "application/json") // it takes any
	}
	return &http.Response{
		StatusCode: document.status, Header: document.header, Request: &http.Request{URL: document.url},
		Body: io.NopCloser(bytes.NewReader(document.body)),
	}, nil
}

// discover reads the host's discovery document, unless the user's config has one.
func (call registryCall) discover(ctx context.Context, config *tofu.Config) registry {
	service, host, via := call.noun()+"s.v1", svchost.Hostname(call.host()), &discovery{registryCall: call}
	hosts := disco.New(disco.WithHTTPClient(&http.Client{Transport: via}))
	if location, configured := config.Service(call.host(), service); configured && call.kind != source.TerragruntModule {
		hosts.ForceHostServices(host, map[string]any{service: location})
	}
	base, err := hosts.DiscoverServiceURL(ctx, host, service)
	_, isAbsent := errors.AsType[*disco.ErrServiceNotProvided](err)
	switch {
	case via.fault.status != "":
		return registry{fault: via.fault}
	case isAbsent:
		return registry{fault: newVerdict(NotFound, "correct the source",
			"%s has no %s registry", call.host(), call.noun())}
	case err != nil: // which can quote the document
		return registry{fault: newVerdict(Unreachable, "ask whoever runs the host",
			"%s does not name a %s URL in a discovery document of the type application/json", call.host(), service)}
	}
	return registry{base: base}
}

// orProject adds the likely cause of a missing module: tofu takes any path of
// three parts for a name in the registry, and a project in a subgroup has three.
func (call registryCall) orProject(v verdict, name string) verdict {
	if v.status == NotFound && call.kind == source.Module {
		v.fix += "; if it is the path of a git project, write " + source.AsGitSource(call.url+"/"+name)
	}
	return v
}

// getFirst is get for the first request in which a registry looks at the token.
func (call registryCall) getFirst(ctx context.Context, address string) (answer reply, fault verdict) {
	if !call.sent {
		return call.get(ctx, address)
	}
	fault, _ = call.trialOf(call.request, call.token).try(ctx, func() (verdict, int) {
		answer, fault = call.get(ctx, address)
		return fault, answer.status
	})
	return answer, fault
}

func (call registryCall) fetch(ctx context.Context, base *url.URL, name, constraint string) verdict {
	list, fault := call.getFirst(ctx, base.JoinPath(name, "versions").String())
	if fault.status != "" {
		return call.orProject(fault, name)
	}
	chosen, isJSON := newestVersion(list.body, constraint)
	switch {
	case !isJSON:
		return newVerdict(Unreachable, "check for a login page or a proxy in front of it",
			"%s did not answer as a registry does", call.host())
	case chosen == "" && constraint == "":
		return call.orProject(newVerdict(NotFound, "publish one",
			"the %s has no released version", call.noun()), name)
	case chosen == "":
		return newVerdict(NotFound, "correct the version",
			"the %s has no version that fits %q", call.noun(), constraint)
	case call.kind == source.Provider:
		_, fault = call.get(ctx,
			base.JoinPath(name, chosen, "download", runtime.GOOS, runtime.GOARCH).String())
		if fault.status == NotFound {
			return newVerdict(NotFound, "choose another version",
				"the provider's version %s has no package for %s_%s", chosen, runtime.GOOS,
				runtime.GOARCH)
		}
		if fault.status != "" {
			return fault
		}
		return call.fetched(call.request)
	}
	return call.fetchModule(ctx, call.get, base.JoinPath(name, chosen))
}

// fetchModule asks where the package of one version is, and then for the package.
func (call registryCall) fetchModule(
	ctx context.Context, get func(context.Context, string) (reply, verdict), release *url.URL,
) verdict {
	download, fault := get(ctx, release.JoinPath("download").String())
	if fault.status != "" {
		return fault
	}
	var answer struct {
		Location string
		Direct   *bool `json:"use_registry_credentials"`
	}
	_ = json.Unmarshal(download.body, &answer) // most registries answer in the header alone
	if answer.Direct != nil {
		return newVerdict(Skipped, "",
			"%s has the module, and serves its package with use_registry_credentials, which tofu knows from 1.12",
			call.host())
	}
	location := cmp.Or(answer.Location, download.header.Get("X-Terraform-Get"))
	return call.follow(ctx, call.fetched(call.request), download.url, location, 0)
}

// newestVersion picks from a list of a module's or a provider's versions. As for
// tofu, a pre-release counts only if the constraint names one.
func newestVersion(list []byte, constraint string) (chosen string, isJSON bool) {
	type versions struct{ Versions []struct{ Version string } }
	var listed struct {
		versions
		Modules []versions
	}
	if json.Unmarshal(list, &listed) != nil {
		return "", false
	}
	if len(listed.Modules) > 0 {
		listed.versions = listed.Modules[0]
	}
	allowed, _ := version.NewConstraint(cmp.Or(constraint, ">= 0")) // it was checked with the source
	var newest *version.Version
	for _, entry := range listed.Versions {
		v, err := version.NewVersion(entry.Version)
		if err == nil && allowed.Check(v) && (newest == nil || v.GreaterThan(newest)) {
			newest, chosen = v, entry.Version
		}
	}
	return chosen, true
}
