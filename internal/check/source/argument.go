package source

import (
	"fmt"
	"strings"

	regaddr "github.com/opentofu/registry-address/v2"

	"credd/internal/credential"
)

// ParseArgument reads a source from the command line. With no client, a URL or
// an ssh address is git's, a name of four parts is a module, and any other name
// is an image.
func ParseArgument(text string, client credential.Client) (Source, error) {
	host, name, _ := strings.Cut(text, "/")
	_, registryErr := regaddr.ParseModuleSource(text)
	switch {
	case client != "":
	case host == "", host[0] == '.', name == "", !strings.ContainsAny(host, ".:"):
		return Source{},
			fmt.Errorf("%q is not a folder, a file, or the URL of a repository, module or image",
				Redact(text))
	case strings.Contains(host, "::"), host == "oci:", registryErr == nil:
		client = credential.Tofu
	case strings.HasSuffix(host, ":"), strings.Contains(host, "@"), strings.HasSuffix(name, ".git"):
		client = credential.Git
	default:
		client = credential.Docker
	}
	switch {
	case client == credential.Docker:
		return parseImage(text).written(text, client), nil
	case client == credential.Git && !strings.Contains(text, "://") && !strings.Contains(host, "@"):
		return parseGit("https://"+text, "").written(text, client), nil
	case client == credential.Git:
		return parseGit(text, "").written(text, client), nil
	case registryErr != nil && parsePackage(text).Local() && parseProvider(text, "").Kind == Provider:
		return parseProvider(text, "").written(text, client), nil
	}
	return ParseModule(text, ""), nil
}
