package source

import (
	"cmp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"credd/internal/credential"
)

func parseOCI(p packageAddress) Source {
	parameters, allKnown := p.parameters("tag", "digest")
	if !allKnown || len(parameters) > 1 {
		return unknownForm()
	}
	_, host, repository := credential.SplitURL(p.location)
	// Under a stand-in, since the library takes a host without a dot for Docker Hub.
	_, err := name.NewRepository("host.invalid/" + repository)
	if err != nil {
		return invalid("it is not the address of an OCI repository",
			"write it as oci://HOST/REPOSITORY?tag=TAG")
	}
	version := cmp.Or(parameters.Get("digest"), parameters.Get("tag"), name.DefaultTag)
	return remote(OCIModule, "https://"+host+"/"+repository, version)
}

func parseImage(text string) Source {
	if fault, found := unfit(text); found {
		return fault
	}
	image, err := name.ParseReference(text)
	if err != nil || strings.HasSuffix(text, ":") || strings.Contains(text, "//") {
		return invalid("it is not the name of an image",
			"write it as HOST/REPOSITORY:TAG, with the repository in lower case")
	}
	host := image.Context().RegistryStr()
	switch host {
	case name.DefaultRegistry:
		host = credential.DockerHub
	case "localhost":
		return skipped("localhost/ is how podman names an image that was built on this machine")
	}
	return remote(Image, "https://"+host+"/"+image.Context().RepositoryStr(), image.Identifier())
}
