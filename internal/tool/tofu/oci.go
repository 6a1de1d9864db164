package tofu

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/credfile/tofurc"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/tool/docker"
	"credd/internal/tool/lookup"
	"credd/internal/userfile"
)

// ociSources follows tofu, which takes whatever fits a repository most closely, from
// its own config and from docker's and podman's files. Of equals it prefers its own.
func (m *Model) ociSources(address credential.Address) lookup.Sources {
	offers := m.ownOffers(address)
	files, _ := m.ambientFiles()
	for _, file := range files {
		offers = append(offers, m.docker.OffersToTofu(file, address.Host, address.Path)...)
	}
	slices.SortStableFunc(offers, func(a, b docker.Offer) int { return b.Fit - a.Fit })
	var sources lookup.Sources
	for _, offer := range offers {
		sources = append(sources, offer.Sources...)
		if first := offer.Sources.First(); first.Exists() && !first.IsStored() {
			break // tofu does not go on from a helper that has no login
		}
	}
	return sources
}

func (m *Model) ownOffers(address credential.Address) []docker.Offer {
	var offers []docker.Offer
	server := "https://" + address.Host
	for _, file := range m.configs[OpenTofu].files {
		for label := path.Join(address.Host, address.Path); label != "."; label = path.Dir(label) {
			if block := file.settings.OCI[label]; block != nil {
				sources := m.blockSources(block, file.Path, server)
				offers = append(offers, docker.Offer{Sources: sources, Fit: 1 + strings.Count(label, "/")})
			}
		}
		if helper := file.settings.OCIDefault.Helper; helper != "" {
			offers = append(offers, docker.Offer{Sources: m.docker.HelperSources(helper, file.Path, server, true)})
		}
	}
	return offers
}

func (m *Model) blockSources(block *tofurc.OCIBlock, file, server string) lookup.Sources {
	if block.Helper != "" {
		return m.docker.HelperSources(block.Helper, file, server, false)
	}
	login := credential.Credential{Username: block.Username, Password: credential.NewSecret(block.Password)}
	if block.RefreshToken != "" {
		login = credential.Credential{Username: dockerconfig.TokenUser, Password: credential.NewSecret(block.RefreshToken)}
	}
	return lookup.Sources{{Kind: lookup.Setting, What: "the oci_credentials block", Place: file, Login: login}}
}

// ambientFiles returns the files of docker's format that tofu reads, and the config
// that names them, unless they are the usual ones.
func (m *Model) ambientFiles() (_ []string, namedBy string) {
	for _, file := range m.configs[OpenTofu].files {
		block := file.settings.OCIDefault
		if block.Files == nil && (block.Discover == nil || *block.Discover) {
			continue
		}
		var named []string
		for _, name := range block.Files {
			if !filepath.IsAbs(name) {
				name = filepath.Join(filepath.Dir(file.Path), name)
			}
			named = append(named, name)
		}
		return named, file.Path
	}
	return docker.TofuFiles(m.scope.Home), ""
}

// ociErr returns why tofu cannot read a file in which it looks for OCI logins, or nil.
func (m *Model) ociErr() error {
	err := m.configs[OpenTofu].err
	files, namedBy := m.ambientFiles()
	for _, file := range files {
		err = cmp.Or(err, m.docker.Err(file))
		if err == nil && namedBy != "" && !userfile.Exists(file) {
			err = failure.Fault.Failf("tofu fetches no oci:// module, since %s is missing", file).
				WithHint("take it out of docker_style_config_files in %s", namedBy)
		}
	}
	return err
}

// Displaced returns the login that tofu takes for a host from a file that docker does not
// read, such as podman's. The block that sends tofu to credd for the host comes before it.
func (m *Model) Displaced(client credential.Client, pattern rule.Pattern) []lookup.Displaced {
	host, _ := pattern.ExactHost()
	if client != credential.Docker || !pattern.IsOneHost() || !m.hasTofu {
		return nil
	}
	first := m.ociSources(credential.Address{Host: host}).First()
	if first.Kind != lookup.Entry || m.docker.IsConfig(first.Entry.File) {
		return nil
	}
	return []lookup.Displaced{{Source: first, OnlyFor: "tofu's oci:// modules"}}
}
