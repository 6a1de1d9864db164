package docker

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"credd/internal/rule"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
)

// WhyUnwired names what takes a program past credd's helper.
func (m *Model) WhyUnwired(program string, pattern rule.Pattern, url string) (lookup.Fault, bool) {
	isMissing := func(s lookup.Source) bool { return s.What == wiring.DockerHelper }
	fault := lookup.Fault{
		Detail: fmt.Sprintf("%s does not name credd for %s", m.config.path, pattern.Text),
		Fix:    m.scope.WiringFix("DOCKER_CONFIG=" + filepath.Join(m.scope.Volume, "docker")),
	}
	switch {
	case slices.ContainsFunc(m.Sources(program, url), isMissing):
		fault = m.scope.NotOnPath(wiring.DockerHelper)
	case program == podman && pattern.Segments != nil:
		return lookup.Fault{}, false // it tells a helper only the host
	case program == podman && !pattern.IsOneHost():
		fault = lookup.Fault{
			Detail: "wildcard rules do not reach podman, buildah or skopeo, which ignore credsStore",
			Fix:    lookup.RunSetup, Minor: true,
		}
		if m.scope.Volume != "" {
			fault.Fix = fmt.Sprintf("add %q to the credential-helpers in the image's registries.conf", wiring.HelperName)
		}
	case program == podman && m.podmans[0] != m.config && os.Getenv(authFileVariable) != "":
		fault = lookup.Fault{
			Detail: authFileVariable + " makes podman, buildah and skopeo pass over docker's config, and so credd",
			Fix:    "unset " + authFileVariable,
		}
		if named := m.podmans[0]; len(named.Logins) > 0 {
			fault.Fix = fmt.Sprintf(`copy the "credHelpers" of %s into %s`, m.config.path, named.path)
		}
	case !pattern.IsOneHost():
		fault.Detail = fmt.Sprintf("wildcards, paths and remembered logins need credd as the credsStore in %s; "+
			"credHelpers takes only exact hosts", m.config.path)
	}
	return fault, true
}

// Faults looks for credd's helper on PATH, and warns of docker's legacy builder.
func (m *Model) Faults(program string, n wiring.Needs) []lookup.Fault {
	var faults []lookup.Fault
	if !m.HelperSources(wiring.HelperName, "", "", false).First().IsCredd() {
		faults = append(faults, m.scope.NotOnPath(wiring.DockerHelper))
	}
	if program == dockerCLI && HasWildcard(n) && os.Getenv("DOCKER_BUILDKIT") == "0" {
		faults = append(faults, lookup.Fault{
			Detail: "wildcard rules do not reach docker's legacy builder, which asks only for the hosts that a helper lists",
			Fix:    "unset DOCKER_BUILDKIT", Minor: true,
		})
	}
	return faults
}
