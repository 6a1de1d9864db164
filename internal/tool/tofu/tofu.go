// Package tofu makes OpenTofu and Terraform call credd's helpers. That takes a
// block in their CLI config, and a link in their folder of plugins. For OCI
// registries tofu calls docker's helper, and needs blocks of another kind.
package tofu

import (
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/hclfile"
	"credd/internal/credfile/tofurc"
	"credd/internal/tool/docker"
	"credd/internal/tool/wiring"
)

// Tool is tofu and terraform.
type Tool struct{}

// HelperBlock is what makes tofu and terraform call the helper.
const HelperBlock = `credentials_helper "` + wiring.HelperName + `" {}`

// configText returns the blocks that n needs and the user does not have, since
// tofu complains of any that it finds twice.
func configText(n wiring.Needs, has tofurc.File) string {
	return wiring.Generated + helperBlock(n, has) + ociBlocks(n, has)
}

func helperBlock(n wiring.Needs, has tofurc.File) string {
	if n.Wants(credential.Tofu) && len(has.Helpers) == 0 {
		return HelperBlock + "\n"
	}
	return ""
}

func ociBlocks(n wiring.Needs, has tofurc.File) string {
	text := hostBlocks(docker.Hosts(n), wiring.HelperName, has.OCIHosts)
	if docker.HasWildcard(n) && !has.OCIDefault {
		text += ociDefaultBlock
	}
	return text
}

// hostBlocks sends to one of docker's helpers each host that is not taken.
func hostBlocks(hosts []string, helper string, taken []string) string {
	skipped := map[string]bool{credential.DockerHubIndex: true} // a label is never a URL
	for _, host := range taken {
		skipped[host] = true
	}
	var text strings.Builder
	for _, host := range hosts {
		if !skipped[host] {
			text.WriteString(ociBlock(host, helper))
		}
	}
	return text.String()
}

var ociDefaultBlock = "oci_default_credentials" + ociBody(wiring.HelperName)

func ociBlock(host, helper string) string {
	return "oci_credentials " + hclfile.Quote(host) + ociBody(helper)
}

func ociBody(helper string) string {
	return " {\n  docker_credentials_helper = " + hclfile.Quote(helper) + "\n}\n"
}

// blocksNotIn returns the blocks of one of credd's drop-ins whose type and label
// are in no block of another.
func blocksNotIn(text, other string) string {
	split := func(dropIn string) []string {
		return strings.SplitAfter(strings.TrimPrefix(dropIn, wiring.Generated), "}\n")
	}
	header := func(block string) string {
		header, _, _ := strings.Cut(block, " {")
		return header
	}
	inOther := map[string]bool{}
	for _, block := range split(other) {
		inOther[header(block)] = true
	}
	blocks := slices.DeleteFunc(split(text), func(block string) bool { return inOther[header(block)] })
	return strings.Join(blocks, "")
}
