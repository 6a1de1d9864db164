package check

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"

	"github.com/hashicorp/go-version"

	"credd/internal/check/source"
	"credd/internal/credential"
	"credd/internal/tool/checklist"
	"credd/internal/tool/tofu"
)

// terragruntToken is terragrunt's token for any registry that has no other.
const terragruntToken = "TG_TF_REGISTRY_TOKEN"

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
	config, err := c.tofuConfig()
	if err != nil {
		return errorVerdict(NotWired, err)
	}
	_, host, name := credential.SplitURL(address.URL)
	if config.Program == tofu.Terraform && host == "registry.opentofu.org" {
		host = "registry.terraform.io" // what terraform takes an address without a host for
	}
	r := request{kind: address.Kind, program: string(config.Program), client: credential.Tofu,
		url: "https://" + host}
	r.login = config.LoginFor(host)
	if address.Kind == source.TerragruntModule {
		r.login = terragruntLogin(config, r.url)
	}
	r.asksCredd = r.login.Credd
	if mirror := config.ProviderMirror(host + "/" + name); address.Kind == source.Provider && mirror != "" {
		return newVerdict(Skipped, "", "%s may take it from a mirror, because of %s", r.program, mirror)
	}
	if c.Offline {
		return c.offline(r)
	}

	token := c.resolve(ctx, r.login)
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
		call.login = terragruntLogin(config, found.base.String())
		call = call.with(call.login.Stored.Password)
	}
	if strings.Contains(found.base.Path, "/api/v4/packages/") {
		call.scope = "the scope read_api (read_package_registry for a deploy token)"
	}
	return call.fetch(ctx, found.base, name, address.Version)
}

// terragruntHost returns the name under which terragrunt looks for a URL's token,
// which has no port.
func terragruntHost(address string) string {
	return (&url.URL{Host: hostOf(address)}).Hostname()
}

func terragruntLogin(config tofu.Config, address string) checklist.Login {
	login := config.StoredLogin(terragruntHost(address))
	if token := os.Getenv(terragruntToken); token != "" && !login.Exists() {
		login.Origin, login.Stored.Password = terragruntToken, credential.NewSecret(token)
	}
	return login
}

func (call registryCall) noun() string {
	if call.kind == source.Provider {
		return "provider"
	}
	return "module"
}

// get returns a successful response and its body, or else the verdict.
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
	switch status := resp.StatusCode; {
	case err != nil:
		return reply{}, call.unreachable(ctx, call.request, address, err)
	case status/100 == 2:
		return reply{status, resp.Request.URL, resp.Header, body}, verdict{}
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return reply{status: status}, call.denied(call.request)
	case status == http.StatusNotFound:
		return reply{status: status}, call.absent(call.request, call.noun(), "correct its name")
	}
	return reply{}, unexpectedStatus(call.host(), resp.StatusCode)
}

type reply struct {
	status int
	url    *url.URL // after any redirect
	header http.Header
	body   []byte
}

// discover reads the host's discovery document, unless the user's config has one.
func (call registryCall) discover(ctx context.Context, config tofu.Config) registry {
	service, address := call.noun()+"s.v1", call.url+"/.well-known/terraform.json"
	base, _ := url.Parse(address) // its host has been checked
	location, configured := config.Service(call.host(), service)
	if !configured {
		document, fault := call.get(ctx, address)
		if fault.status != "" && document.status != http.StatusNotFound {
			return registry{fault: fault}
		}
		var services map[string]json.RawMessage
		_ = json.Unmarshal(document.body, &services) // anything else offers no service
		if json.Unmarshal(services[service], &location) == nil {
			base = document.url
		}
	}
	base, err := base.Parse(location)
	if location == "" || err != nil || hostOf(base.String()) == "" || base.User != nil {
		return registry{fault: newVerdict(NotFound, "correct the source",
			"%s has no %s registry", call.host(), call.noun())}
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
	download, fault := call.get(ctx, base.JoinPath(name, chosen, "download").String())
	if fault.status != "" {
		return fault
	}
	var answer struct{ Location string }
	_ = json.Unmarshal(download.body, &answer) // most registries answer in the header alone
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
