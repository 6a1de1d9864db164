package git

import (
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/gitconfig"
)

// byHost is a config from which the few settings that may bear on one host can be
// picked quickly. credd's own wiring has some for each rule.
type byHost struct {
	all gitconfig.Config
	// positions has those in all, by the domain that their section's host ends in.
	positions map[string][]int
}

func indexByHost(config gitconfig.Config) byHost {
	b := byHost{config, map[string][]int{}}
	for i, s := range config {
		domain := ""
		if s.Section == "credential" || s.Section == "http" {
			domain = hostName(s.Subsection)
			domain = strings.TrimPrefix(domain[strings.LastIndexByte(domain, '*')+1:], ".")
		}
		b.positions[domain] = append(b.positions[domain], i)
	}
	return b
}

// at returns, in their order, the settings that are not surely for another host.
func (b byHost) at(url string) gitconfig.Config {
	positions := slices.Clone(b.positions[""])
	for domain := hostName(url); domain != ""; _, domain, _ = strings.Cut(domain, ".") {
		positions = append(positions, b.positions[domain]...)
	}
	slices.Sort(positions)
	config := make(gitconfig.Config, len(positions))
	for i, position := range positions {
		config[i] = b.all[position]
	}
	return config
}

// hostName returns a URL's host without its port, or "" if it is not spelled plainly.
func hostName(url string) string {
	_, host := credential.CutUser(credential.ParseAddress(url).Host)
	if strings.ContainsAny(host, "%[?#") {
		return ""
	}
	name, _, _ := strings.Cut(strings.ToLower(host), ":")
	return strings.TrimSuffix(name, ".")
}
